"""A run that kills whichever process takes it up."""

import subprocess
import sys

import pytest

from flowrun import Engine
from support.flows import write_flow
from support.gateway import clean_environment

pytestmark = pytest.mark.anyio

PLUG_IN = """
import os, flowrun
@flowrun.node_type("crash")
async def crash(step):
    "Ends the process."
    if not os.environ.get("MENDED"):
        os._exit(9)
    return {}
"""
SERVE = """
import asyncio, flowrun
async def main():
    async with flowrun.Engine() as engine:
        runs = {"innocent": ("chain.json", {"name": "a"}), "culprit": ("crash.json", {})}
        await asyncio.gather(*(engine.queue.submit(*run, run_id=name) for name, run in runs.items()))
        await asyncio.gather(*map(engine.queue.wait, runs))
asyncio.run(main())
"""


async def test_it_fails_after_five_crashes_and_its_neighbour_does_not(home, tmp_path, model, chain):
    (tmp_path / "faulty.py").write_text(PLUG_IN)
    (tmp_path / "faulty-1.dist-info").mkdir()
    (tmp_path / "faulty-1.dist-info/METADATA").write_text("Name: faulty\nVersion: 1\n")
    (tmp_path / "faulty-1.dist-info/entry_points.txt").write_text("[flowrun.nodes]\ncrash = faulty:crash\n")
    write_flow(tmp_path, [{"id": "crash", "type": "crash"}], id="crash")
    model.seconds = 0.1

    def serve(**env):
        environment = clean_environment(home, model.env | env)
        return subprocess.run([sys.executable, "-c", SERVE], cwd=tmp_path, env=environment, timeout=100).returncode

    assert [serve() for _ in range(6)] == [9, 9, 9, 9, 9, 0]
    async with Engine() as engine:
        assert model.repeats("a", (await engine.result("innocent")).outputs["replies"]) == []
        culprit = await engine.result("culprit")
        assert (culprit.status, "5 times" in culprit.error) == ("failed", True)
        await engine.store.enqueue(await engine.store.run("culprit"))
        assert serve(MENDED="yes") == 0
        assert (await engine.result("culprit")).status == "completed"
