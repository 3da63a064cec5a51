import contextlib
import os
from dataclasses import dataclass

import pytest

from support.cluster import ChainModel, Postgres, Temporal, Worker, write_chain


@dataclass
class Cluster:
    postgres: Postgres
    temporal: Temporal
    model: ChainModel
    stack: contextlib.ExitStack

    def __post_init__(self):
        self.env = {
            "FLOWRUN_DATABASE_URL": self.postgres.new_store(),
            "FLOWRUN_TEMPORAL_ADDRESS": self.temporal.address,
        }

    def workers(self, count, **env):
        workers = [self.stack.enter_context(Worker(self.env | self.model.env | env).start(False)) for _ in range(count)]
        return [worker.ready() for worker in workers]


@pytest.fixture(autouse=True)
def no_temporal_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def servers():
    with Temporal().start(wait=False) as temporal, Postgres("fsync=off").start() as postgres:
        yield postgres, temporal.ready()


@pytest.fixture
def model():
    with contextlib.closing(ChainModel()) as model:
        yield model


@pytest.fixture
def chain(tmp_path):
    return write_chain(tmp_path)


@pytest.fixture
def cluster(servers, model, monkeypatch):
    """An empty store. An `Engine()` made afterwards is its client, and knows no model or key."""
    with contextlib.ExitStack() as stack:
        cluster = Cluster(*servers, model, stack)
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        yield cluster
