"""Real workers on real PostgreSQL and Temporal, while things go wrong."""

import base64
import json
import sys
from pathlib import Path

import pytest
from temporalio.client import Client

from flowrun import Engine, UsageError
from support.cluster import sql
from support.flows import flowrun
from support.gateway import API, Gateway, until

pytestmark = pytest.mark.anyio

DOCS = Path(__file__).parents[2] / "examples/harbour-ferry"


async def test_runs_outlive_workers_that_are_killed_frozen_and_ended(cluster, model, chain):
    model.hold_at = 1
    killed, frozen, ended = cluster.workers(3, FLOWRUN_SLOTS="2")
    async with Engine() as engine:
        runs = {name: await engine.queue.submit(chain, {"name": name}) for name in "abcdef"}
        until(lambda: len(model.held()) == 6)
        killed.kill()
        frozen.freeze()
        ended.process.terminate()
        assert ended.process.wait(60) == 0
        (heir,) = cluster.workers(1)
        until(lambda: len({ask.name for ask in model.held() if ask.key == heir.key}) == 6)
        # The frozen worker wakes with an answer for the very step that the heir is at.
        model.let_go()
        frozen.thaw()
        results = {name: await engine.queue.wait(run) for name, run in runs.items()}
        heirs = {ask.reply for ask in model.asks if ask.key == heir.key}
        for name, result in results.items():
            assert model.repeats(name, result.outputs["replies"]) == []
            assert result.outputs["replies"][1] in heirs
        heir.kill()
        assert (await engine.queue.wait(await engine.queue.submit(chain, {"name": "g"}))).status == "completed"


async def test_no_accepted_run_is_lost_when_postgres_and_temporal_crash(cluster, model, chain):
    model.hold_at = 1
    (worker,) = cluster.workers(1)
    async with Engine() as engine:
        runs = {name: await engine.queue.submit(chain, {"name": name}) for name in "ab"}
        until(lambda: len(model.held()) == 2)
        cluster.temporal.kill()
        try:
            runs["c"] = await engine.queue.submit(chain, {"name": "c"})
            refused = flowrun("worker")
            cluster.postgres.kill()
            model.let_go()
            cluster.postgres.start()
        finally:
            cluster.temporal.start()
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
    assert f"flowrun: cannot use Temporal at {cluster.temporal.address}: Connection refused" in refused.stderr
    async with Engine() as engine:  # the process that accepted the last run has gone
        for name, run in runs.items():
            assert model.repeats(name, (await engine.queue.wait(run)).outputs["replies"]) == []
    assert [ask.step for ask in model.asks if ask.name == "a"][:2] == [0, 1]
    stored = [sql(cluster.env["FLOWRUN_DATABASE_URL"], f"SELECT * FROM {table}") for table in ("runs", "journal")]
    assert worker.key not in f"{stored} {worker.log}" and cluster.postgres.password not in worker.log


async def test_any_gateway_serves_any_run_and_temporal_sees_only_its_id(cluster, tmp_path):
    no_model = {"FLOWRUN_PROVIDER": "", "FLOWRUN_MODEL": "", "FLOWRUN_BASE_URL": ""}
    (worker,) = cluster.workers(1, **no_model)
    env = cluster.env | {"FLOWRUN_TOKEN": "the-token-of-both-gateways"}
    with Gateway(tmp_path / "1", "--docs", DOCS, env=env) as first, Gateway(tmp_path / "2", env=env) as second:
        run = second.finish(first.start("deep-research", request="What will the electric ferries cost?"))
        assert run["status"] == "completed", run["error"]
        report = next(each for each in run["artifacts"] if each["filename"].endswith(".md"))
        assert (
            "ferries" in second.http.get(f"{API}/runs/{run['run_id']}/artifacts/{report['artifact_id']}/content").text
        )
    assert not [*tmp_path.rglob("store.db"), *worker.folder.rglob("store.db"), *worker.folder.rglob("*.md")]
    workflow = (await Client.connect(cluster.temporal.address)).get_workflow_handle(f"flowrun-{run['run_id']}")
    await workflow.result()
    assert set(_payloads(json.loads((await workflow.fetch_history()).to_json()))) == {f'"{run["run_id"]}"'}


def _payloads(value):
    if isinstance(value, dict) and "metadata" in value and "data" in value:
        yield base64.b64decode(value["data"]).decode()
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _payloads(each)


@pytest.mark.parametrize(
    ("env", "status", "message"),
    [
        ({"FLOWRUN_DATABASE_URL": "", "FLOWRUN_TEMPORAL_ADDRESS": ""}, 2, "a worker needs a cluster"),
        ({"FLOWRUN_PROVIDER": "openai", "FLOWRUN_MODEL": "any"}, 2, "OPENAI_API_KEY"),
        ({"TEMPORAL_NAMESPACE": "absent"}, 1, "absent is not found"),
    ],
)
def test_a_worker_that_is_set_up_wrongly_takes_no_run(cluster, env, status, message):
    ended = flowrun("worker", env=env)
    assert (ended.returncode, ended.stdout, "Traceback" in ended.stderr) == (status, "", False)
    assert message in ended.stderr.splitlines()[-1]


async def test_a_missing_extra_gives_the_install_command(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("flowrun.api.cluster")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "temporalio", None)
    async with Engine(database_url="postgresql://127.0.0.1:1/x", temporal_address="127.0.0.1:1") as engine:
        with pytest.raises(UsageError, match=r"pip install \S*\[cluster\]"):
            await engine.queue.open()
