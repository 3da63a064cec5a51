import asyncio
import os
from contextlib import aclosing

import pytest
from hypothesis import settings

from flowrun.export import diagnose
from flowrun.workers import Workers
from support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", 'needs_pdf(*fonts): needs Pango, a Latin font, and any such as "Hebrew font"')


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Skip the tests that need a PDF where none can be made. CI must have everything, so there they run and fail."""
    marked = [item for item in items if item.get_closest_marker("needs_pdf")]
    if not marked or os.environ.get("CI") == "true":
        return

    async def examine():
        async with aclosing(Workers(1)) as workers:
            return {name: remedy for name, passed, remedy in await diagnose(workers) if not passed}

    lacking = asyncio.run(examine())
    for item in marked:
        for need in ("Pango", "Fonts", "Latin font", *item.get_closest_marker("needs_pdf").args):
            if need in lacking:
                item.add_marker(pytest.mark.skip(reason=f"{need}: {lacking[need]}"))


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
