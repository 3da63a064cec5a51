import os

import pytest
from hypothesis import settings

from support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a home of its own, and sees none of the developer's settings, keys or proxies."""
    for name in list(os.environ):
        if name.startswith("FLOWRUN_") or name.upper().endswith(("_API_KEY", "_PROXY")):
            monkeypatch.delenv(name)
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FLOWRUN_HOME", str(path))
    return path


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def serve():
    """`serve(handler)` starts a loopback server for the length of the test."""
    servers = []

    def start(handler):
        servers.append(Server(handler))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
