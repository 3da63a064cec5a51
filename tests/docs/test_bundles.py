"""docs/bundles.md."""

import re

import pytest

from flowrun import Engine
from support.manual import ROOT, check_console, write_files

PAGE = "docs/bundles.md"


@pytest.mark.anyio
async def test_the_examples_and_every_way_to_name_their_flow(tmp_path, monkeypatch):
    write_files(PAGE, tmp_path)
    check_console(PAGE, tmp_path)
    monkeypatch.chdir(tmp_path)
    table = (ROOT / PAGE).read_text("utf-8").partition("| `FLOW` | Means |")[2].partition("\n\n")[0]
    names = re.findall(r"^\| `(.+?)`", table, re.MULTILINE)
    async with Engine() as engine:
        sha256 = (await engine.load("hello")).bundle.sha256
        loaded = [await engine.load(re.sub(r"[0-9a-f]{12}", sha256[:12], name)) for name in names]
    assert [each.bundle.sha256 for each in loaded] == [sha256] * 5
