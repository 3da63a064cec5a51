"""docs/search.md: its examples, with one loopback server in place of the search services and the sites."""

import re
import shlex

import pytest
from click.testing import CliRunner
from ddgs.engines import ENGINES
from ddgs.engines.duckduckgo import Duckduckgo

from flowrun.cli import flowrun
from flowrun.tools.web.backends import BACKENDS, Arxiv
from support.manual import ROOT, blocks, commands
from support.server import Answer

PAGE = "docs/search.md"
FACTS = {
    "/news": ("2024-05-01", "Tidal barrages affect fish by delaying their migration."),
    "/old": ("2011-05-01", "Tidal barrages affect fish less than weirs do."),
    "/pdf/1": ("2023-02-03", "Turbines in tidal barrages affect young fish most."),
}


def web(asked):
    site = f"http://{asked.headers['Host']}"
    if asked.path == "/ddgs":
        hits = (
            f'<div class="result__body"><h2>Fish</h2><a href="{site}{path}">…</a></div>' for path in ("/news", "/old")
        )
        return f"<html>{''.join(hits)}</html>"
    if asked.path == "/arxiv":
        return f"<feed><entry><id>{site}/abs/1</id><title>Fish</title></entry></feed>".encode()
    if asked.path not in FACTS:
        return Answer(status=404)
    day, fact = FACTS[asked.path]
    return f"<html><head><meta name='date' content='{day}'></head><body><article><p>{fact}</p></article></body></html>"


@pytest.fixture
def server(serve, monkeypatch, tmp_path):
    server = serve(web)
    engine = type("Local", (Duckduckgo,), {"search_url": f"{server.url}/ddgs"})
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine})
    monkeypatch.setattr(Arxiv, "endpoint", f"{server.url}/arxiv")
    monkeypatch.setattr(Arxiv, "interval", 0)
    monkeypatch.chdir(tmp_path)
    return server


def run(**environment):
    """The page's command, in this process, since only here can the services be replaced."""
    [command] = commands(PAGE)
    return CliRunner().invoke(flowrun, command, env=environment)


def test_the_command_with_the_servers_address_allowed_as_the_page_shows(server):
    [export] = (block for block in blocks(PAGE, "sh") if block.startswith("export "))
    variable, _, hosts = shlex.split(export)[1].partition("=")
    result = run(**{variable: hosts.replace("127.0.0.1:8000", server.host)})
    assert result.exit_code == 0, result.output
    assert [path for path, (_, fact) in FACTS.items() if fact in result.stdout] == ["/news", "/pdf/1"]
    queries = {asked.path: asked.query for asked in server.asked}
    assert queries["/ddgs"]["q"].endswith(" -site:example.com")
    assert "submittedDate:[202001010000 TO " in queries["/arxiv"]["search_query"]


def test_without_that_the_guard_refuses_the_pages_but_not_the_backends(server):
    result = run()
    assert result.exit_code == 1 and "a private address" in result.stderr
    assert {asked.path for asked in server.asked} == {"/ddgs", "/arxiv"}


def test_the_backends_and_their_keys_are_those_that_exist():
    table = (ROOT / PAGE).read_text("utf-8").partition("## Backends")[2].partition("###")[0]
    listed = re.findall(r"^\| `(\w+)`.*? \| (?:`(\w+_KEY)`)?", table, re.MULTILINE)
    assert listed == [(backend.name, backend.key_variable) for backend in BACKENDS]
