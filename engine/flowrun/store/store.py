"""Everything that is asked of the database, whichever it is."""

import hashlib
import json
import os
from collections.abc import Collection
from dataclasses import fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from flowrun.errors import UsageError
from flowrun.store import blobs
from flowrun.store.blobs import Blobs
from flowrun.store.database import Connection, Lane, Transaction, marks
from flowrun.store.errors import RunBusy, StoreError, needs_cluster_extra
from flowrun.store.holders import is_held, this_machine
from flowrun.store.records import GOING, Entry, Lease, RunRecord, Status
from flowrun.store.sqlite import Sqlite

if TYPE_CHECKING:
    from flowrun.settings import Settings

LEASE_SECONDS = 30
_HOLDER = "machine, pid, held_until"
_SUMMARY = f"id, flow, version, bundle_sha256, title, status, created, updated, {_HOLDER}"
_IS_ACCEPTED = f"accepted = 1 AND status IN {GOING}"
# An entry is stored as the list of its fields, but for the last two, which have columns.
_fields_of = attrgetter(*(field.name for field in fields(Entry)[:-2]))


def _connection(settings: "Settings") -> Connection:
    if not settings.database_url:
        return Sqlite(settings.home.expanduser() / "store.db")
    try:
        from flowrun.store.postgres import Postgres
    except ImportError:
        raise needs_cluster_extra("FLOWRUN_DATABASE_URL") from None
    return Postgres(settings.database_url.get_secret_value())


class Store:
    """A write is all or nothing, and is on disk when it returns. One process's writes land in the order made."""

    def __init__(self, settings: "Settings") -> None:
        self._read, self._write = Lane(_connection(settings), write=False), Lane(_connection(settings), write=True)

    async def aclose(self) -> None:
        await self._read.aclose()
        await self._write.aclose()

    async def put_blob(self, data: bytes) -> str:
        large = Blobs()
        sha256 = large.add(data)
        await self._write(large.save)
        return sha256

    async def blob(self, sha256: str) -> bytes:
        return await self._read(lambda db: dict(blobs.read(db, [sha256]))[sha256])

    async def install(self, bundle_id: str, version: str, data: bytes) -> str:
        """Register a bundle unless that version is known. Returns the hash that the version stands for."""
        large, name = Blobs(), (bundle_id, version)
        sha256 = large.add(data)

        def work(db: Transaction) -> str:
            if db.execute("INSERT INTO bundles VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (*name, sha256)).rowcount:
                large.save(db)
            return str(db.execute("SELECT sha256 FROM bundles WHERE id = ? AND version = ?", name).fetchone()[0])

        return await self._write(work)

    async def bundles(self) -> list[tuple[str, str, str]]:
        """The id, version and hash of each installed bundle."""
        return list(await self._read(lambda db: db.execute("SELECT id, version, sha256 FROM bundles").fetchall()))

    async def claim(self, key: str, value: str, replacing: str | None = None) -> str:
        """Bind a key to a value, unless it has one other than `replacing`. Returns the value that it then has."""
        key = hashlib.sha256(json.dumps(key).encode()).hexdigest()  # PostgreSQL indexes no long text

        def work(db: Transaction) -> str:
            update = "UPDATE SET value = excluded.value WHERE claims.value = ?"
            query = f"INSERT INTO claims VALUES (?, ?) ON CONFLICT (key) DO {update}"
            db.execute(query, (key, json.dumps(value), json.dumps(replacing)))
            return str(json.loads(db.execute("SELECT value FROM claims WHERE key = ?", (key,)).fetchone()[0]))

        return await self._write(work)

    async def create_run(self, run: RunRecord, bundle: bytes) -> Lease:
        """The lease is good only if the run is not queued. A queued run whose id exists is left as it is."""
        is_queued, large = run.status == "queued", Blobs({run.bundle_sha256: bundle})
        names = (run.id, run.flow, run.version, run.bundle_sha256, json.dumps(run.title))
        details = [large.dump(value) for value in (run.inputs, run.options, run.outcome)]

        def work(db: Transaction) -> None:
            row = (*names, run.status, run.created, run.updated, 1, *_holder(db, run.status), int(is_queued), 0)
            on_conflict = "ON CONFLICT DO NOTHING" if is_queued else ""
            query = f"INSERT INTO runs VALUES {marks([*row, *details])} {on_conflict}"
            if db.execute(query, (*row, *details)).rowcount:
                large.save(db)

        await self._write(work)
        return Lease(run.id, 1)

    async def unattended(self) -> list[str]:
        """The accepted runs that are going, and that neither a process nor a scheduler has. The oldest come first."""

        def work(db: Transaction) -> list[str]:
            maybe = f"{_IS_ACCEPTED} AND scheduled_until < ? AND (held_until < ? OR machine = ?)"
            query = f"SELECT id, {_HOLDER} FROM runs WHERE {maybe} ORDER BY created"
            rows = db.execute(query, (db.now, db.now, this_machine())).fetchall()
            return [run_id for run_id, *holder in rows if not is_held(db.now, *holder)]

        return await self._read(work)

    async def mark_scheduled(self, run_id: str, seconds: float) -> None:
        """A scheduler that outlives this process has the run, so for this long it is not `unattended`."""
        query = "UPDATE runs SET scheduled_until = ? WHERE id = ?"
        await self._write(lambda db: db.execute(query, (db.now + seconds, run_id)).rowcount)

    async def count_going(self) -> int:
        query = f"SELECT count(*) FROM runs WHERE {_IS_ACCEPTED}"
        return int(await self._read(lambda db: db.execute(query).fetchone()[0]))

    async def is_going(self, run_id: str) -> bool:
        return (await self.progress(run_id))[0]

    async def progress(self, run_id: str) -> tuple[bool, int]:
        """Whether a run is going, and the number of its last entry, as of one moment."""

        def work(db: Transaction) -> tuple[bool, int]:
            last_seq = "SELECT max(seq) FROM journal WHERE run_id = runs.id"
            query = f"SELECT ({last_seq}), {_IS_ACCEPTED}, {_HOLDER} FROM runs WHERE id = ?"
            seq, accepted, *holder = _found(db.execute(query, (run_id,)).fetchone(), run_id)
            return bool(accepted) or is_held(db.now, *holder), seq or 0

        return await self._read(work)

    async def runs(self, limit: int, offset: int = 0) -> list[RunRecord]:
        """The newest runs first, without their inputs, options and outcomes."""
        query = f"SELECT {_SUMMARY} FROM runs ORDER BY created DESC LIMIT ? OFFSET ?"
        return await self._read(lambda db: [_record(db, row) for row in db.execute(query, (limit, offset)).fetchall()])

    async def run(self, name: str) -> RunRecord:
        """The run with this id or start of an id; or, for "last", the newest."""
        name = name.strip().lower()
        which, span = "WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 2", [name, f"{name}~"]
        if name == "last":
            which, span = "ORDER BY created DESC LIMIT 1", []

        def work(db: Transaction) -> RunRecord:
            query = f"SELECT {_SUMMARY}, inputs, options, outcome FROM runs {which}"
            rows = db.execute(query, span).fetchall() if name.isascii() and name.isalnum() else []
            row = _found(rows[0] if rows else None, name)
            if len(rows) > 1 and row[0] != name:
                raise UsageError(f'several runs start with "{name}"; `flowrun runs` lists them')
            return _record(db, row[:-3], *blobs.load(db, row[-3:]))

        return await self._read(work)

    async def acquire(self, run: RunRecord, force: bool = False) -> Lease:
        """Take a run, and store its options. With `force`, even from a process that still holds it."""
        return await self._hand_over(run, "running", force)

    async def enqueue(self, run: RunRecord) -> None:
        await self._hand_over(run, "queued", force=False)

    async def _hand_over(self, run: RunRecord, status: Status, force: bool) -> Lease:
        """Refused if the run has changed since it was read, or stale options could overwrite an answer."""
        large = Blobs()
        options = large.dump(run.options)

        def work(db: Transaction) -> Lease:
            query = f"SELECT fence, status, updated, {_HOLDER} FROM runs WHERE id = ? {db.for_update}"
            fence, found, updated, machine, pid, held_until = _found(db.execute(query, (run.id,)).fetchone(), run.id)
            if not force and is_held(db.now, machine, pid, held_until):
                holder = f"{pid} on {machine.partition(' ')[0]}"
                raise RunBusy(f"run {run.id} is being run by process {holder}; wait for it, or stop it first")
            if updated != run.updated:
                raise RunBusy(f"run {run.id} has just become {found}")
            large.save(db)
            queueing = ", accepted = 1, scheduled_until = 0" if status == "queued" else ""
            db.execute(
                "UPDATE runs SET fence = ?, status = ?, options = ?, updated = ?, machine = ?, pid = ?, held_until = ?"
                f"{queueing} WHERE id = ?",
                (fence + 1, status, options, db.now, *_holder(db, status), run.id),
            )
            return Lease(run.id, fence + 1)

        return await self._write(work)

    async def stop(
        self, run_id: str, status: Status, only_if: Collection[Status], outcome: dict[str, Any] | None = None
    ) -> bool:
        """Set a run's status from outside, shutting out its holder. False if it is in none of those states."""
        return await self._end(run_id, status, outcome or {}, "status", list(only_if))

    async def release(self, lease: Lease, status: Status, outcome: dict[str, Any]) -> None:
        _check_fence(await self._end(lease.run_id, status, outcome, "fence", [lease.fence]), lease)

    async def _end(self, run_id: str, status: Status, outcome: Any, column: str, expected: list[Any]) -> bool:
        large = Blobs()
        dumped = large.dump(outcome)

        def work(db: Transaction) -> bool:
            query = (
                "UPDATE runs SET status = ?, outcome = ?, updated = ?, fence = fence + 1, held_until = 0 "
                f"WHERE id = ? AND {column} IN {marks(expected)}"
            )
            if changed := db.execute(query, (status, dumped, db.now, run_id, *expected)).rowcount:
                large.save(db)
            return bool(changed)

        return await self._write(work)

    async def renew(self, lease: Lease) -> None:
        def work(db: Transaction) -> None:
            query = "UPDATE runs SET held_until = ?, updated = ? WHERE id = ? AND fence = ?"
            _check_fence(db.execute(query, (db.now + LEASE_SECONDS, db.now, lease.run_id, lease.fence)).rowcount, lease)

        await self._write(work)

    async def append(self, lease: Lease, entry: Entry, request: Any) -> None:
        large = Blobs()
        row = (entry.seq, int(entry.superseded), large.dump(_fields_of(entry)), large.dump(request))

        def work(db: Transaction) -> None:
            query = f"INSERT INTO journal SELECT id, ?, ?, ?, ? FROM runs WHERE id = ? AND fence = ? {db.for_update}"
            _check_fence(db.execute(query, (*row, lease.run_id, lease.fence)).rowcount, lease)
            large.save(db)

        await self._write(work)

    async def supersede(self, lease: Lease, first_seq: int) -> None:
        def work(db: Transaction) -> None:
            query = f"SELECT 1 FROM runs WHERE id = ? AND fence = ? {db.for_update}"
            _check_fence(db.execute(query, (lease.run_id, lease.fence)).fetchone(), lease)
            db.execute("UPDATE journal SET superseded = 1 WHERE run_id = ? AND seq >= ?", (lease.run_id, first_seq))

        await self._write(work)

    async def entries(self, run_id: str, after: int = 0, limit: int = 2**62) -> list[Entry]:
        def work(db: Transaction) -> list[Entry]:
            query = "SELECT entry, superseded, seq FROM journal WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?"
            rows = db.execute(query, (run_id, after, limit)).fetchall()
            entries = [Entry(*values) for values in blobs.load(db, [row[0] for row in rows])]
            for entry, (_, superseded, seq) in zip(entries, rows, strict=True):
                entry.superseded, entry.seq = bool(superseded), seq
            return entries

        return await self._read(work)

    async def request(self, run_id: str, seq: int) -> Any:
        query = "SELECT request FROM journal WHERE run_id = ? AND seq = ?"
        return await self._read(lambda db: blobs.load(db, db.execute(query, (run_id, seq)).fetchone())[0])


def _record(db: Transaction, row: Any, *details: Any) -> RunRecord:
    run_id, flow, version, sha256, title, status, created, updated, *holder = row
    if status == "running" and not is_held(db.now, *holder):
        status = "interrupted"
    return RunRecord(run_id, flow, version, sha256, json.loads(title), status, created, updated, *details)


def _holder(db: Transaction, status: Status) -> tuple[str, int, float]:
    return this_machine(), os.getpid(), 0 if status == "queued" else db.now + LEASE_SECONDS


def _found(row: Any, name: str) -> Any:
    if row is None:
        raise UsageError(f"no run {name!r}; `flowrun runs` lists them")
    return row


def _check_fence(matched: object, lease: Lease) -> None:
    if not matched:
        raise StoreError(f"run {lease.run_id} was stopped or taken over by another process")
