"""Whatever is typed, reading ends in a flow or in placed faults, and a run in outputs or a placed error."""

import asyncio
import copy
import json
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from flowrun import InvalidFlow, NodeError
from flowrun.api.catalog import catalog
from flowrun.flow.files import Files
from flowrun.flow.graph import outline, to_mermaid, to_svg
from flowrun.flow.load import load_program
from flowrun.flow.sandbox import Sandbox
from flowrun.flow.schemas import schema_fault, violations

SEEDS = [
    case
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml"))
    for case in tomllib.loads(path.read_text("utf-8")).values()
    if path.stem != "faults-json"
]
MARKS = "{{|}}|{|}|[|]|(|)|.|,|:|'|\"|\\|\n| |#|*|-|+|=|->|\x0c|é|\u2028|0|1e999|f'{|lambda | for | in | if | else "
NAMES = "x x.a vars a each.item len _dot _names _data json null end error done $file await yield not"
PIECES = [*MARKS.split("|"), *NAMES.split()]
KEYS = "id type flow with items loop condition cases name code table default enum properties $file $ref pattern"
TEXTS = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
WORDS = st.sampled_from([*KEYS.split(), *catalog().node_types, "main", "a -> a", "{{ x }}", "#", "#/default", "string"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.floats() | TEXTS | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def load(text, others=None):
    files = {name: content.encode() for name, content in {**(others or {}), "main.json": text}.items()}
    try:
        program = load_program(Files.in_memory(files, ""), "main.json", lambda name: f"{name}.json", catalog())
    except InvalidFlow as invalid:
        assert invalid.faults
        for fault in invalid.faults:
            lines = re.split("\r\n|\r|\n", files[fault.file].decode())
            assert 1 <= fault.column <= len(lines[fault.line - 1]) + 1
        return None
    drawing = outline(program, subflows=True)
    assert to_svg(drawing).count("data-node=") == len(re.findall(r'n\d+\["', to_mermaid(drawing)))
    return program


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@given(st.sampled_from(SEEDS), st.data())
def test_flows_with_values_changed(case, data):
    flow = json.loads(case["flow"])
    for _ in range(data.draw(st.integers(1, 3))):
        found = list(places(flow))
        (holder, key), (other, other_key) = (found[data.draw(st.integers(0, len(found) - 1))] for _ in range(2))
        holder[key] = data.draw(VALUES | st.just(copy.deepcopy(other[other_key])))
    load(json.dumps(flow), case.get("files"))


@given(st.sampled_from(SEEDS), st.data())
def test_files_with_text_changed(case, data):
    files = {"main.json": case["flow"], **case.get("files", {})}
    name = data.draw(st.sampled_from(sorted(files)))
    start = data.draw(st.integers(0, len(files[name])))
    files[name] = files[name][:start] + data.draw(TEXTS) + files[name][start + data.draw(st.integers(0, 8)) :]
    load(files.pop("main.json"), files)


class Names:
    def __init__(self):
        self.sandbox = Sandbox()

    def lookup(self, name):
        return {"a": [1, "b"]}

    def hold(self, maker, size):
        pass


@pytest.fixture(scope="module")
def names():
    yield (names := Names())
    asyncio.run(names.sandbox.aclose())


@given(text=TEXTS)
def test_expressions(names, text):
    if program := load(
        json.dumps({"id": "main", "inputs": {"x": {}}, "nodes": [], "outputs": {"a": f"{{{{{text}}}}}"}})
    ):
        try:
            json.dumps(asyncio.run(program.root.result.evaluate(names)), allow_nan=False)
        except NodeError as error:
            assert str(error).startswith('under "a": ')


SMALL = st.sampled_from([None, True, 0, 1, 1.0, 1.5, "", "a", "abc", [], [1, 1], [1, True], {}])
KEYWORDS = {
    "type": st.sampled_from(["string", "integer", "number", "boolean", "array", "null", ["string", "null"]]),
    "enum": st.lists(SMALL, min_size=1, max_size=3),
    "maxLength": st.integers(0, 3),
    "uniqueItems": st.booleans(),
}


@given(st.fixed_dictionaries({}, optional=KEYWORDS), SMALL)
def test_the_quick_checks_agree_with_jsonschema(schema, value):
    assert (not violations(value, schema)) == Draft202012Validator(schema).is_valid(value)


@given(st.dictionaries(WORDS, VALUES, max_size=4), VALUES)
def test_a_schema_that_passes_can_be_applied(schema, value):
    problems = violations(value, schema)
    assert schema_fault(schema) or "$ref" in str(schema) or not any("cannot be applied" in each for each in problems)
