import asyncio
import threading
import time
from dataclasses import replace

import pytest

from flowrun.store import Entry, Lease, RunBusy, StoreError
from flowrun.store.records import GOING

pytestmark = pytest.mark.anyio

HOLD = """
await store.acquire(await store.run("run1"))
print("holding", flush=True)
sys.stdin.read()
"""


def entry(seq):
    return Entry(f"node:model#{seq}", "model", "flow/node", "", "", None, seq=seq)


async def status(store):
    return (await store.run("run1")).status


async def test_a_held_run_is_refused_until_it_is_released(database, store):
    lease, other = await database.create(store), database.open()
    with pytest.raises(RunBusy, match=r"being run by process \d+ on"):
        await other.acquire(await other.run("run1"))
    await store.release(lease, "waiting", {"question": "Which?"})
    record = await other.run("run1")
    assert (record.status, record.outcome, await other.is_going("run1")) == ("waiting", {"question": "Which?"}, False)
    await other.acquire(replace(record, options={"answers": "This."}))
    assert (await status(store), (await store.run("run1")).options) == ("running", {"answers": "This."})


@pytest.mark.parametrize("how", ["taken", "stopped"])
async def test_an_earlier_holder_can_write_nothing(database, store, how):
    lease, other = await database.create(store), database.open()
    await store.append(lease, entry(1), None)
    if how == "taken":
        await other.acquire(await other.run("run1"), force=True)
    else:
        assert await other.stop("run1", "cancelled", GOING)
    before = await other.run("run1")
    late = store.append(lease, entry(2), "x" * 5000), store.supersede(lease, 1), store.renew(lease)
    for write in (*late, store.release(lease, "completed", {})):
        with pytest.raises(StoreError, match="stopped or taken over"):
            await write
    assert (await other.run("run1"), await other.entries("run1")) == (before, [entry(1)])
    assert database.sql("SELECT count(*) FROM blobs") == [(1,)]


async def test_a_takeover_sees_an_append_that_had_passed_the_fence(database, store, monkeypatch):
    lease, other, passed = await database.create(store), database.open(), threading.Event()
    await other.put_blob(b"")
    record = await other.run("run1")

    def linger(*_):
        if not passed.is_set():
            passed.set()
            time.sleep(0.3)

    monkeypatch.setattr("flowrun.store.blobs.Blobs.save", linger)
    appending = asyncio.create_task(store.append(lease, entry(1), None))
    await asyncio.to_thread(passed.wait)
    await other.acquire(record, force=True)
    assert await other.entries("run1") == [entry(1)]
    await appending


async def test_one_of_many_takers_wins(database, store):
    await database.create(store, status="queued")
    record, takers = await store.run("run1"), [database.open() for _ in range(6)]
    await asyncio.gather(*(taker.put_blob(b"") for taker in takers))
    outcomes = await asyncio.gather(*(taker.acquire(record) for taker in takers), return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["Lease", *["RunBusy"] * 5]


async def test_a_taker_that_stalled_cannot_overwrite_an_answer(database, store):
    await database.create(store, status="queued")
    stale = await store.run("run1")
    await store.release(await store.acquire(stale), "waiting", {})
    await store.enqueue(replace(await store.run("run1"), options={"answers": "This."}))
    with pytest.raises(RunBusy, match="has just become queued"):
        await store.acquire(stale, force=True)
    assert (await store.run("run1")).options == {"answers": "This."}


async def test_a_fenced_write_does_not_fail_those_that_share_its_commit(database, store):
    lease = await database.create(store)
    writes = [store.append(Lease("run1", 0) if seq % 10 == 0 else lease, entry(seq), None) for seq in range(1, 41)]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert [seq for seq, outcome in enumerate(outcomes, 1) if outcome] == [10, 20, 30, 40]
    assert [each.seq for each in await store.entries("run1")] == [seq for seq in range(1, 41) if seq % 10]


async def test_a_write_outlives_its_callers_cancellation(database, store):
    lease = await database.create(store)
    writing = asyncio.create_task(store.append(lease, entry(1), None))
    await asyncio.sleep(0)
    writing.cancel()
    await store.release(lease, "interrupted", {})
    assert await store.entries("run1") == [entry(1)]


async def test_a_lease_lapses_unless_it_is_renewed(database, store):
    await database.create(store, status="queued")
    assert await store.unattended() == ["run1"]
    lease = await store.acquire(await store.run("run1"))
    assert (await status(store), await store.unattended()) == ("running", [])
    database.sql("UPDATE runs SET held_until = held_until - 31")
    assert (await status(store), await store.unattended(), await store.count_going()) == ("interrupted", ["run1"], 1)
    await store.renew(lease)
    assert await status(store) == "running"


async def test_a_dead_holder_is_noticed_at_once_but_only_on_its_own_machine(database, store):
    await database.create(store, status="queued")
    with database.spawn(HOLD) as holder:
        assert holder.stdout.readline() == "holding\n"
        assert await status(store) == "running"
        holder.kill()
    assert (await status(store), await store.unattended()) == ("interrupted", ["run1"])
    # A container with the same host name, where that pid may well be alive.
    database.sql("UPDATE runs SET machine = machine || '0'")
    assert (await status(store), await store.unattended()) == ("running", [])


async def test_a_scheduled_run_is_left_alone_for_a_while_or_until_it_is_queued_again(database, store):
    await database.create(store, status="queued")
    await store.mark_scheduled("run1", -1)
    assert await store.unattended() == ["run1"]
    await store.mark_scheduled("run1", 300)
    assert await store.unattended() == []
    assert await store.stop("run1", "paused", GOING)
    assert not await store.stop("run1", "paused", GOING)
    await store.enqueue(await store.run("run1"))
    assert await store.unattended() == ["run1"]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
async def test_leases_go_by_the_databases_clock(database, store, monkeypatch):
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() - 3600)
    await database.create(store)
    monkeypatch.setattr(time, "time", lambda: real_time() + 3600)
    assert await status(store) == "running"
