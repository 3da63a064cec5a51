import socket

import pytest

from flowrun.settings import Settings
from flowrun.tools.web import Limits, Web, guard
from flowrun.tools.web.backends import BACKENDS


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Stands in for DNS, so that no test resolves an outside name. `NAME.test` is loopback unless a test sets it."""
    table, numeric = {}, socket.getaddrinfo

    def getaddrinfo(host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        if host in table:
            host = table[host]()
        elif host.rstrip(".").endswith(("localhost", ".test")):
            host = "127.0.0.1"
        return numeric(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return table


@pytest.fixture
def public(monkeypatch):
    """Lets the test's servers play public hosts: 127.0.0.1, in that spelling alone, counts as a public address."""
    monkeypatch.setattr(guard, "is_public", lambda address: address == "127.0.0.1")


@pytest.fixture
def unpaced(monkeypatch):
    for backend in BACKENDS:
        monkeypatch.setattr(backend, "interval", 0)


class _InProcess:
    """Spares each test the start of a child process."""

    async def run(self, function, *arguments, timeout=None):
        return function(*arguments)


@pytest.fixture
async def make_web():
    """`make_web(*servers, limits={...}, **settings)` is a `Web` that has the servers in `allow_hosts`."""
    made = []

    def make(*servers, limits=None, endpoints=None, workers=None, **settings):
        settings.setdefault("allow_hosts", [server.host for server in servers])
        limits = Limits(**{"backoff": 0.001, "host_interval": 0, **(limits or {})})
        # A backend that the test gave no server must fail, and never reach the real service.
        nowhere = {backend.name: "http://nowhere.invalid" for backend in BACKENDS if backend.endpoint}
        endpoints = {**nowhere, **(endpoints or {})}
        made.append(Web(Settings(**settings), workers or _InProcess(), limits=limits, endpoints=endpoints))
        return made[-1]

    yield make
    for web in made:
        await web.aclose()
