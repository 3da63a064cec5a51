import json
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from flowrun.api.catalog import catalog, load_path

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "flows" / "flow.schema.json").read_text("utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)


def test_everything_that_an_editor_offers_is_described():
    Draft202012Validator.check_schema(SCHEMA)
    offered = SCHEMA["properties"]["nodes"]["items"]["properties"]["type"]["anyOf"]
    assert [choice["const"] for choice in offered if choice["description"]] == list(catalog().node_types)
    for name, kind in catalog().node_types.items():
        pins = SCHEMA["$defs"][f"node.{name}"]["properties"]
        assert [pin for pin in kind.pins if not pins[pin]["description"]] == [], name


def test_the_shipped_flows_fit_the_schema():
    contracts = list(ROOT.glob("flows/contracts/*.json"))
    assert contracts
    for contract in contracts:
        for flow in load_path(ROOT / "flows" / contract.name).program.flows.values():
            VALIDATOR.validate(json.loads((ROOT / "flows" / flow.where.file).read_text("utf-8")))


def test_every_conformance_flow_that_runs_fits_the_schema():
    files = Path(__file__).with_name("cases").glob("*.toml")
    cases = [case for path in files for case in tomllib.loads(path.read_text("utf-8")).values() if "faults" not in case]
    assert cases
    for case in cases:
        VALIDATOR.validate(json.loads(case["flow"]))


@pytest.mark.parametrize(
    ("node", "fits"),
    [
        ({"type": "while", "condition": True, "max": 3}, True),
        ({"type": "while", "condition": True, "max": "{{ n }}"}, True),
        ({"type": "while", "condition": True, "max": {"$file": "n.json"}}, True),
        ({"type": "while", "condition": True, "max": "3"}, False),
        ({"type": "while", "condition": True}, False),
        ({"type": "whle"}, False),
        ({"type": "say", "message": "x", "mesage": "x"}, False),
        ({"type": "llm_call", "prompt": {"$file": ["a.md", "b.md"]}, "notes": ["{{ a }}"], "seed": None}, True),
        ({"type": "agent", "prompt": "x", "max_turns": 1, "tools": ["write_file"]}, False),
        ({"type": "call_tool", "tool": "read_file", "with": {"file_path": "a.md"}}, True),
        ({"type": "call_tool", "tool": "read_file", "with": {"path": "a.md"}}, False),
    ],
)
def test_the_schema_knows_each_types_pins(node, fits):
    assert VALIDATOR.is_valid({"id": "main", "nodes": [{"id": "a", **node}]}) == fits
