"""The embedded database: one SQLite file, used from one thread."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from flowrun.errors import Halt

T = TypeVar("T")

# Each script takes the store from one version to the next. Add to the list; never change what is released.
MIGRATIONS = [
    """
    CREATE TABLE blobs (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE bundles (id TEXT NOT NULL, version TEXT NOT NULL, sha256 TEXT NOT NULL, PRIMARY KEY (id, version));
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, flow TEXT NOT NULL, version TEXT NOT NULL, bundle_sha256 TEXT NOT NULL,
        title TEXT NOT NULL, status TEXT NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        fence INTEGER NOT NULL, holder TEXT NOT NULL, held_until REAL NOT NULL, accepted INTEGER NOT NULL,
        inputs TEXT NOT NULL, options TEXT NOT NULL, outcome TEXT NOT NULL
    );
    CREATE INDEX runs_by_age ON runs (created);
    CREATE INDEX accepted_runs ON runs (accepted, status);
    CREATE TABLE claims (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE journal (
        run_id TEXT NOT NULL, seq INTEGER NOT NULL, place TEXT NOT NULL, kind TEXT NOT NULL, node TEXT NOT NULL,
        label TEXT NOT NULL, request_hash TEXT NOT NULL, at REAL NOT NULL, seconds REAL NOT NULL, usage TEXT,
        setback INTEGER NOT NULL, superseded INTEGER NOT NULL, result TEXT NOT NULL, request TEXT NOT NULL,
        PRIMARY KEY (run_id, seq)
    ) WITHOUT ROWID
    """
]


class StoreError(Halt):
    """The store cannot be read or written."""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "flowrun-store")

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, "BEGIN", work)

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """All of `work` or none, synced to disk. It is carried out even if the caller is cancelled."""
        done = asyncio.get_running_loop().run_in_executor(self._thread, self._transact, "BEGIN IMMEDIATE", work)
        return await asyncio.shield(done)

    def _transact(self, begin: str, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            connection = self._connection = self._connection or self._open()
            with connection:
                connection.execute(begin)
                return work(connection)
        except (sqlite3.Error, OSError) as error:
            full = "full" in str(error) or "space" in str(error) or "I/O" in str(error)
            remedy = "free some space on that disk" if full else "mend it, or set FLOWRUN_HOME to another folder"
            raise StoreError(f"cannot use the store at {self.path}: {error}; {remedy}") from None

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            # Closing a file drops this process's SQLite locks on it, so only a new one is touched.
            os.close(os.open(self.path, os.O_CREAT, 0o600))
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None)
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous=FULL")
        if connection.execute("PRAGMA user_version").fetchone()[0] != len(MIGRATIONS):
            self._migrate(connection)
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > len(MIGRATIONS):
                raise StoreError(f"the store at {self.path} was written by a newer flowrun; upgrade this one")
            for script in MIGRATIONS[version:]:
                for statement in script.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version={len(MIGRATIONS)}")

    async def aclose(self) -> None:
        def close() -> None:
            if self._connection:
                self._connection.close()

        await asyncio.get_running_loop().run_in_executor(self._thread, close)
        self._thread.shutdown()


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for its turn here, so two processes that open a new store at once must."""
    for attempts_left in reversed(range(100)):
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            time.sleep(0.02)
