"""A cluster's database: PostgreSQL, which many machines write at once and which may restart under them."""

import contextlib
import re
import secrets
import time
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from flowrun.errors import UsageError
from flowrun.store.database import T, Work
from flowrun.store.errors import StoreError, Unreachable
from flowrun.store.schema import migrate

# For how long an outage is sat out, so that the calls in flight during a restart are not lost.
PATIENCE_SECONDS = 20.0

_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 15_000}
# A process that freezes in a transaction must give up its row locks before its runs are handed to another.
_SESSION = """
SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '15s'; SET tcp_keepalives_idle = 30;
SET default_transaction_isolation = 'read committed'; SET client_encoding = 'UTF8'; SET extra_float_digits = 3
"""
_BEGIN_MIGRATION = """
BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('flowrun'));
CREATE TABLE IF NOT EXISTS store_version AS SELECT 0 AS version;
CREATE TABLE IF NOT EXISTS commits (writer TEXT PRIMARY KEY, number BIGINT NOT NULL)
"""
_NOW = "extract(epoch FROM clock_timestamp())::float8"
# Each writer numbers its commits. This gives no row if that number has been committed, though the answer was lost.
_BEGIN_WRITE = f"""
BEGIN; INSERT INTO commits VALUES ('{{writer}}', {{number}})
ON CONFLICT (writer) DO UPDATE SET number = excluded.number WHERE commits.number < excluded.number RETURNING {_NOW}
"""


class Postgres:
    is_embedded = False
    for_update = "FOR UPDATE"

    def __init__(self, url: str) -> None:
        self.now, self._parameters = 0.0, _parse(url)
        self._where = "{host}:{port}/{dbname}".format_map({"host": "", "port": 5432, "dbname": ""} | self._parameters)
        self._connection: psycopg.Connection[Any] | None = None
        self._writer, self._commits = secrets.token_hex(8), 0
        self._has_answered, self._down_since = False, 0.0

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> psycopg.Cursor[Any]:
        assert self._connection
        return self._connection.execute(query.replace("?", "%s"), parameters)

    def transact(self, work: Work[T], write: bool) -> T:
        self._commits += write
        while True:
            try:
                connection = self._connection or self._open()
                try:
                    if self._begin(connection, write):
                        result = work(self)
                    connection.commit()
                finally:
                    if not connection.closed:
                        self._down_since = 0
                        connection.rollback()
                return result
            except psycopg.errors.DeadlockDetected:  # two machines stored the same new blobs in opposite orders
                continue
            except psycopg.Error as error:
                self._wait_or_raise(error)

    def _begin(self, connection: psycopg.Connection[Any], write: bool) -> bool:
        """Whether the work is yet to be done. A read needs no transaction, as the blobs that rows name never change."""
        query = _BEGIN_WRITE.format(writer=self._writer, number=self._commits) if write else f"SELECT {_NOW}"
        cursor = connection.execute(query, prepare=False)
        cursor.nextset()
        if row := cursor.fetchone():
            self.now = row[0]
        return bool(row)

    def _wait_or_raise(self, error: psycopg.Error) -> None:
        # A server that takes no writes is a standby, which a fail-over is about to promote or replace.
        is_down = not self._connection or self._connection.closed or error.sqlstate == "25006"
        self._disconnect()
        cause = (error.diag.message_primary or str(error)).partition("\n")[0]
        problem = f"cannot use the store at {self._where}: {cause}"
        if not is_down:
            remedy = "free some space on its disk" if error.sqlstate == "53100" else "see PostgreSQL's log"
            raise StoreError(f"{problem}; {remedy}") from None
        self._down_since = self._down_since or time.monotonic()
        if not self._has_answered or time.monotonic() - self._down_since > PATIENCE_SECONDS:
            raise Unreachable(f"{problem}; check that PostgreSQL is up, and FLOWRUN_DATABASE_URL") from None
        time.sleep(0.2)

    def _open(self) -> psycopg.Connection[Any]:
        parameters: dict[str, Any] = {"application_name": "flowrun", **_DEFAULTS, **self._parameters}
        connection = self._connection = psycopg.connect(autocommit=True, **parameters)
        try:
            connection.execute(_SESSION)
            connection.execute(_BEGIN_MIGRATION)
            (found,) = self.execute("SELECT version FROM store_version").fetchall()[0]
            version = migrate(self, found, self._where, key='TEXT COLLATE "C"', bytes="BYTEA")
            self.execute("UPDATE store_version SET version = ? WHERE version < ?", (version, version))
            connection.commit()
        except StoreError:
            self._disconnect()
            raise
        self._has_answered = True
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def close(self) -> None:
        if self._connection and self._commits:
            with contextlib.suppress(psycopg.Error):
                self.execute("DELETE FROM commits WHERE writer = ?", (self._writer,))
        self._disconnect()


def _parse(url: str) -> dict[str, Any]:
    """libpq's errors quote the URL, and an unescaped @ or / spills the password into the host, port or name."""
    with contextlib.suppress(psycopg.Error, UnicodeError):
        parameters: dict[str, Any] = conninfo_to_dict(url.strip())
        shown = f"{parameters.get('host')}{parameters.get('dbname')}"
        if "@" not in shown and re.fullmatch(r"[\d,]*", parameters.get("port", "")):
            return parameters
    raise UsageError(
        "setting database_url (FLOWRUN_DATABASE_URL): write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any @ / % or space in the password as %40 %2F %25 %20"
    )
