"""The embedded database: one SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flowrun.store.database import T, Work
from flowrun.store.errors import StoreError, Unreachable
from flowrun.store.schema import MIGRATIONS, migrate

_creating = threading.Lock()


class Sqlite:
    is_embedded = True
    for_update = ""  # a writer has the whole file to itself

    def __init__(self, path: Path) -> None:
        self.path, self.now = path, 0.0
        self._connection: sqlite3.Connection | None = None

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> sqlite3.Cursor:
        assert self._connection
        return self._connection.execute(query, parameters)

    def transact(self, work: Work[T], write: bool) -> T:
        try:
            with self._connection or self._open():
                self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self.now = time.time()
                result = work(self)
                self.execute("COMMIT")  # from the statement cache; leaving the block would compile it each time
                return result
        except (sqlite3.Error, OSError) as error:
            problem = f"cannot use the store at {self.path}: {error}"
            if "locked" in str(error):
                raise Unreachable(f"{problem}; end or continue the process that holds it") from None
            full = "full" in str(error) or "space" in str(error) or "I/O" in str(error)
            remedy = "free some space on that disk" if full else "mend it, or set FLOWRUN_HOME to another folder"
            raise StoreError(f"{problem}; {remedy}") from None

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a file drops this process's SQLite locks on it, so only a new one is touched.
        with _creating:
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT, 0o600))
        connection = self._connection = sqlite3.connect(
            self.path, timeout=30, isolation_level=None, check_same_thread=False
        )
        try:
            self._use_write_ahead_log()
            self.execute("PRAGMA synchronous=FULL")
            # Syncing a log that grows costs more than syncing one that is written over, so it is kept short.
            self.execute("PRAGMA wal_autocheckpoint=128")
            if self._version() != len(MIGRATIONS):
                with connection:
                    self.execute("BEGIN IMMEDIATE")
                    version = migrate(self, self._version(), str(self.path), key="TEXT", bytes="BLOB")
                    self.execute(f"PRAGMA user_version={version}")
        except BaseException:
            self.close()
            raise
        return connection

    def _version(self) -> int:
        return int(self.execute("PRAGMA user_version").fetchone()[0])

    def _use_write_ahead_log(self) -> None:
        """SQLite does not wait for its turn here, so two processes that open a new store at once must."""
        for attempts_left in reversed(range(250)):
            try:
                self.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(0.02)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
