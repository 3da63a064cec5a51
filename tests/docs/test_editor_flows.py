"""docs/editor-flows.md. Small flows with the same pins stand in for the reader's own and the original's bundles."""

import json
import re
import zipfile

from editor.drawings import draw, save
from flowrun.editor.kinds import KINDS
from support.flows import flowrun
from support.manual import ROOT, commands

PAGE = "docs/editor-flows.md"


def echo(id, *pins):
    """Its response is the values of its pins."""
    starts, wires = " ".join(f">{pin}" for pin in pins), " ".join(f"{pin}<s.{pin}" for pin in pins)
    return draw(f"s on_flow_start {starts}\nall concat {wires}\ne on_flow_end response<all.result\ns -> e", id)


def pack_as_the_original(folder, flow, version):
    id = flow["id"]
    manifest = {"bundle_format_version": "1", "bundle_id": id, "bundle_version": version}
    manifest |= {"entrypoints": [{"flow_id": id}], "flows": {id: f"flows/{id}.json"}}
    with zipfile.ZipFile(folder / f"{id}@{version}.flow", "w") as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest))
        bundle.writestr(f"flows/{id}.json", json.dumps(flow))


def test_the_commands(tmp_path):
    save(tmp_path, echo("my-flow", "prompt", "temperature"))
    pack_as_the_original(tmp_path, echo("deep-research", "request"), "0.1.8")
    pack_as_the_original(tmp_path, echo("docs-qa", "prompt", "docs"), "0.1.2")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "tides.md").write_text("The tide reaches four metres.\n")
    assert [flowrun(*command, cwd=tmp_path).stdout.strip() for command in commands(PAGE)] == [
        "my-flow.json is valid: 1 flow, 2 nodes",
        "a prompt 0.2",
        "How high is the tide?",
        "How do I log in? …",
    ]


def test_the_table_lists_exactly_the_node_types():
    section = (ROOT / PAGE).read_text("utf-8").partition("## Node types")[2]
    table = section.strip().partition("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(KINDS)
