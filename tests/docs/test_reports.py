"""docs/reports.md, followed on a run of the example documents."""

import json
import re

import pytest

from support.flows import flowrun
from support.manual import ROOT, commands

PAGE = "docs/reports.md"


@pytest.mark.needs_pdf
def test_a_run_writes_the_files_listed_and_the_commands_check_them(checkout):
    request = "What will the electric ferries cost?"
    run = flowrun("deep-research", request, "--docs", "examples/harbour-ferry", "--effort", "quick", cwd=checkout)
    assert run.returncode == 0, run.stderr
    page = (ROOT / PAGE).read_text("utf-8")
    files = {path.name.partition(".")[2]: path for path in (checkout / "reports").iterdir()}
    assert set(files) == set(re.findall(r"`\.([a-z.]+)`", page))
    for claim in json.loads(files["claims.json"].read_bytes()):
        assert f"| `{claim['status']}` |" in page
        assert all(f"`{key}`" in page for quote in claim["evidence"] for key in quote)

    (verify, pattern), replay, journal, entry = commands(PAGE)
    [manifest] = checkout.glob(pattern.replace("…", "*"))
    assert "quotes found word for word" in flowrun(verify, manifest).stdout

    assert flowrun(*replay, cwd=checkout).returncode == 0
    again = checkout / replay[-1] / "reports"
    assert all((again / path.name).read_bytes() == path.read_bytes() for path in files.values())

    shown = json.loads(flowrun(*entry).stdout)
    assert re.search(rf"^ *{entry[-1]} .*{shown['kind']}", flowrun(*journal).stdout, re.MULTILINE)
