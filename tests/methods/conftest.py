import pytest

from support.methods import plain_model
from support.research import environment, web


@pytest.fixture
def model(serve, monkeypatch):
    """`model(change)` sets flowrun to a `plain_model` and a scripted web."""

    def start(*change):
        server = serve(plain_model(*change))
        for name, value in environment(server, serve(web)).items():
            monkeypatch.setenv(name, value)
        return server

    return start
