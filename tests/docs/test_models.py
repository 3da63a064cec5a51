"""docs/models.md: its commands, its prompt and its plug-in are run, and its tables are held to the product."""

import dataclasses
import re
import shlex
import tomllib

import pytest

from flowrun.models import Item, Material, Message, Models, Provider, Request
from flowrun.models.providers import PROVIDERS
from flowrun.settings import Settings
from support.flows import flowrun, write_flow
from support.manual import ROOT, blocks, commands, write_files
from support.model import model_calls, scripted
from support.research import REQUEST, environment, respond, web

PAGE = "docs/models.md"


def table(first_heading):
    """The cells of each row of the table whose first column has this heading."""
    rows = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", (ROOT / PAGE).read_text("utf-8"), re.MULTILINE)[1]
    return [[cell.strip().replace("`", "") for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


def test_research_with_a_named_model(serve, tmp_path):
    model, site = serve(scripted(respond, ["qwen3:latest"])), serve(web)
    research = [REQUEST if word == "…" else word for word in commands(PAGE)[0]]
    run = flowrun(*research, cwd=tmp_path, env=environment(model, site) | {"FLOWRUN_PROVIDER": "", "FLOWRUN_MODEL": ""})
    assert (run.returncode, run.stdout.partition("\n")[0]) == (0, "# Sodium-ion is ready"), run.stderr
    assert {call.body["model"] for call in model_calls(model)} == {"qwen3"}


def test_doctor_checks_the_model_and_spends_no_tokens(serve):
    anthropic, site = serve(lambda asked: {"id": "claude", "max_input_tokens": 200_000}), serve(web)
    [exported] = re.findall(r"^export (.*)", blocks(PAGE, "sh")[0].replace("…", "a-key"), re.MULTILINE)
    settings = environment(anthropic, site) | dict(pair.split("=") for pair in shlex.split(exported))
    assert "window 200,000 tokens, priced" in " ".join(flowrun(*commands(PAGE)[1], env=settings).stdout.split())
    assert [(asked.method, asked.headers["x-api-key"]) for asked in anthropic.asked] == [("GET", "a-key")]


@pytest.mark.anyio
async def test_material_is_shown_as_on_the_page(serve):
    server = serve(scripted(lambda call: "Fine."))
    text = "The bridge opened in 1931.\nFurther lines of a passage are indented."
    material = Material("passages", (Item(text, "src_3fa9c1d2.4", "Bridges of the Alder"),))
    models = Models(Settings(base_url=server.url, model="m"))
    await models.complete(models.choose(), Request((Message("user", "When?", (material,)),)))
    await models.aclose()
    assert model_calls(server)[0].text == f"{blocks(PAGE, 'text')[0]}\nWhen?"


def test_the_added_provider(serve, tmp_path):
    server = serve(scripted(lambda call: f"You sent {call.asked.headers['Authorization']}"))
    write_files(PAGE, tmp_path)
    [(group, points)] = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["entry-points"].items()
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nacme = {points['acme']}\n")
    ask = {"id": "ask", "type": "llm_call", "prompt": "Hello"}
    flow = write_flow(tmp_path, [ask], outputs={"response": "{{ ask.response }}"})
    settings = {"PYTHONPATH": str(tmp_path), "ACME_API_KEY": "k", "FLOWRUN_BASE_URL": server.url}
    assert flowrun(flow, "--provider", "acme", "--model", "m", env=settings).stdout == "You sent Bearer k\n"


def test_the_table_of_providers():
    assert [row[:3] for row in table("Provider")] == [
        [each.name, ", ".join(each.key_variables) or "none", each.base_url or "set FLOWRUN_BASE_URL"]
        for each in PROVIDERS
    ]
    assert [name for name, *_ in table("Field")] == [field.name for field in dataclasses.fields(Provider)]


def test_each_setting_is_read_from_its_variable_and_its_key(home, monkeypatch):
    for variable, key, *_ in table("Variable"):
        (home / "config.toml").write_text(f'{key} = "2048"')
        from_file = getattr(Settings(), key)
        (home / "config.toml").unlink()
        assert getattr(Settings(), key) != from_file
        monkeypatch.setenv(variable, "2048")
        assert getattr(Settings(), key) == from_file
