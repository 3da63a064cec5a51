"""docs/plugins.md: its package is installed as written, and faulty ones are named."""

import json
import os
import tomllib

import pytest

from support.flows import flowrun, write_flow
from support.manual import blocks, check_console, write_files

PAGE = "docs/plugins.md"


def install(folder, groups):
    """Returns the environment in which the folder's modules are an installed package with these entry points."""
    (info := folder / "acme-1.0.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0.0\n")
    sections = [f"[{group}]\n" + "".join(f"{a} = {b}\n" for a, b in points.items()) for group, points in groups.items()]
    (info / "entry_points.txt").write_text("\n".join(sections))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def install_node(folder, source):
    (folder / "acme.py").write_text(f"from typing import *\nfrom flowrun import *\n{source}\n")
    return install(folder, {"flowrun.nodes": {"added": "acme:added"}})


@pytest.fixture
def with_acme(tmp_path):
    write_files(PAGE, tmp_path)
    return install(tmp_path, tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["entry-points"])


def test_the_examples(with_acme, tmp_path):
    check_console(PAGE, tmp_path, with_acme)


def test_the_tool_that_gives_a_source(tmp_path):
    (tmp_path / "rules.py").write_text(blocks(PAGE, "python")[1])
    env = install(tmp_path, {"flowrun.tools": {"harbour_rules": "rules:harbour_rules"}})
    read = {"id": "read", "type": "call_tool", "tool": "harbour_rules"}
    done = flowrun(write_flow(tmp_path, [read], outputs={"read": "{{ read }}"}), "--json", env=env)
    outputs = json.loads(done.stdout)["read"]
    assert (outputs["text"], outputs["passages"]) == ("Ships keep to five knots.", [f"{outputs['source_id']}.1"])


def test_plugins_are_validated_and_offered_to_editors(with_acme, tmp_path):
    nodes = [{"id": "a", "type": "roll", "sides": 0}, {"id": "b", "type": "call_tool", "tool": "look_up"}]
    said = flowrun("validate", write_flow(tmp_path, nodes, outputs={"n": "{{ a.valeu }}"}), env=with_acme).stderr
    assert all(each in said for each in ('"sides" must be at least 1', 'it needs "term"', 'did you mean "value"?'))
    flowrun("unpack", "lucky.json", "copy", cwd=tmp_path, env=with_acme)
    schema = json.loads((tmp_path / "copy" / "flow.schema.json").read_text("utf-8"))["$defs"]
    assert schema["node.roll"]["properties"]["sides"]["description"] == "How many it has."
    assert schema["tool"]["anyOf"][-1]["const"] == "look_up"


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import not_there", "cannot be loaded (No module named 'not_there')"),
        ("async def added(step): ...", "must be a function declared with @flowrun.node_type"),
        ("@node_type('if')\nasync def added(step): ...", 'takes the name "if"'),
        ("@tool()\ndef added(reach): ...", "must be an `async def`"),
        ("@node_type('a')\ndef added(step): ...", "must be an `async def`"),
        ("@node_type('a')\nasync def added(step, *, id: str): ...", 'every node has the key "id"'),
    ],
)
def test_a_faulty_plugin_is_named(tmp_path, source, problem):
    done = flowrun("validate", write_flow(tmp_path, []), env=install_node(tmp_path, source))
    assert done.returncode == 2
    assert done.stderr.startswith("flowrun: the plug-in acme:added ") and problem in done.stderr


def test_leaving_by_an_undeclared_exit_fails_the_run(tmp_path):
    env = install_node(tmp_path, "@node_type('a')\nasync def added(step): return Exit('elsewhere')")
    done = flowrun(write_flow(tmp_path, [{"id": "n", "type": "a"}]), env=env)
    assert (done.returncode, 'left by "elsewhere", which is not among its exits' in done.stderr) == (1, True)


def test_pins_keep_their_names_and_are_checked_however_they_are_annotated(tmp_path):
    source = """
@node_type("memo", outputs={"said": ""})
async def added(
    step, *, note: str, for_: str, copies: Literal[1, 2] = 1, share: Annotated[int | float, Between(0, 1)] = 0,
    days: Annotated[int, Between(1, 9)] | None = None,
):
    return {"said": f"{note} for {for_}: {share}"}
"""
    env, memo = install_node(tmp_path, source), {"id": "m", "type": "memo", "note": "Tea", "for": "two", "share": [1]}
    done = flowrun(write_flow(tmp_path, [memo], outputs={"said": "{{ m.said }}"}), "--json", env=env)
    assert json.loads(done.stdout or "null") == {"said": "Tea for two: [1]"}, done.stderr
    said = flowrun("validate", write_flow(tmp_path, [memo | {"copies": 3, "days": 10}]), env=env).stderr
    assert '"copies" cannot be 3; choose from 1, 2' in said
    assert '"days" must be at most 9' in said
