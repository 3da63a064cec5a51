"""The same jobs for flowrun, through its Python API: `steps STEPS BYTES_A_STEP [CONDITION]` or `loop FLOW.json`."""

import asyncio
import json
import secrets
import sys
import time
from pathlib import Path

import flowrun


@flowrun.node_type("work", outputs={"text": "What the step adds."})
async def work(step: flowrun.Step, *, size: int):
    """One journalled effect."""

    async def make():
        return secrets.token_hex(size // 2)

    return {"text": await step.effect("work", None, make)}


async def steps(engine, count, size, condition=True):
    from flowrun.api.catalog import catalog

    catalog().node_types["work"] = work
    nodes = [
        {"id": "again", "type": "while", "condition": condition, "max": int(count), "collect": "{{ step.text }}"},
        {"id": "step", "type": "work", "size": int(size)},
    ]
    flow = {"id": "steps", "nodes": nodes, "edges": ["again.loop -> step"], "outputs": {"texts": "{{ again.results }}"}}
    Path("steps.json").write_text(json.dumps(flow))
    loaded, _ = await engine.load("steps.json"), engine.launcher
    started = time.perf_counter()
    result = await engine.run(loaded)
    seconds = time.perf_counter() - started
    assert len(result.outputs["texts"]) == len(await engine.journal(result.run_id)) == int(count)
    return {"seconds": seconds}


async def loop(engine, path):
    times = []
    for _ in range(5):
        started = time.process_time()
        assert (await engine.run(path, {"n": 2000})).outputs["total"] == 1999000
        times.append(time.process_time() - started)
    return {"cpu": sorted(times)[2]}


async def main():
    async with flowrun.Engine(home=".") as engine:
        print(json.dumps(await {"steps": steps, "loop": loop}[sys.argv[1]](engine, *sys.argv[2:])))


asyncio.run(main())
