"""Runs the manual's examples. A block with a name after its language is a file, and a `console` block a session."""

import json
import os
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from support.flows import flowrun, write_flow

DOCS = Path(__file__).parents[2] / "docs"


def blocks_of(page):
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```$", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def lay_out(page, folder):
    """Write the page's files. Returns the environment in which its package, if it has one, is installed."""
    for _, name, text in blocks_of(page):
        if name:
            (folder / name).write_text(text, "utf-8")
    if not (folder / "pyproject.toml").exists():
        return {}
    return install(folder, tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"])


def install(folder, groups):
    (info := folder / "acme-1.0.0.dist-info").mkdir(exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0.0\n")
    sections = [f"[{group}]\n" + "".join(f"{a} = {b}\n" for a, b in points.items()) for group, points in groups.items()]
    (info / "entry_points.txt").write_text("\n".join(sections))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


@pytest.mark.parametrize("page", ["flows.md", "bundles.md", "plugins.md"])
def test_sessions(page, tmp_path):
    env = lay_out(page, tmp_path)
    sessions = "".join(text for language, _, text in blocks_of(page) if language == "console")
    steps = sessions.split("$ flowrun ")[1:]
    assert steps
    for step in steps:
        command, shown = step.split("\n", 1)
        done = flowrun(*shlex.split(command), cwd=tmp_path, env=env)
        if "--json" in command:
            assert json.loads(done.stdout or "null") == json.loads(shown), done.stderr
        else:
            assert re.search(re.escape(shown).replace("…", ".*"), done.stdout + done.stderr), done.stdout + done.stderr


def test_plugins_are_validated_and_offered_to_editors(tmp_path):
    env = lay_out("plugins.md", tmp_path)
    nodes = [{"id": "a", "type": "roll", "sides": 0}, {"id": "b", "type": "call_tool", "tool": "look_up"}]
    said = flowrun("validate", write_flow(tmp_path, nodes, outputs={"n": "{{ a.valeu }}"}), env=env).stderr
    assert all(each in said for each in ('"sides" must be at least 1', 'it needs "term"', 'did you mean "value"?'))
    flowrun("unpack", "lucky.json", "copy", cwd=tmp_path, env=env)
    schema = json.loads((tmp_path / "copy" / "flow.schema.json").read_text("utf-8"))["$defs"]
    assert schema["node.roll"]["properties"]["sides"]["description"] == "How many it has."
    assert schema["tool"]["anyOf"][-1]["const"] == "look_up"


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import not_there", "cannot be loaded (No module named 'not_there')"),
        ("async def added(step): ...", "must be a function declared with @flowrun.node_type"),
        ("@node_type('if')\nasync def added(step): ...", 'takes the name "if"'),
        ("@node_type('a')\ndef added(step): ...", "must be an `async def`"),
        ("@node_type('a')\nasync def added(step, *, id: str): ...", 'every node has the key "id"'),
    ],
)
def test_a_faulty_plugin_is_named(tmp_path, source, problem):
    (tmp_path / "acme.py").write_text(f"from flowrun import node_type\n{source}\n")
    env = install(tmp_path, {"flowrun.nodes": {"added": "acme:added"}})
    done = flowrun("validate", write_flow(tmp_path, []), env=env)
    assert done.returncode == 2
    assert done.stderr.startswith("flowrun: the plug-in acme:added ") and problem in done.stderr
