"""Times large jobs through the command line, Python and HTTP, at a usual size and at ten times it.

    python scripts/benchmarks/scale.py

The command line's times include its start-up. Growth near 10× or below means that time keeps step with the job.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[2] / "tests")
import flowrun
from support.flows import flowrun as cli
from support.flows import write_flow
from support.gateway import Gateway


def seconds(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def command(*arguments):
    done = cli(*arguments)
    assert done.returncode == 0, done.stderr


def completed(run):
    assert run["status"] == "completed", run


def running(flow, gateway):
    def over_http():
        gateway.install(flow)
        completed(gateway.finish(gateway.start(flow.stem)))

    return lambda: command(flow), lambda: flowrun.run_flow(flow), over_http


def chain(size, folder, gateway):
    nodes = [
        {"id": f"n{n}", "type": "define", "values": {"v": f"{{{{ n{n - 1}.v }}}}" if n else 1}} for n in range(size)
    ]
    return running(write_flow(folder, nodes, id=f"chain{size}"), gateway)


def fan_out(size, folder, gateway):
    nodes = [
        {"id": "each", "type": "map", "items": f"{{{{ list(range({size})) }}}}", "collect": "{{ each.item * 2 }}"},
        {"id": "day", "type": "today"},
    ]
    return running(write_flow(folder, nodes, ["each.loop -> day"], id=f"map{size}"), gateway)


def resuming(size, folder, gateway):
    nodes = [
        {"id": "again", "type": "while", "condition": True, "max": size},
        {"id": "day", "type": "today"},
        *({"id": f"q{n}", "type": "ask_user", "prompt": "Go on?"} for n in range(3)),
    ]
    flow = write_flow(folder, nodes, ["again.loop -> day", "again -> q0 -> q1 -> q2"], id=f"long{size}")
    run = flowrun.run_flow(flow).run_id

    def at_the_command_line():
        assert cli("resume", run, "--answer", "yes").returncode == 3

    def over_http():
        gateway.command(run, "resume", answer="yes").raise_for_status()
        while (now := gateway.get(f"/runs/{run}"))["status"] in ("queued", "running", "waiting"):
            time.sleep(0.05)
        completed(now)

    return at_the_command_line, lambda: flowrun.resume_run(run, "yes"), over_http


def listing(size, folder, gateway):
    async def with_runs(fill):
        async with flowrun.Engine() as engine:
            loaded = await engine.load(write_flow(folder, [], id="nothing"))
            for _ in range(size - len(await engine.runs(size)) if fill else 0):
                await engine.run(loaded)
            assert len(await engine.runs(size)) == size

    def over_http():
        for offset in range(0, size, 500):
            gateway.get("/runs", limit=500, offset=offset)

    asyncio.run(with_runs(fill=True))
    return lambda: command("runs", "-n", size), lambda: asyncio.run(with_runs(fill=False)), over_http


JOBS = {
    "A flow of {:,} nodes": (chain, 500),
    "A map of {:,} journalled items": (fan_out, 1000),
    "Resuming a run of {:,} steps": (resuming, 5000),
    "Listing {:,} runs": (listing, 1000),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FLOWRUN_HOME"] = scratch
        print("| Job | Command line | Python | HTTP |\n|---|---|---|---|")
        with Gateway(scratch) as server:
            flowrun.run_flow(write_flow(Path(scratch), [], id="warm-up"))
            for title, (job, usual) in JOBS.items():
                for size in (usual, 10 * usual):
                    times = [f"{seconds(way):.2f} s" for way in job(size, Path(scratch), server)]
                    print(f"| {title.format(size)} | {' | '.join(times)} |", flush=True)
