import asyncio
import contextlib
import signal
import stat
import sys
import traceback

import psycopg
import pytest

from flowrun.errors import FlowrunError, UsageError
from flowrun.store import Entry, StoreError, schema
from support.cluster import Postgres
from support.gateway import until

pytestmark = pytest.mark.anyio
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)

COUNT = """
print(flush=True)
sys.stdin.readline()
seen, wins = "0", 0
while wins < 25:
    mine = f"{int(seen.split()[0]) + 1} {__import__('os').getpid()}"
    seen = await store.claim("count", mine, replacing=seen)
    wins += seen == mine
"""
FILL = """
import os, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))
try:
    for seq in range(1, 100):
        await store.append(Lease("run1", 1), Entry("", "", "", "", "", os.urandom(20_000).hex(), seq=seq), None)
except StoreError as error:
    print(seq, error)
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
await store.put_blob(b"There is room again.")
"""
# The error that PostgreSQL gives for a full disk, in the middle of an append.
FULL_DISK = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
CREATE TRIGGER refuse AFTER INSERT ON blobs FOR EACH ROW
WHEN (length(NEW.data) > 1000 AND get_byte(NEW.data, 0) < 58 AND get_byte(NEW.data, 1) > 58) EXECUTE FUNCTION refuse()
"""
FREEZE_IN_A_TRANSACTION = """
import signal
from flowrun.store.blobs import Blobs
save, Blobs.save = Blobs.save, lambda *_: setattr(Blobs, "save", save) or signal.raise_signal(signal.SIGSTOP)
try:
    await store.append(Lease("run1", 1), Entry("", "", "", "", "", None, seq=1), None)
except StoreError as error:
    print(error)
"""


def entry(seq):
    return Entry("", "", "", "", "", None, seq=seq)


async def test_processes_create_and_write_one_store_at_once(database, store):
    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(database.spawn(COUNT)) for _ in range(3)]
        for child in children:
            child.stdout.readline()
        for child in children:
            child.stdin.close()
        assert [child.wait() for child in children] == [0, 0, 0]
    assert (await store.claim("count", "")).split()[0] == "75"


async def test_a_migration_is_applied_once_and_an_older_flowrun_is_then_refused(database, store):
    await database.create(store)
    schema.MIGRATIONS.append("CREATE TABLE later (n INTEGER); INSERT INTO later VALUES (1)")
    try:
        found = await asyncio.gather(*(database.open().run("last") for _ in range(4)))
    finally:
        schema.MIGRATIONS.pop()
    assert ({run.id for run in found}, database.sql("SELECT n FROM later")) == ({"run1"}, [(1,)])
    older = database.open()
    for _ in range(2):
        with pytest.raises(StoreError, match="written by a newer flowrun; upgrade"):
            await older.put_blob(b"")


async def test_a_failed_migration_changes_nothing(database, store):
    await database.create(store)
    schema.MIGRATIONS.append("DELETE FROM runs; SELECT * FROM nowhere")
    try:
        with pytest.raises(StoreError, match="nowhere"):
            await database.open().runs(1)
    finally:
        schema.MIGRATIONS.pop()
    assert len(await database.open().runs(1)) == 1


async def test_a_full_disk_leaves_the_store_whole(database, store):
    await database.create(store)
    if database.url:
        database.sql(FULL_DISK)
    with database.spawn(FILL) as child:
        failed_at, message = child.communicate()[0].split(" ", 1)
    assert (child.returncode, "free some space" in message) == (0, True)
    assert [len(each.result) for each in await store.entries("run1")] == [40_000] * (int(failed_at) - 1)
    assert database.sql("SELECT count(*) FROM blobs") == [(int(failed_at) + 1,)]


@on_sqlite
async def test_only_the_owner_can_read_the_files(database, home):
    await database.create(database.open(home=home / "new"))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (home / "new", *(home / "new").iterdir())}
    assert modes == {"new": 0o700, "store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


@on_sqlite
async def test_a_file_that_is_no_store_is_named_and_kept(database, store):
    database.path.write_text("My notes. " * 100)
    with pytest.raises(StoreError, match=r"store\.db: file is not a database"):
        await store.put_blob(b"")
    assert database.path.read_text() == "My notes. " * 100


@on_postgres
@pytest.mark.parametrize("password", ["hunter2", "hun@hunter2", "hun/hunter2", "12/hunter2", "%zzhunter2", "a hunter2"])
@pytest.mark.parametrize("scheme", ["postgresql://", "mysql://", ""])
async def test_no_error_shows_the_password(database, password, scheme):
    with pytest.raises(FlowrunError, match="FLOWRUN_DATABASE_URL") as caught:
        await database.open(database_url=f"{scheme}flowrun:{password}@{database.url.partition('@')[2]}").runs(1)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@on_sqlite
async def test_a_missing_extra_gives_the_install_command(database, monkeypatch):
    monkeypatch.delitem(sys.modules, "flowrun.store.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(UsageError, match=r"pip install \S*\[cluster\]"):
        database.open(database_url="postgresql://127.0.0.1/flowrun")


@on_postgres
@pytest.mark.parametrize("committed", [True, False])
async def test_a_commit_whose_answer_is_lost_takes_effect_once(database, store, monkeypatch, committed):
    lease, commit = await database.create(store), psycopg.Connection.commit

    def lose_the_answer(connection):
        monkeypatch.setattr(psycopg.Connection, "commit", commit)
        if committed:
            commit(connection)
        connection.close()
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(psycopg.Connection, "commit", lose_the_answer)
    await store.append(lease, entry(1), None)
    record = await store.run("run1")
    monkeypatch.setattr(psycopg.Connection, "commit", lose_the_answer)
    await store.append(await store.acquire(record, force=True), entry(2), None)
    assert await store.entries("run1") == [entry(1), entry(2)]
    assert database.sql("SELECT fence FROM runs") == [(2,)]


@on_postgres
async def test_a_process_that_freezes_in_a_transaction_holds_nobody_up(database, store):
    await database.create(store)
    locking = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'INSERT INTO journal%'"
    with database.spawn(FREEZE_IN_A_TRANSACTION) as child:
        try:
            until(lambda: database.sql(f"{locking} AND state = 'idle in transaction'"))
            await store.acquire(await store.run("run1"), force=True)
        finally:
            child.send_signal(signal.SIGCONT)
        assert "taken over" in child.communicate()[0]
    assert await store.entries("run1") == []


@on_sqlite
async def test_a_restart_of_postgres_is_sat_out_and_a_long_outage_is_reported(database, monkeypatch):
    with Postgres("fsync=off").start() as server:
        store = database.open(database_url=server.new_store())
        lease = await database.create(store)
        await store.runs(1)
        server.kill()
        pending = asyncio.gather(store.runs(1), *(store.append(lease, entry(seq), None) for seq in (1, 2)))
        await asyncio.to_thread(server.start)
        await pending
        server.kill()
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="check that PostgreSQL is up"):
            patch.setattr("flowrun.store.postgres.PATIENCE_SECONDS", 0.3)
            await store.append(lease, entry(3), None)
        server.start()
        await store.append(lease, entry(4), None)
        assert [each.seq for each in await store.entries("run1")] == [1, 2, 4]
