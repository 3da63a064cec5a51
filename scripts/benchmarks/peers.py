"""flowrun and its peers in turn, against the same loopback servers.

    python scripts/benchmarks/peers.py [LOOP2000.json] [--only SECTION]...

Each peer, and flowrun as a user would install it, gets an environment under the user's cache folder (about 2 GB in
all). The model is scripted, so this says nothing about any report's quality.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

ROOT, DRIVERS = Path(__file__).parents[2], Path(__file__).parent / "drivers"
sys.path[0] = str(ROOT / "tests")
from support import research
from support.model import calls, model_calls, scripted
from support.server import Server

ENVIRONMENTS = user_cache_path("flowrun-benchmark")
PACKAGES = {
    "original": ["abstractgateway==0.15.11"],
    "langgraph": ["langgraph", "langgraph-checkpoint-sqlite"],
    "open-deep-research": ["open-deep-research"],
    "flowrun": ["--constraint", str(ROOT / "constraints.txt"), str(ROOT)],
}
WORDS = """anode cathode cell charge cycle factory grid lithium market module output pack price rack salt site storage
capacity density demand plant regulator supplier trial winter yield was were rose fell held in of the with after"""


class Measured(NamedTuple):
    wall: float
    cpu: float  # with child processes
    stored: int
    printed: str


def install(name):
    folder = ENVIRONMENTS / name
    if name == "flowrun" or not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *PACKAGES[name]], check=True, stderr=subprocess.DEVNULL)
        (folder / "ready").touch()


def size_of(folder, without=""):
    return sum(
        path.lstat().st_size for path in folder.rglob("*") if path.is_file() and path.suffix != (without or None)
    )


def measure(environment, program, *arguments, settings=None):
    """One process, in an empty folder and home, with none of this one's settings or keys."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {"PATH": os.environ["PATH"], "HOME": folder, "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}
        command = [ENVIRONMENTS / environment / "bin" / program, *map(str, arguments)]
        wall, cpu = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run(command, cwd=folder, env=variables | (settings or {}), capture_output=True, text=True)
        wall, cpu = time.perf_counter() - wall, sum(os.times()[2:4]) - cpu
        assert done.returncode == 0, done.stderr[-2000:]
        return Measured(wall, cpu, size_of(Path(folder)), done.stdout)


def figure(measured, name):
    return json.loads(measured.printed.splitlines()[-1])[name]


def medians(times, figure_of, subjects):
    """The subjects take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[figure_of(subject) for subject in subjects] for _ in range(times)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def row(work, peer, theirs, ours, unit, more_is_better=False):
    ratio = ours / theirs if more_is_better else theirs / ours
    theirs, ours = (
        f"{value:,.{0 if value >= 100 or value == int(value) else 2}f} {unit}".strip() for value in (theirs, ours)
    )
    print(f"| {work} | {peer}: {theirs} | {ours} | {ratio:.1f}× |", flush=True)


def web(asked):
    """The scripted web, with pages of a news site's weight: 1,000 words in 60 kB of markup."""
    page = research.web(asked)
    if not isinstance(page, str):
        return page
    chance = random.Random(asked.path)

    def sentence():
        return " ".join(chance.choices(WORDS.split(), k=17)).capitalize() + "."

    prose = "".join(f"<p>{' '.join(sentence() for _ in range(5))}</p>" for _ in range(12))
    menu = "".join(f'<li class="menu-item"><a href="/section/{n}">Section {n}</a></li>' for n in range(300))
    chrome = f"<script>var state = '{'x' * 30_000}';</script><nav><ul>{menu}</ul></nav>"
    return page.replace("<article>", f"{chrome}<article>").replace(
        "</article>", f"<h2>Background</h2>{prose}</article>"
    )


def example_of(schema, name=""):
    """For the original's schemas. Every boolean is true, so its chair always asks for another round."""
    kind = schema.get("type")
    if kind == "object":
        return {key: example_of(member, key) for key, member in schema.get("properties", {}).items()}
    if kind == "array":
        return [example_of(schema.get("items", {}), name)] * (3 if name == "research_questions" else 1)
    return {"boolean": True, "number": 1, "integer": 1}.get(kind, f"Some {name}.")


def model(delay):
    """Always asks for another round, writes nothing that needs repair, and calls tools until it has seen a page."""

    def respond(call):
        time.sleep(delay)
        if call.tools and "units at the works" not in call.text:
            has_searched = any(message["role"] == "tool" for message in call.messages)
            return calls(
                ("fetch_url", {"url": "https://pages.test/1"}) if has_searched else ("web_search", {"query": "cost"})
            )
        if call.body["model"] == "scripted":
            return research.respond(call)
        return example_of(call.schema) if call.schema else "Sodium-ion battery cost reached 653 units."

    return Server(scripted(respond))


def longest_chain(made):
    length, free_at = 0, 0.0
    for call in sorted(made, key=lambda call: call.ended):
        if call.started >= free_at - 0.1:  # a reply can be acted on just before the server has noted its end
            length, free_at = length + 1, call.ended
    return length


def research_run(peer, effort, delay):
    server, site = model(delay), Server(web)
    if peer == "original":
        measured = measure(peer, "python", DRIVERS / "original.py", "research", f"{server.url}/v1", effort)
        pages = figure(measured, "pages")
    else:
        settings = research.environment(server, site)
        measured = measure(peer, "flowrun", "deep-research", research.REQUEST, "--effort", effort, settings=settings)
        pages = sum(asked.path.startswith("/page/") for asked in site.asked)
    server.close()
    site.close()
    made = model_calls(server)
    return measured, longest_chain(made), pages, sum(len(call.asked.body) for call in made) / 1e6


def chains(_):
    for effort in ("quick", "standard", "thorough"):
        theirs, ours = research_run("original", effort, 1), research_run("flowrun", effort, 1)
        row(f"Model calls in the longest chain, {effort}", "the original", theirs[1], ours[1], "")
    row("Thorough run, whole process", "the original", theirs[0].wall, ours[0].wall, "s")
    row("Pages that it reads", "the original", theirs[2], ours[2], "", more_is_better=True)
    row("Prompt bytes that it sends", "the original", theirs[3], ours[3], "MB")


def cpu(_):
    used = medians(5, lambda peer: research_run(peer, "thorough", 0)[0].cpu, ("original", "flowrun"))
    row("Thorough run with no model delay, CPU with child processes", "the original", *used, "s")


def steps(_):
    langgraph = ("langgraph", "python", DRIVERS / "langgraph_steps.py")
    flowrun = ("flowrun", "python", DRIVERS / "flowrun_steps.py", "steps")
    conditions = ("{{ again.index < 2000 }}", "{{ abs(again.index) < 2000 }}")
    subjects = [(*langgraph, 2000, 0), *((*flowrun, 2000, 0, condition) for condition in conditions)]
    theirs, *ours = medians(9, lambda subject: 2000 / figure(measure(*subject), "seconds"), subjects)
    titles = ("2,000 journalled steps, each synced", "The same with a sandboxed expression in each")
    for title, rate in zip(titles, ours, strict=True):
        row(title, "LangGraph", theirs, rate, "a second", more_is_better=True)
    stored = [measure(*driver, 200, 10_000).stored / 1e6 for driver in (langgraph, flowrun)]
    row("200 steps that each add 10 kB, stored", "LangGraph", *stored, "MB")


def loop(path):
    if path:
        drivers = {"original": "original.py", "flowrun": "flowrun_steps.py"}
        used = [
            figure(measure(peer, "python", DRIVERS / name, "loop", path.resolve()), "cpu")
            for peer, name in drivers.items()
        ]
        row("The editor's loop of 2,000 passes, CPU", "the original", *used, "s")


def start_up(_):
    imports = [
        ("original", "python", "-c", "import abstractgateway.hosts.bundle_host"),
        ("langgraph", "python", "-c", "import langgraph.graph, langgraph.checkpoint.sqlite"),
    ]
    commands = (["--help"], ["validate", ROOT / "flows/deep-research.json"], ["runs"])
    subjects = [*imports, *(("flowrun", "flowrun", *command) for command in commands)]
    original, langgraph, *ours = medians(9, lambda subject: measure(*subject).cpu, subjects)
    theirs, best = min((original, "the original"), (langgraph, "LangGraph"))
    for command, used in zip(commands, ours, strict=True):
        row(f"Start-up, CPU: `{command[0]}`", f"importing {best}", theirs, used, "s")


def size(_):
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run([sys.executable, "-m", "venv", empty], check=True)
        for what, without in (("Installed size, no extras", ".pyc"), ("The same with bytecode", "")):
            base = size_of(Path(empty), without)
            added = {name: (size_of(ENVIRONMENTS / name, without) - base) / 1e6 for name in PACKAGES}
            best = min(("original", "open-deep-research"), key=added.get)
            row(what, best, added[best], added["flowrun"], "MB")


SECTIONS = {section.__name__: section for section in (chains, cpu, steps, loop, start_up, size)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("loop", nargs="?", type=Path, metavar="LOOP2000.json")
    parser.add_argument("--only", action="append", choices=SECTIONS)
    options = parser.parse_args()
    for name in PACKAGES:
        install(name)
    print("| Work | Peer | flowrun | Ratio |\n|---|---|---|---|")
    for name in options.only or SECTIONS:
        SECTIONS[name](options.loop)
