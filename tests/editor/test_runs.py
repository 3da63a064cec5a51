"""The editor's execution model, and its pure nodes."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from editor.drawings import documents_of, save
from flowrun.editor import meter

pytestmark = pytest.mark.anyio

CASES = tomllib.loads(Path(__file__).with_name("runs.toml").read_text("utf-8"))["case"]

PURE = [
    ("literal_number +literalValue=3", "value", 3),
    ('json_schema +literalValue={"type": "object"}', "value", {"type": "object"}),
    ('tools_allowlist +literalValue=[" a ", "a", 1, "b"]', "tools", ["a", "b"]),
    ('get object={"a": [{"b": 1}]} key="a[0].b"', "value", 1),
    ('get object={"a": [null]} key="a.0" default=2', "value", 2),
    ('set object={"a": {"x": 1}, "b": 1} key="a.y" value=2', "result", {"a": {"x": 1, "y": 2}, "b": 1}),
    ('merge a={"x": 1, "y": 1} b={"y": 2}', "result", {"x": 1, "y": 2}),
    ('break_object object="{\\"a\\": [7]}" +breakConfig={"selectedPaths": ["a.0", "b"]}', "a.0", 7),
    ('break_object object="no JSON" +breakConfig={"selectedPaths": ["b"]}', "b", None),
    ("make_array b=[1] a=null c=0", "result", [[1], 0]),
    ("array_concat a=[1, [2]] b=null c=3", "result", [1, [2], 3]),
    ("concat a=true b=null c=1.0", "result", "True  1.0"),
    ('concat a="a" b="b" +concatConfig={"separator": "\\\\n"}', "result", "a\nb"),
    ('join items=[1, null, ["a"]]', "result", "1,,['a']"),
    ('join items="one" delimiter="-"', "result", "one"),
    ('split text=" a, ,b "', "result", ["a", "b"]),
    ('split text="a\\n\\nb\\nc" delimiter="\\\\n" drop_empty=false maxsplit=2', "result", ["a", "", "b\nc"]),
    ('split text="a,b" delimiter=""', "result", ["a,b"]),
    ('replace text="a.a.a" pattern="." replacement="-"', "result", "a-a-a"),
    ('replace text="aaa" pattern="a" replacement="b" mode="First"', "result", "baa"),
    ('replace text="aaa" pattern="a" mode=2', "result", "a"),
    ('replace text="aaa" pattern="" replacement="b"', "result", "aaa"),
    ('contains text=120 pattern="2"', "result", True),
    ('contains text="a" pattern=""', "result", False),
    ('trim text=" a "', "result", "a"),
    ("uppercase text=null", "result", "NONE"),
    ('lowercase text="É"', "result", "é"),
    ("length text=[1, 2]", "result", 6),
    ('string_template template="{{a}} {{ b.c[0] }}{{gone}} {{b}}" vars={"a": 1, "b": {"c": ["é"]}} a=true', "result",
     'True é {"c": ["é"]}'),
    ('string_template template="{{l|join}};{{l | join(\'-\') | upper | odd}};{{o|json}}" l=["a", 1] o={"b": 1, "a": 2}',
     "result", 'a, 1;A-1;{"a": 2, "b": 1}'),
    ('string_template template="{{ a\\nb {{\\n a \\n}} {{" a="{{ a }}"', "result", "{{ a\nb {{ a }} {{"),
    ('format template="{n:05.1f} {o[k][0]!r} {o} {{x}} {s:>{w}}" values={"n": 2, "o": {"k": ["v"]}, "s": "s", "w": 2}',
     "result", "002.0 'v' {'k': ['v']} {x}  s"),
    ('stringify_json value={"é": [1]}', "result", '{\n  "é": [\n    1\n  ]\n}'),
    ('stringify_json value="{\\"b\\": 1, \\"a\\": 2}" mode="minified" sort_keys=true', "result", '{"a":2,"b":1}'),
    ('stringify_json value=["plain", 1] mode="none"', "result", '["plain", 1]'),
    ('stringify_json value="plain text"', "result", '"plain text"'),
    ('parse_json text="```json\\n{\\"a\\": 1}\\n```"', "result", {"a": 1}),
    ('parse_json text="Here { it is: [1] and [2]"', "result", [1]),
    ("parse_json text=\"{'a': (True, None)}\"", "result", {"a": [True, None]}),
    ('parse_json text="3"', "result", {"value": 3}),
    ('parse_json text="3" wrap_scalar=false', "result", 3),
    ('code a~"range(2)" d={"k": 1} +codeBody="return [a, d.keys()]"', "result", [[0, 1], ["k"]]),
    ("compare a=1 b=1.0", "result", True),
    ('compare a=1 op="<" b="2"', "result", False),
    ('compare a=[1, 2] op=">=" b=[1]', "result", True),
    ('not value=""', "result", True),
    ('and a=1 b="x"', "result", True),
    ("or a=0 b", "result", False),
    ("coalesce a=null b=0 c=1", "result", 0),
    ('subtract a="3" b=true', "result", 2.0),
    ("modulo a=-7 b=3", "result", 2.0),
    ("divide a=1 b", "result", 1.0),
    ('array_length array="abc"', "result", 0),
    ("array_append array=1 item=null", "result", [1, None]),
    ("get_element array=[1, 2] index=-1", "result", 2),
    ("get_element array=[1, 2] index=2 default=0", "found", False),
    ('array_map items=[{"k": 1}, {}, 3] key="k"', "result", [1, None, 3]),
    ('array_filter items=[{"k": 1}, {"k": 2}, 1] key="k" value=1', "result", [{"k": 1}, 1]),
]  # fmt: skip

FAILING = [
    ('add a="three" b=1', 'its pin "a" must be a number, not "three"'),
    ("multiply a=1e300 b=1e300", "too large"),
    ('compare a=1 op="=>" b=2', "there is no comparison"),
    ('set object=null key="a"', 'its pin "object" must be an object, not null'),
    ('parse_json text=""', "holds no JSON"),
    ('parse_json text="[NaN]"', "holds no JSON"),
    ('parse_json text="\\"\\\\ud800\\""', "holds no JSON"),
    ('format template="{a.__class__}" values={"a": 1}', "reads an attribute"),
    ('format template="{nmae}" values={"name": 1}', 'did you mean "name"'),
    ('format template="{a:>9999999999}" values={"a": 1}', "over the limit"),
    ('format template="{a:.{p}f}" values={"a": 1, "p": 999999999}', "over the limit"),
    ('replace text~"\'a\' * 99999" pattern="a" replacement~"\'b\' * 99999"', "over the limit"),
    ("join items~\"[''] * 99999\" delimiter~\"'b' * 99999\"", "over the limit"),
    ("string_template template~\"'{{a}}' * 9999\" a~\"'b' * 99999\"", "over the limit"),
    ("split text~\"',' * 9000000\"", "over the limit"),
]


def one_node(node, handle="result"):
    return f"s on_flow_start\nn {node}\ne on_flow_end value<n.{handle}\ns -> e"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
async def test_case(case, engine, tmp_path):
    paths = [save(tmp_path, document) for document in documents_of(case)]
    run = await engine.start(paths[0], json.loads(case.get("inputs", "{}")))
    assert [event.message async for event in run if event.kind == "message"] == case.get("messages", [])
    result = await run.result()
    if "error" in case:
        assert result.status == "failed"
        assert re.search(case["error"], result.error), result.error
    else:  # compared as text, since the order of keys and 1.0 against 1 both show in prompts
        assert (result.error, json.dumps(result.outputs)) == ("", json.dumps(json.loads(case["output"])))


@pytest.mark.parametrize(("node", "handle", "expected"), PURE)
async def test_pure_node(node, handle, expected, engine, flow):
    result = await engine.run(flow(one_node(node, handle)))
    assert (result.error, repr(result.outputs.get("value"))) == ("", repr(expected))


@pytest.mark.parametrize(("node", "error"), FAILING)
async def test_failing_pure_node(node, error, engine, flow):
    result = await engine.run(flow(one_node(node)))
    assert f'pin "value": the {node.split()[0]} node "n": ' in result.error
    assert error in result.error


async def test_a_deep_graph_that_reads_each_node_twice_is_evaluated_once(engine, flow):
    chain = "\n".join(f"n{index + 1} and a<n{index}.result b<n{index}.result" for index in range(1500))
    result = await engine.run(flow(f"s on_flow_start\nn0 not value=0\n{chain}\ne on_flow_end v<n1500.result\ns -> e"))
    assert result.outputs == {"v": True, "success": True}


async def test_a_loop_over_a_long_list_may_use_the_whole_list_in_each_pass(engine, flow):
    path = flow("""
        s on_flow_start >rows
        each loop items<s.rows
        any compare a<s.rows op="!=" b=[]
        both make_object row<each.item rows<s.rows any<any.result
        keep set_var name="last" value<both.result
        last get_var name="last.row.n"
        e on_flow_end n<last.value
        s -> each.loop -> keep
        each.done -> e
    """)
    result = await engine.run(path, {"rows": [{"n": n} for n in range(10_000)]})
    assert (result.error, result.outputs.get("n")) == ("", 9999)


async def test_time_in_pure_nodes_is_bounded(engine, flow, monkeypatch):
    monkeypatch.setattr(meter, "MAX_CPU_SECONDS", 0.1)
    path = flow("""
        s on_flow_start >text
        f for start=0 end=10000
        loud uppercase text<s.text
        test if condition<loud.result
        s -> f.loop -> test
    """)
    assert "data nodes took over" in (await engine.run(path, {"text": "é" * 1_000_000})).error
