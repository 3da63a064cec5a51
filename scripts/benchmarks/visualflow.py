"""The editor's flows: do they give the original's results, and how fast?

    python scripts/benchmarks/visualflow.py DATA_DIR [BUNDLES_DIR]

DATA_DIR holds `cases.jsonl` and `flows/`, with results recorded from abstractruntime 0.13.0. BUNDLES_DIR is
`abstractgateway/flows/bundles` from the abstractgateway 0.15.11 wheel; its bundles run against a scripted model, which
shows that they run, and nothing about their reports' quality. Exits 1 if a check fails.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

from flowrun import Engine, InvalidFlow, UsageError
from flowrun.api.catalog import load_path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.flows import COMMAND, flowrun
from support.model import calls, model_calls, scripted
from support.server import Server

TARGET_CPU_SECONDS = 0.28
LATENCY = 0.3
FACT = "The spring tide in the harbour reaches four metres."
SUFFIXES = ["claims.json", "docx", "iterations.json", "manifest.json", "md", "pdf", "sources.json", "warnings.json"]

failures: list[str] = []


def check(what: str, holds: object, detail: object = "") -> None:
    print(f"{'ok  ' if holds else 'FAIL'} {what}{'' if holds else f': {detail}'}")
    if not holds:
        failures.append(what)


async def run_case(engine: Engine, data: Path, case: dict[str, Any]) -> None:
    run, answers = await engine.start(data / case["flow"], case["inputs"]), list(case.get("answers", ()))
    events = [event async for event in run]
    while (await run.result()).question and answers:
        run = await engine.resume(run.id, answers.pop(0)["response"])  # the original wraps an answer in an object
        events += [event async for event in run]
    result = await run.result()
    found = {
        "status": result.status,
        "output": result.outputs,
        "messages": [event.message for event in events if event.kind == "message"],
        "events": [{key: event.data[key] for key in ("name", "payload")} for event in events if event.kind == "event"],
    }
    # As text, so that 1.0 is not taken for 1.
    wanted = {"status": "completed"} | {key: case[key] for key in found if key in case}
    wrong = {key: found[key] for key in wanted if json.dumps(found[key]) != json.dumps(wanted[key])}
    check(f"{case['flow']} {json.dumps(case['inputs'])}", not wrong, result.error or wrong)


async def time_loop(engine: Engine, data: Path, passes: int) -> float:
    """From the flow's file to the stored result, in a process that has run a flow before."""
    cpu, wall = [], []
    for _ in range(9):
        cpu_before, wall_before = time.process_time(), time.perf_counter()
        result = await engine.run(data / "flows/loop2000.json", {"n": passes})
        cpu.append(time.process_time() - cpu_before)
        wall.append(time.perf_counter() - wall_before)
        assert result.outputs["total"] == passes * (passes - 1) / 2
    print(
        f"     {passes:,} passes, median of 9: {statistics.median(cpu):.3f} s CPU, {statistics.median(wall):.3f} s wall"
    )
    return statistics.median(cpu)


async def recorded_cases(data: Path, home: Path) -> None:
    async with Engine(home=home) as engine:
        for line in (data / "cases.jsonl").read_text("utf-8").splitlines():
            await run_case(engine, data, json.loads(line))
        seconds = await time_loop(engine, data, 2000)
        check(f"loop2000 takes at most {TARGET_CPU_SECONDS} s of CPU", seconds <= TARGET_CPU_SECONDS, seconds)
        await time_loop(engine, data, 10_000)


def example_of(schema: dict[str, Any], name: str = "") -> Any:
    """A value that fits the schema. Every boolean is true, so the chair always asks for another round."""
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return example_of(schema["anyOf"][0], name)
    kind = schema.get("type")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {key: example_of(member, key) for key, member in schema.get("properties", {}).items()}
        case "array":
            return [example_of(schema.get("items", {}), name)]
        case "number" | "integer":
            return 1
        case "boolean":
            return True
    texts = {"report_markdown": f"# Tides\n\n## Findings\n\n{FACT} [src_001]\n", "source_id": "src_001"}
    return texts.get(name, f"Some {name}.")


def respond(call: Any) -> Any:
    time.sleep(LATENCY)
    if call.tools and not call.passages:
        return calls(("read_file", {"file_path": "tides.md"}))
    return example_of(call.schema) if call.schema else f"The documents say: {FACT if FACT in call.text else 'nothing'}"


def is_review(call: Any) -> bool:
    return "continue_research" in (call.schema or {}).get("properties", {})


def settings(server: Server, folder: Path) -> dict[str, str]:
    """With --docs as well, no run can reach anything but the scripted model."""
    model = {"FLOWRUN_PROVIDER": "openai-compatible", "FLOWRUN_MODEL": "scripted", "FLOWRUN_API_KEY": "none"}
    return model | {"FLOWRUN_BASE_URL": f"{server.url}/v1", "FLOWRUN_HOME": str(folder / "home")}


def check_files(what: str, done: subprocess.CompletedProcess[str], out: Path) -> None:
    files = {path.name.partition(".")[2]: path for path in out.rglob("*.*")}
    check(f"{what} writes its eight files", done.returncode == 0 and sorted(files) == SUFFIXES, done.stderr)
    if sorted(files) == SUFFIXES and done.returncode == 0:
        outputs, report = json.loads(done.stdout), files["md"].read_text("utf-8")
        magic = files["pdf"].read_bytes()[:4], files["docx"].read_bytes()[:2]
        stems = {path.name.partition(".")[0] for path in files.values()}
        check("  which share a stem, and are a PDF and a zip", len(stems) == 1 and magic == (b"%PDF", b"PK"), stems)
        check("  the report has its text and references", FACT in report and "## References" in report, report)
        check("  its twenty outputs all have values", len(outputs) == 20 and None not in outputs.values(), outputs)


def deep_research(bundle: Path, folder: Path) -> int:
    """Returns how many model calls a whole run takes."""
    server, started = Server(scripted(respond)), time.perf_counter()
    options = ["--docs", folder / "docs", "--out", folder / "whole", "--json"]
    done = flowrun(bundle, "How high is the tide?", *options, env=settings(server, folder))
    made = model_calls(server)
    server.close()
    print(f"     {len(made)} model calls of {LATENCY} s each, {time.perf_counter() - started:.1f} s in all")
    check_files(bundle.name, done, folder / "whole")
    reviews = [call for call in made if is_review(call)]
    rounds = [reviews[first : first + 3] for first in range(0, len(reviews), 4)]  # three critics, then the chair
    overlaps = [min(call.ended for call in three) - max(call.started for call in three) for three in rounds]
    check("  its three critics overlap in both rounds", len(overlaps) == 2 and min(overlaps) > 0, overlaps)
    return len(made)


def killed_and_resumed(bundle: Path, folder: Path, whole: int) -> None:
    """Killed while the first round's chair is being asked, so that one call is in flight."""
    reviews, reached, killed = Counter[str](), threading.Event(), threading.Event()

    def stalling(call: Any) -> Any:
        reviews["asked"] += is_review(call)
        if reviews["asked"] == 4 and not reached.is_set():
            reached.set()
            killed.wait(60)
        return respond(call)

    server = Server(scripted(stalling))
    env, options = settings(server, folder), ["--docs", folder / "docs", "--out", folder / "resumed"]
    command = [*COMMAND, bundle, "How high is the tide?", *options]
    with subprocess.Popen(
        command, env=os.environ | env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        reached.wait(60)
        process.kill()
    killed.set()
    before = len(model_calls(server))
    done = flowrun("resume", "last", "--json", env=env)
    sent = len(model_calls(server))
    server.close()
    check_files(f"killed at call {before} and resumed, it", done, folder / "resumed")
    check("  only the call in flight is sent again", sent == whole + 1, f"{sent} calls against {whole}")


def docs_qa(bundle: Path, folder: Path) -> None:
    server = Server(scripted(respond))
    inputs = json.dumps({"docs": FACT, "app": "Harbour"})
    done = flowrun(bundle, "How high is the tide?", "--inputs", inputs, env=settings(server, folder))
    server.close()
    check(f"{bundle.name} answers from its docs", done.returncode == 0 and FACT in done.stdout, done.stderr)


def survey(bundles: Path) -> None:
    """Any exception but a refusal ends the script."""
    for path in sorted(bundles.glob("*.flow")):
        try:
            load_path(path)
            verdict = "loads"
        except InvalidFlow as refused:
            verdict = f"refused, {len(refused.faults)} faults: {refused.faults[0].message[:90]}"
        except UsageError as refused:
            verdict = f"refused: {str(refused).rpartition('bundle: ')[2][:110]}"
        print(f"     {path.name}: {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("bundles", type=Path, nargs="?")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        asyncio.run(recorded_cases(arguments.data, folder / "cases"))
        if bundles := arguments.bundles:
            (folder / "docs").mkdir()
            (folder / "docs" / "tides.md").write_text(f"# Tides\n\n{FACT}\n")
            research = bundles / "deep-research@0.1.8.flow"
            killed_and_resumed(research, folder, deep_research(research, folder))
            docs_qa(bundles / "docs-qa@0.1.2.flow", folder)
            survey(bundles)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
