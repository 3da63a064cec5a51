"""docs/gateway.md, against the server that its first command starts. Only the port and the placeholders are changed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from support.gateway import API, Gateway, clean_environment, until
from support.manual import ROOT, blocks, commands

PAGE = "docs/gateway.md"
TEXT = (ROOT / PAGE).read_text("utf-8")
ANSWER = "€46.2 million"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    [(_serve, *arguments)] = commands(PAGE)
    with Gateway(tmp_path_factory.mktemp("served"), *arguments, cwd=ROOT) as gateway:
        yield gateway


def output_of(interpreter, example, gateway):
    command = [interpreter, "-c", example.replace("http://127.0.0.1:8080", gateway.url)]
    done = subprocess.run(command, env=gateway.env | {"TOKEN": gateway.token}, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_curl_starts_a_run_and_follows_it(gateway):
    start, follow = re.findall(r"^curl .*", blocks(PAGE, "sh")[1].replace("\\\n", ""), re.MULTILINE)
    started = output_of("sh", start, gateway)
    run_id = json.loads(started)["run_id"]
    assert started.replace(run_id, "RUN_ID").replace(json.loads(started)["bundle_version"], "…") in TEXT
    stream = output_of("sh", follow.replace("RUN_ID", run_id), gateway)
    assert ANSWER in json.loads(stream.partition("event: done\ndata: ")[2])["output"]["response"]


def test_openais_client_gets_a_report(gateway):
    assert ANSWER in output_of(sys.executable, blocks(PAGE, "python")[0], gateway)


@pytest.mark.anyio
async def test_the_mcp_settings_offer_the_bundles(home):
    settings = blocks(PAGE, "json")[0].replace("/path/to/papers", str(ROOT / "examples/harbour-ferry"))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    server = StdioServerParameters(**json.loads(settings)["mcpServers"]["flowrun"], env=clean_environment(home, path))
    async with Client(server) as client:
        result = await client.call_tool("deep-research", {"request": "What will the electric ferries cost?"})
    assert ANSWER in result.content[0].text


def test_the_tables_have_each_route_and_no_other(gateway):
    def unnamed(path):
        return re.sub(r"{\w+}", "{}", path.partition("?")[0])

    rows = re.findall(r"^\| `(GET|POST) (.*?) \|", TEXT, re.MULTILINE)
    shown = {(method.lower(), unnamed(path.strip("`…"))) for method, paths in rows for path in paths.split(", ")}
    paths = gateway.http.get("/openapi.json").json()["paths"]
    served = {(method, unnamed(path)) for path in paths if path.startswith((API, "/api/v1")) for method in paths[path]}
    for method, ending in shown:  # the tables leave out how a route begins
        assert any(verb == method and path.endswith(ending) for verb, path in served), ending
    for verb, path in served:
        assert any(verb == method and path.endswith(ending) for method, ending in shown), path


def test_the_log_line_has_the_keys_shown(gateway):
    shown = json.loads(blocks(PAGE, "json")[1])
    gateway.command(gateway.start("deep-research", request="Ferries?"), "cancel")
    [line] = until(lambda: [line for line in gateway.log.splitlines() if shown["path"] in line])
    assert list(json.loads(line)) == list(shown)
