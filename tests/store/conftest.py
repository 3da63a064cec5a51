"""Every test that asks for `database` or `store` runs on SQLite and on PostgreSQL."""

import contextlib
import sqlite3
import subprocess
import sys
import time

import pytest

from flowrun.settings import Settings
from flowrun.store import RunRecord, Store
from flowrun.store.blobs import Blobs
from support.cluster import Postgres, sql

_CHILD = """
import asyncio, sys
from flowrun.settings import Settings
from flowrun.store import *
async def main(store):
{}
    await store.aclose()
asyncio.run(main(Store(Settings())))
"""


class Database:
    """The one that the environment names."""

    def __init__(self, home, url):
        self.path, self.url, self.opened = home / "store.db", url, []

    def open(self, **settings):
        """Another store on it, as another process would have."""
        self.opened.append(Store(Settings(**settings)))
        return self.opened[-1]

    def sql(self, query):
        if self.url:
            return sql(self.url, query)
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(query).fetchall()

    def spawn(self, body):
        """A process that runs these lines with a `store`."""
        code = _CHILD.format("\n".join(f"    {line}" for line in body.strip().splitlines()))
        return subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    @staticmethod
    async def create(store, run_id="run1", status="running", title="A title", **details):
        sha256 = Blobs().add(b"bundle")
        record = RunRecord(run_id, "flow", "1.0.0", sha256, title, status, time.time(), time.time(), **details)
        return await store.create_run(record, b"bundle")


@pytest.fixture(scope="session")
def postgres():
    with Postgres("fsync=off").start() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, home, monkeypatch, anyio_backend):
    url = request.getfixturevalue("postgres").new_store() if request.param == "postgres" else ""
    monkeypatch.setenv("FLOWRUN_DATABASE_URL", url)
    database = Database(home, url)
    yield database
    for store in database.opened:
        await store.aclose()


@pytest.fixture
def store(database):
    return database.open()
