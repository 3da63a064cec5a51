"""What is refused before a run, and that nothing in a document can crash the reader or the run."""

import asyncio
import copy
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from editor.drawings import documents_of, draw
from editor.test_runs import CASES, PURE, one_node
from flowrun import Engine, InvalidFlow, UsageError
from flowrun.api.catalog import load_path
from flowrun.editor.kinds import KINDS

# Each follows `s on_flow_start >name`, and has one fault.
FAULTS = [
    ("x generate_image exec\ns -> x", 'no editor node type "generate_image" (node "x"); remove the node'),
    ("x concta a=1\ne on_flow_end v<x.result\ns -> e", 'did you mean "concat"?'),
    ("e on_flow_end v<s.nmae\ns -> e", 'has no output "nmae"; did you mean "name"?'),
    ("first trim text=1\ne on_flow_end v<frist.result\ns -> e", 'no node "frist"; did you mean "first"?'),
    ("say answer_user mesage<s.name\ns -> say", 'has no input "mesage"; did you mean "message"?'),
    ('say answer_user +pinDefaults={"mesage": "hi"}\ns -> say', 'has no input "mesage"; did you mean "message"?'),
    ('c code exec >total +codeBody="return {}"\ne on_flow_end v<c.totl\ns -> c -> e', 'did you mean "total"?'),
    ('c subflow +subflowId="child"\ne on_flow_end v<c.anser\ns -> c -> e', '"child" has no output "anser"; did you'),
    ('c subflow +subflowId="gone"\ns -> c', 'no subflow "gone"'),
    ("c subflow\ns -> c", "names no flow"),
    ("t if condition=1\ne on_flow_end\ns -> t.ture -> e", '"t" has no exit "ture"; did you mean "true"?'),
    ("a on_flow_end\nb on_flow_end\ns -> a\ns -> b", 's.exec-out already leads to "a"'),
    ("e on_flow_end v<s.name v<s.name\ns -> e", 'the pin "v" of "e" already has a wire'),
    ("s on_flow_end", '"s" is already the id of an earlier node'),
    ("a not value<b.result\nb not value<a.result\ne on_flow_end v<a.result\ns -> e", "a circle of data wires"),
    ("a reroute in<b.out\nb reroute in<a.out\ne on_flow_end v<a.out\ns -> e", "leads back to itself"),
    ("a answer_user\nb answer_user\ns -> a -> b -> a", "is a loop with no way out"),
    ("l loop items=[1]\na answer_user\ns -> l.loop -> a -> l", "a body returns by itself"),
    ('c code exec +codeBody="x = 1\\nreturn (x"\ns -> c', "was never closed (line 2 of the code)"),
    ('c code exec +code="def transfrom(x): pass"\ns -> c', 'defines no function "transform"'),
    ('c code exec +codeBody="import re\\nimport socket"\ns -> c', "cannot do `import socket`"),
    ('c code exec permissions="full_access"\ns -> c', "code always runs in the sandbox"),
    ('e on_flow_end v~"1 +"\ns -> e', "this expression cannot be run"),
    ('e on_flow_end v~"valeu"\ns -> e', 'nothing is called "valeu"; did you mean "value"?'),
    ('a agent tools=["execute_command"]\ns -> a', 'no tool "execute_command"'),
    ('t tools_allowlist +literalValue=["send_email"]\na agent tools<t.tools\ns -> a', 'no tool "send_email"'),
    ('a agent +agentConfig={"tools": ["write_file"]}\ns -> a', 'no tool "write_file"'),
    ('a llm_call resp_schema={"type": "objct"}\ns -> a', "not a JSON Schema"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS)
def test_fault(text, message, flow):
    flow("s on_flow_start\ne on_flow_end answer=1\ns -> e", "child")
    with pytest.raises(InvalidFlow) as refused:
        load_path(flow(f"s on_flow_start >name\n{text}"))
    [fault] = refused.value.faults
    assert message in fault.message
    assert fault.line > 1


def test_every_fault_is_reported_at_its_own_line(flow):
    path = flow("s on_flow_start >name\nx memory_note exec\ne on_flow_end v<s.nmae\ns -> e -> x")
    with pytest.raises(InvalidFlow) as refused:
        load_path(path)
    lines = path.read_text().splitlines()
    assert [lines[fault.line - 1].strip() for fault in refused.value.faults] == [
        '"type": "memory_note",',
        '"sourceHandle": "nmae",',
    ]


def test_what_the_editor_leaves_behind_is_no_fault(flow):
    flow("s on_flow_start\ne on_flow_end answer=1\ns -> e", "child")
    path = flow("""
        s NodeType.ON_FLOW_START >name +pinDefaults={"removed": 1}
        note comment
        unused code exec +codeBody="return ("
        c code exec >total +codeBody="return {'totals': 1, 'other': 2}"
        call subflow >stale +subflowId="child"
        e on_flow_end a<c.totals b<c.other c<call.answer d<call.stale
        s -> c -> call -> e
    """)
    assert list(load_path(path).program.root.nodes) == ["s", "c", "call", "e"]


def test_the_allowlist_holds_the_tools_that_are_named_or_all_if_the_run_will_tell(flow):
    named = flow('s on_flow_start\na agent tools=["read_file"]\ns -> a')
    assert load_path(named).program.tools == ("read_file",)
    assert load_path(flow("s on_flow_start\na agent\ns -> a")).program.tools == ()
    program = load_path(flow("s on_flow_start >tools\na agent tools<s.tools\ns -> a")).program
    assert set(program.tools) == set(program.catalog.tools)


SEEDS = [documents_of(case)[0] for case in CASES if "output" in case]
SEEDS += [draw(one_node(node, handle)) for node, handle, _ in PURE]
SEEDS += [draw(f"s on_flow_start >name\n{text}") for text, _ in FAULTS]
# A mutant has no model to call, and must not sleep.
TYPES = st.sampled_from(sorted(KINDS.keys() - {"wait_until"}))
WORDS = st.sampled_from(
    ["s", "e", "n", "exec-in", "exec-out", "execution", "loop", "then:0", "result", "a", "{a}", "."]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats(allow_nan=False) | st.text(max_size=4) | WORDS | TYPES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | st.just("id"), inner, max_size=3),
    max_leaves=5,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@st.composite
def mutants(choose):
    document = copy.deepcopy(choose(st.sampled_from(SEEDS)))
    if choose(st.booleans()):
        choose(st.sampled_from(document["nodes"]))["type"] = choose(TYPES)
    for _ in range(choose(st.integers(0, 3))):
        spots = list(places(document))
        (holder, key), (other, other_key) = choose(st.sampled_from(spots)), choose(st.sampled_from(spots))
        holder[key] = choose(VALUES | st.just(copy.deepcopy(other[other_key])))
        if choose(st.integers(0, 4)) == 0:
            del holder[key]
    return document


def test_a_mutated_document_is_refused_or_runs_to_an_end(tmp_path):
    with asyncio.Runner() as runner:
        engine = Engine()

        @settings(max_examples=400)
        @given(mutants())
        def check(document):
            path = Path(tempfile.mkdtemp(dir=tmp_path), "main.json")
            path.write_text(json.dumps(document))
            try:
                result = runner.run(asyncio.wait_for(engine.run(path, out=path.parent), 60))
            except UsageError:
                return
            assert "an error in flowrun" not in result.error

        try:
            check()
        finally:
            runner.run(engine.__aexit__())
