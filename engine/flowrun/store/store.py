"""Everything that is asked of the database."""

import json
import os
import socket
import time
from collections.abc import Collection
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from flowrun.errors import UsageError
from flowrun.store import blobs
from flowrun.store.records import GOING, Entry, Lease, RunRecord, Status
from flowrun.store.sqlite import Database, StoreError

if TYPE_CHECKING:
    from flowrun.settings import Settings

LEASE_SECONDS = 30
_SUMMARY = "id, flow, version, bundle_sha256, title, status, created, updated, holder, held_until"
_IS_ACCEPTED = f"accepted = 1 AND status IN {GOING}"
_ENTRY = "place, kind, node, label, request_hash, result, at, seconds, usage, setback, superseded, seq"


class RunBusy(UsageError):
    """Another process holds the run, or has just changed it."""


class Store:
    def __init__(self, settings: "Settings") -> None:
        self._database = Database(settings.home.expanduser() / "store.db")
        self._holder = f"{socket.gethostname()}:{os.getpid()}"

    async def aclose(self) -> None:
        await self._database.aclose()

    async def put_blob(self, data: bytes) -> str:
        return await self._database.write(lambda connection: blobs.put_blob(connection, data))

    async def blob(self, sha256: str) -> bytes:
        return await self._database.read(lambda connection: blobs.get_blob(connection, sha256))

    async def install(self, bundle_id: str, version: str, data: bytes) -> str:
        """Register a bundle unless that version is known. Returns the hash that the version stands for."""

        def work(connection: Connection) -> str:
            query = "SELECT sha256 FROM bundles WHERE id = ? AND version = ?"
            if known := connection.execute(query, (bundle_id, version)).fetchone():
                return str(known[0])
            sha256 = blobs.put_blob(connection, data)
            connection.execute("INSERT INTO bundles VALUES (?, ?, ?)", (bundle_id, version, sha256))
            return sha256

        return await self._database.write(work)

    async def bundles(self) -> list[tuple[str, str, str]]:
        """The id, version and hash of each installed bundle."""
        query = "SELECT id, version, sha256 FROM bundles"
        return await self._database.read(lambda connection: connection.execute(query).fetchall())

    async def claim(self, key: str, value: str, replacing: str | None = None) -> str:
        """Bind a key to a value, unless it has one other than `replacing`. Returns the value that it then has."""

        def work(connection: Connection) -> str:
            query = "INSERT INTO claims VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = ? WHERE claims.value = ?"
            connection.execute(query, (key, value, value, replacing))
            return str(connection.execute("SELECT value FROM claims WHERE key = ?", (key,)).fetchone()[0])

        return await self._database.write(work)

    async def create_run(self, run: RunRecord, bundle: bytes) -> Lease:
        """The lease is good only if the run is not queued. A queued run whose id exists is left as it is."""
        is_queued = run.status == "queued"

        def work(connection: Connection) -> None:
            blobs.put_blob(connection, bundle)
            summary = (run.id, run.flow, run.version, run.bundle_sha256, run.title, run.status, run.created)
            held = (run.updated, 1, self._holder, 0 if is_queued else time.time() + LEASE_SECONDS, int(is_queued))
            details = (blobs.dump(connection, value) for value in (run.inputs, run.options, run.outcome))
            query = f"INSERT INTO runs VALUES ({', '.join('?' * 15)}) {'ON CONFLICT DO NOTHING' * is_queued}"
            connection.execute(query, (*summary, *held, *details))

        await self._database.write(work)
        return Lease(run.id, 1)

    async def unattended(self) -> list[str]:
        """The accepted runs that are going, and that no process holds. The oldest come first."""
        query = f"SELECT id, holder, held_until FROM runs WHERE {_IS_ACCEPTED} ORDER BY created"
        rows = await self._database.read(lambda connection: connection.execute(query).fetchall())
        return [run_id for run_id, holder, held_until in rows if not _is_held(holder, held_until)]

    async def count_going(self) -> int:
        query = f"SELECT count(*) FROM runs WHERE {_IS_ACCEPTED}"
        return int(await self._database.read(lambda connection: connection.execute(query).fetchone()[0]))

    async def is_going(self, run_id: str) -> bool:
        query = f"SELECT {_IS_ACCEPTED}, holder, held_until FROM runs WHERE id = ?"
        accepted, *held = await self._database.read(lambda connection: connection.execute(query, (run_id,)).fetchone())
        return bool(accepted) or _is_held(*held)

    async def runs(self, limit: int, offset: int = 0) -> list[RunRecord]:
        """The newest runs first, without their inputs, options and outcomes."""
        query = f"SELECT {_SUMMARY} FROM runs ORDER BY created DESC LIMIT ? OFFSET ?"
        rows = await self._database.read(lambda connection: connection.execute(query, (limit, offset)).fetchall())
        return [self._record(row) for row in rows]

    async def run(self, name: str) -> RunRecord:
        """The run with this id or start of an id; or, for "last", the newest."""
        name = name.strip().lower()

        def work(connection: Connection) -> RunRecord:
            condition = "? = 'last' ORDER BY created DESC LIMIT 1" if name == "last" else "id GLOB ? || '*' LIMIT 2"
            query = f"SELECT {_SUMMARY}, inputs, options, outcome FROM runs WHERE {condition}"
            rows = connection.execute(query, (name,)).fetchall() if name.isascii() and name.isalnum() else []
            if len(rows) != 1:
                problem = f'several runs start with "{name}"' if rows else f"no run {name!r}"
                raise UsageError(f"{problem}; `flowrun runs` lists them")
            return self._record(rows[0][:-3], *(blobs.load(connection, text) for text in rows[0][-3:]))

        return await self._database.read(work)

    def _record(self, row: Any, *details: Any) -> RunRecord:
        run_id, flow, version, sha256, title, status, created, updated, holder, held_until = row
        if status == "running" and not _is_held(holder, held_until):
            status = "interrupted"
        return RunRecord(run_id, flow, version, sha256, title, status, created, updated, *details)

    async def acquire(self, run: RunRecord, force: bool = False) -> Lease:
        """Take a run, and store its options. With `force`, even from a process that still holds it."""
        return await self._hand_over(run, "running", force)

    async def enqueue(self, run: RunRecord) -> None:
        await self._hand_over(run, "queued", force=False)

    async def _hand_over(self, run: RunRecord, status: Status, force: bool) -> Lease:
        def work(connection: Connection) -> Lease:
            query = "SELECT fence, holder, held_until, status, accepted FROM runs WHERE id = ?"
            fence, holder, held_until, now, accepted = connection.execute(query, (run.id,)).fetchone()
            if _is_held(holder, held_until) and not force:
                raise RunBusy(f"run {run.id} is being run by process {holder}; wait for it, or stop it first")
            if now != run.status and not {now, run.status} <= {*GOING}:
                raise RunBusy(f"run {run.id} has just become {now}")
            is_queued = status == "queued"
            held = (
                fence + 1,
                self._holder,
                0 if is_queued else time.time() + LEASE_SECONDS,
                int(accepted or is_queued),
            )
            connection.execute(
                "UPDATE runs SET fence = ?, holder = ?, held_until = ?, accepted = ?, status = ?, options = ? "
                "WHERE id = ?",
                (*held, status, blobs.dump(connection, run.options), run.id),
            )
            return Lease(run.id, fence + 1)

        return await self._database.write(work)

    async def stop(
        self, run_id: str, status: Status, only_if: Collection[Status], outcome: dict[str, Any] | None = None
    ) -> bool:
        """Set a run's status from outside, shutting out its holder. False if it is in none of those states."""

        def work(connection: Connection) -> bool:
            query = (
                "UPDATE runs SET status = ?, outcome = ?, updated = ?, fence = fence + 1, held_until = 0 "
                f"WHERE id = ? AND status IN ({', '.join('?' * len(only_if))})"
            )
            changes = (status, blobs.dump(connection, outcome or {}), time.time())
            return connection.execute(query, (*changes, run_id, *only_if)).rowcount > 0

        return await self._database.write(work)

    async def renew(self, lease: Lease) -> None:
        def work(connection: Connection) -> None:
            _check_fence(connection, lease)
            query = "UPDATE runs SET held_until = ?, updated = ? WHERE id = ? AND status = 'running'"
            connection.execute(query, (time.time() + LEASE_SECONDS, time.time(), lease.run_id))

        await self._database.write(work)

    async def release(self, lease: Lease, status: Status, outcome: dict[str, Any]) -> None:
        def work(connection: Connection) -> None:
            _check_fence(connection, lease)
            connection.execute(
                "UPDATE runs SET status = ?, outcome = ?, updated = ?, held_until = 0 WHERE id = ?",
                (status, blobs.dump(connection, outcome), time.time(), lease.run_id),
            )

        await self._database.write(work)

    async def append(self, lease: Lease, entry: Entry, request: Any) -> None:
        def work(connection: Connection) -> None:
            _check_fence(connection, lease)
            head = (entry.place, entry.kind, entry.node, entry.label, entry.request_hash)
            result, usage = blobs.dump(connection, entry.result), entry.usage and json.dumps(entry.usage)
            tail = (entry.at, entry.seconds, usage, int(entry.setback), int(entry.superseded), entry.seq)
            connection.execute(
                f"INSERT INTO journal ({_ENTRY}, run_id, request) VALUES ({', '.join('?' * 14)})",
                (*head, result, *tail, lease.run_id, blobs.dump(connection, request)),
            )

        await self._database.write(work)

    async def supersede(self, lease: Lease, first_seq: int) -> None:
        def work(connection: Connection) -> None:
            _check_fence(connection, lease)
            query = "UPDATE journal SET superseded = 1 WHERE run_id = ? AND seq >= ?"
            connection.execute(query, (lease.run_id, first_seq))

        await self._database.write(work)

    async def entries(self, run_id: str, after: int = 0, limit: int = 2**62) -> list[Entry]:
        def work(connection: Connection) -> list[Entry]:
            query = f"SELECT {_ENTRY} FROM journal WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?"
            entries = [Entry(*row) for row in connection.execute(query, (run_id, after, limit)).fetchall()]
            for entry in entries:
                entry.result = blobs.load(connection, entry.result)
                entry.usage = json.loads(str(entry.usage)) if entry.usage else None
                entry.setback, entry.superseded = bool(entry.setback), bool(entry.superseded)
            return entries

        return await self._database.read(work)

    async def request(self, run_id: str, seq: int) -> Any:
        def work(connection: Connection) -> Any:
            query = "SELECT request FROM journal WHERE run_id = ? AND seq = ?"
            return blobs.load(connection, connection.execute(query, (run_id, seq)).fetchone()[0])

        return await self._database.read(work)


def _check_fence(connection: Connection, lease: Lease) -> None:
    if connection.execute("SELECT fence FROM runs WHERE id = ?", (lease.run_id,)).fetchone()[0] != lease.fence:
        raise StoreError(f"run {lease.run_id} was stopped or taken over by another process")


def _is_held(holder: str, held_until: float) -> bool:
    """A lease lapses with time; on this machine, also as soon as its process is gone."""
    host, _, pid = holder.rpartition(":")
    if held_until < time.time():
        return False
    if os.name == "posix" and host == socket.gethostname():
        try:
            os.kill(int(pid), 0)
        except OSError:
            return False
    return True
