"""docs/flows.md."""

import re

import pytest

from flowrun import Engine
from support.flows import flowrun, write_flow
from support.manual import ROOT, check_console, write_files

PAGE = "docs/flows.md"
TEXT = (ROOT / PAGE).read_text("utf-8")


def test_the_examples(tmp_path):
    write_files(PAGE, tmp_path)
    check_console(PAGE, tmp_path)


@pytest.mark.anyio
async def test_the_table_of_expressions(tmp_path):
    table = TEXT.partition("| To read | Write |")[2].partition("\n\n")[0]
    outputs = {"read": re.findall(r"`(.+?)`", table)}
    inputs = {"name": "Ada", "page": {}, "mail": {"from": "Bo"}}
    words = {"id": "words", "type": "define", "values": {"hello": "Hi"}}
    path = write_flow(tmp_path, [words], inputs={name: {} for name in inputs}, vars={"total": 3}, outputs=outputs)
    async with Engine() as engine:
        result = await engine.run(path, inputs)
    assert result.outputs == {"read": ["Ada", "Hi", {"hello": "Hi"}, 3, None, "Bo", "{{"]}


def test_the_table_of_drawings(tmp_path):
    write_files(PAGE, tmp_path)
    rows = re.findall(r"^\| `flowrun (graph .*?)`", TEXT, re.MULTILINE)
    closed, _, opened = (flowrun(*row.replace("FLOW", "census.json").split(), cwd=tmp_path).stdout for row in rows)
    assert closed.startswith("flowchart TD")
    assert ("words" in closed, "words" in opened) == (False, True)
    assert 'data-node="census/count"' in (tmp_path / "FILE.svg").read_text("utf-8")
