"""Times jobs through the command line, Python and HTTP, at a usual size and at ten times it.

    python scripts/benchmarks/scale.py CORPUS.jsonl [--only JOB]...

Each line of the corpus has a `title` and a paragraph of `text`. The command line's times include its start-up. Growth
near 10× or below means that time keeps step with the job.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import textwrap
import time
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import pydyf

sys.path[0] = str(Path(__file__).parents[2] / "tests")
import flowrun
from support.flows import flowrun as cli
from support.flows import write_flow
from support.gateway import Gateway
from support.model import scripted
from support.server import Server

QUESTION = {"request": "Which river flows through the city, and when was its bridge built?", "effort": "quick"}


class Trial(ExitStack):
    """One job at one size. Each interface has a new home, so that none finds another's index or cache."""

    def __init__(self, size, paragraphs):
        super().__init__()
        self.size, self.paragraphs = size, paragraphs
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.docs, self.settings = None, {}

    def environment(self):
        return {f"FLOWRUN_{name.upper()}": value for name, value in self.settings.items()}

    def command(self, *arguments, status=0):
        done = cli(*arguments, cwd=self.folder, env=self.environment() | {"FLOWRUN_HOME": str(self.folder / "cli")})
        assert done.returncode == status, done.stderr

    def python(self, work):
        async def run():
            async with flowrun.Engine(home=self.folder / "python", **self.settings) as engine:
                return await work(engine)

        return asyncio.run(run())

    def serve(self):
        offer = ["--docs", self.docs] if self.docs else []
        return self.enter_context(Gateway(self.folder / "http", *offer, env=self.environment()))

    def ways_to_run(self, flow, **inputs):
        gateway, docs = self.serve(), ["--docs", self.docs] if self.docs else []

        def in_python():
            result = self.python(lambda engine: engine.run(flow, inputs, docs=self.docs, out=self.folder / "out"))
            assert result.status == "completed", result.error

        def over_http():
            if isinstance(flow, Path):
                gateway.install(flow)
            run = gateway.finish(gateway.start(Path(flow).stem, **inputs))
            assert run["status"] == "completed", run

        return lambda: self.command(flow, "--inputs", json.dumps(inputs), *docs), in_python, over_http

    def write_documents(self):
        self.docs = self.folder / "documents"
        self.docs.mkdir()
        for number, row in enumerate(islice(cycle(self.paragraphs), self.size)):
            (self.docs / f"{number}.md").write_text(f"# {row['title']} ({number})\n\n{row['text']}", "utf-8")

    def share_home(self):
        """For jobs on stored runs, which all three interfaces then see."""
        (self.folder / "python").mkdir()
        for name in ("cli", "http"):
            (self.folder / name).symlink_to(self.folder / "python")


def chain_flow(trial):
    nodes = [{"id": "n0", "type": "define", "values": {"v": 1}}]
    nodes += [{"id": f"n{n}", "type": "define", "values": {"v": f"{{{{ n{n - 1}.v }}}}"}} for n in range(1, trial.size)]
    return write_flow(trial.folder, nodes)


def each(trial, kind, body, **keys):
    """A flow that goes through the numbers below the trial's size."""
    over = {"id": "each", "type": kind, "items": list(range(trial.size)), "collect": "{{ each.item * 2 }}"}
    return write_flow(trial.folder, [over, {"id": "body", **body}], ["each.loop -> body"], **keys)


def long_run(trial):
    """The id of a run that has taken that many steps, and has three questions to ask."""
    trial.share_home()
    nodes = [
        {"id": "again", "type": "while", "condition": True, "max": trial.size},
        {"id": "day", "type": "today"},
        *({"id": f"q{n}", "type": "ask_user", "prompt": "Go on?"} for n in range(3)),
    ]
    flow = write_flow(trial.folder, nodes, ["again.loop -> day", "again -> q0 -> q1 -> q2"])
    return trial.python(lambda engine: engine.run(flow)).run_id


def chain(trial):
    return trial.ways_to_run(chain_flow(trial))


def packing(trial):
    flow, gateway = chain_flow(trial), trial.serve()
    return (
        lambda: trial.command("install", flow),
        lambda: trial.python(lambda engine: engine.install(flow)),
        lambda: gateway.install(flow),
    )


def fan_out(trial):
    return trial.ways_to_run(each(trial, "map", {"type": "today"}))


def model_calls(trial):
    server = Server(scripted(lambda call: "Yes."))
    trial.callback(server.close)
    trial.settings = {"provider": "openai-compatible", "model": "scripted", "base_url": f"{server.url}/v1"}
    return trial.ways_to_run(each(trial, "map", {"type": "llm_call", "prompt": "Is {{ each.item }} a number?"}))


def tool_calls(trial):
    trial.write_documents()
    read = {"type": "call_tool", "tool": "read_file", "with": {"file_path": "{{ each.item }}.md"}}
    return trial.ways_to_run(each(trial, "loop", read, tools=["read_file"]))


def resuming(trial):
    run, gateway = long_run(trial), trial.serve()

    async def in_python(engine):
        assert (await (await engine.resume(run, "yes")).result()).status == "waiting"

    def over_http():
        gateway.command(run, "resume", answer="yes").raise_for_status()
        while (now := gateway.get(f"/runs/{run}"))["status"] != "completed":
            assert now["status"] != "failed", now
            time.sleep(0.05)

    return lambda: trial.command("resume", run, "--answer", "yes", status=3), lambda: trial.python(in_python), over_http


def journal(trial):
    run, gateway = long_run(trial), trial.serve()

    def over_http():
        after = 0
        while (page := gateway.get(f"/runs/{run}/ledger", after=after, limit=1000))["items"]:
            after = page["next_after"]
        assert after == trial.size

    return (
        lambda: trial.command("show", run, "--journal"),
        lambda: trial.python(lambda engine: engine.journal(run)),
        over_http,
    )


def listing(trial):
    async def fill(engine):
        loaded = await engine.load(write_flow(trial.folder, []))
        for _ in range(trial.size):
            await engine.run(loaded)

    def over_http():
        for offset in range(0, trial.size, 500):
            gateway.get("/runs", limit=500, offset=offset)

    trial.share_home()
    trial.python(fill)
    gateway = trial.serve()
    return (
        lambda: trial.command("runs", "-n", trial.size),
        lambda: trial.python(lambda engine: engine.runs(trial.size)),
        over_http,
    )


def documents(trial):
    trial.write_documents()
    return trial.ways_to_run("deep-research", **QUESTION)


def documents_again(trial):
    ways = documents(trial)
    for way in ways:
        way()
    return ways


def long_pdf(trial):
    """Fifty lines to a page, written directly: a layout engine would take minutes."""
    lines = (line for row in cycle(trial.paragraphs) for line in [*textwrap.wrap(row["text"], 95), ""])
    pdf, font = pydyf.PDF(), pydyf.Dictionary({"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica"})
    resources = pydyf.Dictionary({"Font": pydyf.Dictionary({"F": font})})
    for _ in range(trial.size):
        shown = [pydyf.String(line.encode("ascii", "ignore").decode()).data + b" '" for line in islice(lines, 50)]
        pdf.add_object(stream := pydyf.Stream([b"BT /F 10 Tf 14 TL 60 780 Td", *shown, b"ET"]))
        page = {"Type": "/Page", "Parent": pdf.pages.reference, "MediaBox": pydyf.Array([0, 0, 595, 842])}
        pdf.add_page(pydyf.Dictionary(page | {"Contents": stream.reference, "Resources": resources}))
    trial.docs = trial.folder / "documents"
    trial.docs.mkdir()
    with (trial.docs / "long.pdf").open("wb") as file:
        pdf.write(file)
    return trial.ways_to_run("deep-research", **QUESTION)


def exporting(trial):
    sections = (f"## {row['title']}\n\n{row['text']}\n\n" for row in trial.paragraphs)
    words = islice((word for section in sections for word in section.split(" ")), trial.size)
    (trial.folder / "report.md").write_text(" ".join(words).replace("{", "("), "utf-8")
    writers = [
        {"id": kind, "type": f"write_{kind}", "file_path": f"out.{kind}", "content": {"$file": "report.md"}}
        for kind in ("pdf", "docx")
    ]
    nodes = [{"id": "both", "type": "parallel"}, *writers]
    return trial.ways_to_run(write_flow(trial.folder, nodes, ["both.branch -> pdf", "both.branch -> docx"]))


JOBS = {
    chain: ("Running a flow of {:,} nodes", 500),
    packing: ("Validating, packing and installing a flow of {:,} nodes", 500),
    fan_out: ("A map of {:,} journalled items", 1000),
    model_calls: ("A map of {:,} model calls", 200),
    tool_calls: ("A loop that reads {:,} files", 300),
    resuming: ("Resuming a run of {:,} steps", 5000),
    journal: ("Reading a journal of {:,} steps", 5000),
    listing: ("Listing {:,} runs", 1000),
    documents: ("A brief from {:,} new documents", 5000),
    documents_again: ("Another from the same {:,}", 5000),
    long_pdf: ("A brief from a new PDF of {:,} pages", 100),
    exporting: ("PDF and DOCX of {:,} words", 3000),
}


def seconds(way):
    started = time.perf_counter()
    way()
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS.jsonl")
    parser.add_argument("--only", action="append", choices=[job.__name__ for job in JOBS])
    options = parser.parse_args()
    paragraphs = [json.loads(line) for line in options.corpus.read_bytes().splitlines()]
    with Trial(1, paragraphs) as warm_up:  # so that Python's times leave out its imports
        warm_up.python(lambda engine: engine.run(chain_flow(warm_up)))
    print("| Job | Command line | Python | HTTP |\n|---|---|---|---|")
    for job, (title, usual) in JOBS.items():
        for size in (usual, 10 * usual) if job.__name__ in (options.only or [job.__name__]) else ():
            with Trial(size, paragraphs) as trial:
                print(
                    f"| {title.format(size)} | {' | '.join(f'{seconds(way):.2f}' for way in job(trial))} |", flush=True
                )
