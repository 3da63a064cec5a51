import json
import re
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.api.catalog import load_path
from flowrun.flow.graph import outline, to_mermaid, to_svg
from flowrun.flow.graph.layout import Line, Spot, lay_out
from support.flows import flowrun, write_flow

RESEARCH = Path(__file__).parents[2] / "flows" / "deep-research.json"
ODD = '"]; click n1 "x" <script>&amp; `a` *b* #35; $$c$$'


def say(name, **more):
    return {"id": name, "type": "say", "message": "x", **more}


def draw(path, subflows=False):
    return outline(load_path(path).program, subflows)


def nodes_in(svg):
    """The words of each node, by its data-node."""
    marked = [each for each in ElementTree.fromstring(svg).iter() if "data-node" in each.attrib]
    return {each.get("data-node"): list(each.itertext()) for each in marked}


@pytest.fixture
def small(tmp_path):
    nodes = [
        {"id": "each", "type": "map", "items": [1], "stage": "reading"},
        {"id": "test", "type": "if", "condition": True},
        say("yes"),
        say("last"),
    ]
    edges = ["each.loop -> test", "test.true -> yes", "yes.error -> end", "each -> last", "each.error -> last"]
    return write_flow(tmp_path, nodes, edges)


@pytest.fixture
def from_editor(tmp_path):
    """It has a cycle, a node called "end", and an id that is markup in both languages."""
    kinds = {"s": "on_flow_start", ODD: "ask_user", "end": "if", "e": "on_flow_end"}
    defaults = {"ask_user": {"prompt": "?"}, "if": {"condition": True}}
    wires = [("s", "exec-out", ODD), (ODD, "exec-out", "end"), ("end", "false", ODD), ("end", "true", "e")]
    flow = {
        "id": "odd",
        "entryNode": "s",
        "nodes": [
            {"id": name, "type": kind, "data": {"nodeType": kind, "pinDefaults": defaults.get(kind, {})}}
            for name, kind in kinds.items()
        ],
        "edges": [{"source": a, "sourceHandle": way, "target": b, "targetHandle": "exec-in"} for a, way, b in wires],
    }
    (tmp_path / "odd.json").write_text(json.dumps(flow))
    return tmp_path / "odd.json"


def test_mermaid_shows_bodies_named_exits_and_stages(small):
    lines = flowrun("graph", small).stdout.splitlines()
    assert [line for line in lines if not re.match(r" *(classDef|style) ", line)] == [
        "flowchart TD",
        '  subgraph n1["each · map · all at once · stage: reading"]',
        "    direction TB",
        '    n3["test<br>if"]:::control',
        '    n4["yes<br>say"]:::plain',
        '    n3 -->|"true"| n4',
        '    n4 -.->|"error"| n5(["end"])',
        "  end",
        '  n2["last<br>say"]:::plain',
        "  n1 --> n2",
        '  n1 -.->|"error"| n2',
    ]


def test_svg_marks_every_node_and_takes_its_colours_from_variables(small, tmp_path):
    assert flowrun("graph", small, "--svg", tmp_path / "flow.svg").returncode == 0
    svg = (tmp_path / "flow.svg").read_text("utf-8")
    assert {key: [word for word in words if word.strip()] for key, words in nodes_in(svg).items()} == {
        "main/each": ["each", "map · all at once", "reading"],
        "main/test": ["test", "if"],
        "main/yes": ["yes", "say"],
        "main/last": ["last", "say"],
    }
    for element in ElementTree.fromstring(svg).iter():
        for what in ("fill", "stroke"):
            if (colour := element.get(what, "none")) != "none":
                name = re.search(rf"\b{what}-(\S+)", element.get("class"))[1]
                assert f".{what}-{name}{{{what}:var(--flow-{name},{colour})}}" in svg


def test_svg_is_not_written_over_a_flow(small):
    before = small.read_bytes()
    assert flowrun("graph", small, "--svg", small).returncode == 2
    assert small.read_bytes() == before


def test_subflows_are_opened_on_request():
    program = load_path(RESEARCH).program
    every = {f"{flow.id}/{node}" for flow in program.flows.values() for node in flow.nodes}
    assert nodes_in(to_svg(outline(program, subflows=True))).keys() == every
    assert nodes_in(to_svg(outline(program))).keys() == {key for key in every if key.startswith("deep-research/")}


def test_subflows_that_multiply_or_recur_stay_closed(tmp_path):
    for level in range(30):
        calls = [{"id": name, "type": "subflow", "flow": f"f{(level + 1) % 30}"} for name in "ab"]
        write_flow(tmp_path, calls, id=f"f{level}")
    assert to_mermaid(draw(tmp_path / "f0.json", subflows=True)).count('["') <= 5000


def test_an_editors_flow_is_drawn_and_its_text_stays_text(from_editor):
    drawing = draw(from_editor)
    svg = to_svg(drawing)
    assert nodes_in(svg)[f"odd/{ODD}"][0] == ODD[:39] + "…"
    assert nodes_in(svg).keys() == {"odd/s", f"odd/{ODD}", "odd/end", "odd/e"}
    assert "<script" not in svg
    assert 'n3 -->|"false"| n2' in to_mermaid(drawing)


def test_a_mermaid_renderer_reads_what_is_written(from_editor):
    merman = pytest.importorskip("merman")
    for drawing, words in (draw(from_editor), '"];clickn1"x"<script>'), (draw(RESEARCH, True), "no_model"):
        svg = ElementTree.fromstring(merman.Merman().render_svg(to_mermaid(drawing), None))
        assert words in "".join("".join(svg.itertext()).split())


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.booleans()), max_size=16), st.randoms())
def test_in_any_graph_nothing_overlaps_or_leaves_the_drawing(links, random):
    spots = [Spot(random.randint(20, 300), random.randint(20, 200), random.random() < 0.3) for _ in range(8)]
    lines = [Line(spots[source], spots[target], aside) for source, target, aside in links]
    width, height = lay_out(spots, lines)
    every = {*spots, *(bend for line in lines for bend in line.through)}
    for one, other in combinations(every, 2):
        assert one.row != other.row or abs(one.x - other.x) > (one.width + other.width) / 2
    assert all(0 <= spot.x - spot.width / 2 <= width - spot.width and spot.row_bottom <= height for spot in every)
    assert all(line.is_back or line.source.row_bottom < line.target.y for line in lines)
