"""What a queue promises, checked with runs in this process and again with runs on a worker."""

import asyncio
import contextlib
import subprocess
import sys

import pytest

from flowrun import Engine, UsageError
from flowrun.store import StoreError
from support.cluster import ChainModel, Worker, sql
from support.flows import write_flow
from support.gateway import clean_environment, until

pytestmark = pytest.mark.anyio

SUBMIT = """
import asyncio, sys, flowrun
async def main():
    async with flowrun.Engine(slots=2) as engine:
        for name in "abcd":
            await engine.queue.submit(sys.argv[1], {"name": name}, run_id=name)
        await asyncio.Event().wait()
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def shared_model():
    with contextlib.closing(ChainModel()) as model:
        yield model


@pytest.fixture
def model(shared_model):
    yield shared_model
    shared_model.reset()


@pytest.fixture(scope="module")
def with_a_worker(servers, shared_model):
    url, address = servers[0].new_store(), servers[1].address
    env = {"FLOWRUN_DATABASE_URL": url, "FLOWRUN_TEMPORAL_ADDRESS": address, "FLOWRUN_SLOTS": "2"}
    with Worker(env | shared_model.env).start():
        yield {"database_url": url, "temporal_address": address}


@pytest.fixture(params=["local", "cluster"])
def settings(request, model):
    return {"slots": 2, **model.settings} if request.param == "local" else request.getfixturevalue("with_a_worker")


@pytest.fixture
async def engine(settings):
    async with Engine(**settings) as engine:
        yield engine


async def held(model, count):
    await asyncio.to_thread(until, lambda: len(model.held()) >= count)


async def test_runs_wait_for_a_slot_and_each_gets_its_own_result(engine, model, chain):
    model.hold_at = 0
    runs = {name: await engine.queue.submit(chain, {"name": name}) for name in "abcde"}
    await held(model, 2)
    assert sorted(run.status for run in await engine.runs(5)) == [*["queued"] * 3, *["running"] * 2]
    model.let_go()
    for name, run in runs.items():
        assert model.repeats(name, (await engine.queue.wait(run)).outputs["replies"]) == []
    assert (len(model.asks), await engine.store.count_going()) == (15, 0)


async def test_another_process_follows_a_run_from_a_cursor(engine, settings, model, chain):
    model.hold_at, seen = 2, []
    run = await engine.queue.submit(chain, {"name": "a"})
    async with Engine(**settings) as other:
        async for entry in other.queue.follow(run, after=1):
            seen.append(entry)
            model.let_go()
    assert seen == await engine.journal(run, after=1) and len(seen) >= 2


async def test_a_run_id_is_run_once(engine, model, chain):
    await asyncio.gather(*(engine.queue.submit(chain, {"name": "a"}, run_id="once") for _ in range(3)))
    first = await engine.queue.wait("once")
    await engine.queue.submit(chain, {"name": "b"}, run_id="once")
    assert (await engine.queue.wait("once"), len(model.asks)) == (first, 3)
    for unfindable in ("last", "My-Run"):
        with pytest.raises(UsageError, match="a run_id is"):
            await engine.queue.submit(chain, {"name": "a"}, run_id=unfindable)


async def test_waiting_runs_hold_no_slot_and_no_quick_answer_is_lost(engine, tmp_path):
    loop = {"id": "rounds", "type": "loop", "items": [1, 2, 3, 4], "collect": "{{ ask.response }}"}
    nodes = [loop, {"id": "ask", "type": "ask_user", "prompt": "Which?"}]
    flow = write_flow(tmp_path, nodes, ["rounds.loop -> ask"], outputs={"answers": "{{ rounds.results }}"})
    runs = [await engine.queue.submit(flow) for _ in range(3)]
    assert [(await engine.queue.wait(run)).question["prompt"] for run in runs] == ["Which?"] * 3
    with pytest.raises(UsageError, match="cannot be paused: it is waiting"):
        await engine.queue.stop(runs[0], "paused")
    for answer in "abcd":
        while await engine.store.is_going(runs[0]):
            pass
        await engine.queue.proceed(runs[0], answer)
    assert (await engine.queue.wait(runs[0])).outputs == {"answers": list("abcd")}


async def test_a_pause_frees_the_slot_and_resuming_at_once_repeats_nothing(engine, model, chain):
    model.hold_at = 1
    first, second = [await engine.queue.submit(chain, {"name": name}) for name in "ab"]
    await held(model, 2)
    await asyncio.gather(*(engine.queue.stop(second, "cancelled") for _ in range(2)))
    await engine.queue.stop(first, "paused")
    await engine.queue.proceed(first)
    await held(model, 3)
    model.let_go()
    assert model.repeats("a", (await engine.queue.wait(first)).outputs["replies"]) == []
    assert (await engine.queue.wait(second)).status == "cancelled"
    assert [ask.step for ask in model.asks if ask.name == "b"] == [0, 1]
    with pytest.raises(UsageError, match="cannot be cancelled: it is completed"):
        await engine.queue.stop(first, "cancelled")


async def test_a_run_that_its_flow_fails_is_not_tried_again(engine, model, tmp_path):
    nodes = [{"id": "ask", "type": "llm_call", "prompt": "a 0 nothing"}, {"id": "no", "type": "fail", "message": "No."}]
    result = await engine.queue.wait(await engine.queue.submit(write_flow(tmp_path, nodes, ["ask -> no"])))
    assert (result.status, result.error[-3:], len(model.asks)) == ("failed", "No.", 1)
    record = await engine.store.run(result.run_id)
    await engine.queue.work(result.run_id, force=True)
    assert await engine.store.run(result.run_id) == record


async def test_a_run_that_cannot_begin_fails_and_can_be_queued_again(engine, model, chain, tmp_path):
    run = await engine.queue.submit(chain, {"name": "a"}, docs=tmp_path / "papers")
    result = await engine.queue.wait(run)
    assert (result.status, result.bad_usage, "papers" in result.error) == ("failed", True, True)
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/note.txt").write_text("The ferry sails at noon.")
    await engine.queue.proceed(run)
    assert (await engine.queue.wait(run)).status == "completed"


async def test_an_attempt_that_loses_the_store_is_tried_again(engine, settings, model, chain, monkeypatch):
    model.hold_at = 1
    monkeypatch.setattr("flowrun.api.queue._SWEEP_SECONDS", 0.05)
    await engine.queue.open()
    run = await engine.queue.submit(chain, {"name": "a"})
    await held(model, 1)
    if url := settings.get("database_url"):
        sql(url, "ALTER TABLE journal ADD CONSTRAINT refuse CHECK (false) NOT VALID")
    else:
        monkeypatch.setattr(engine.store, "append", refuse)
    model.let_go()
    await held(model, 2)
    if url:
        sql(url, "ALTER TABLE journal DROP CONSTRAINT refuse")
    else:
        monkeypatch.delattr(engine.store, "append")
    assert model.repeats("a", (await engine.queue.wait(run)).outputs["replies"]) == []


@pytest.mark.parametrize("settings", ["cluster"], indirect=True)
async def test_a_worker_that_takes_a_run_over_looks_at_its_documents_afresh(engine, tmp_path):
    look = {"id": "look", "type": "call_tool", "tool": "skim_files", "with": {"query": "ferry"}}
    nodes, keys = [{"id": "ask", "type": "ask_user", "prompt": "Ready?"}, look], {"tools": ["skim_files"]}
    flow = write_flow(tmp_path, nodes, ["ask -> look"], outputs={"leads": "{{ look.leads }}"}, **keys)
    (papers := tmp_path / "papers").mkdir()
    (papers / "old.txt").write_text("The bus leaves at noon.")
    run = (await engine.queue.wait(await engine.queue.submit(flow, docs=papers))).run_id
    (papers / "new.txt").write_text("The ferry sails at noon.")
    await engine.queue.proceed(run, "Yes.")
    assert [lead["location"] for lead in (await engine.queue.wait(run)).outputs["leads"]] == ["papers/new.txt"]


@pytest.mark.parametrize("settings", ["cluster"], indirect=True)
async def test_a_run_whose_data_is_damaged_fails_and_is_not_tried_for_ever(engine, settings, tmp_path):
    nodes = [{"id": "say", "type": "say", "message": "Long. " * 300}, {"id": "ask", "type": "ask_user", "prompt": "?"}]
    run = (await engine.queue.wait(await engine.queue.submit(write_flow(tmp_path, nodes, ["say -> ask"])))).run_id
    sql(settings["database_url"], "DELETE FROM blobs WHERE data LIKE 'Long.%'")
    await engine.queue.proceed(run, "Yes.")
    while await engine.store.is_going(run):
        await asyncio.sleep(0.05)
    record = await engine.store.run(run)
    assert (record.status, "the store is damaged" in record.outcome["error"]) == ("failed", True)


async def refuse(*_):
    raise StoreError("the disk is full")


async def test_a_crash_loses_no_accepted_run(home, model, chain):
    model.hold_at = 1
    async with Engine(**model.settings) as engine:
        with subprocess.Popen(
            [sys.executable, "-c", SUBMIT, chain], env=clean_environment(home, model.env)
        ) as crashing:
            try:
                await held(model, 2)
                while await engine.store.count_going() < 4:
                    await asyncio.sleep(0.05)
            finally:
                crashing.kill()
        assert [run.status for run in await engine.runs()] == ["queued", "queued", "interrupted", "interrupted"]
        model.let_go()
        await engine.queue.open()
        for name in "abcd":
            assert model.repeats(name, (await engine.queue.wait(name)).outputs["replies"]) == []


async def test_a_process_without_the_model_does_not_fail_anothers_run(model, chain):
    model.hold_at = 0
    async with Engine(**model.settings) as engine, Engine(provider="openai", model="any") as keyless:
        run = await engine.queue.submit(chain, {"name": "a"})
        queued = await engine.store.run(run)
        await held(model, 1)
        keyless.store.run = lambda _: asyncio.sleep(0, queued)  # it looked just before the other took the run
        with pytest.raises(UsageError, match="is being run by"):
            await keyless.queue.work(run)
        model.let_go()
        assert (await engine.queue.wait(run)).status == "completed"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"temporal_address": "127.0.0.1:1"}, "set FLOWRUN_DATABASE_URL too"),
        ({"database_url": "postgresql://127.0.0.1:1/x"}, "set FLOWRUN_TEMPORAL_ADDRESS too"),
        ({"database_url": "postgresql://127.0.0.1:1/x", "temporal_address": "http://127.0.0.1"}, "as HOST:PORT"),
    ],
)
async def test_half_a_cluster_is_refused_before_anything_is_stored(engine, chain, message):
    with pytest.raises(UsageError, match=message):
        await engine.queue.open()
    with pytest.raises(UsageError, match=message):
        await engine.queue.submit(chain, {"name": "a"})
