"""Runs every case in cases/*.toml. A new case needs no Python.

    ["what the case shows"]
    flow = '''…'''               the text of main.json; a fault's line 1 is the line after the quotes
    files."name" = '''…'''       other files in its folder
    inputs = '{…}'               as JSON; options = '{…}' likewise

and one of:

    outputs = '{…}'              all of the run's outputs, as JSON; with warnings = […] if there are any
    error = '…'                  the whole message that the run fails with
    refusal = '…'                the whole message that its inputs are refused with
    faults = '''…'''             all that validation reports, one fault to a line

In a message, ` … ` stands for words that are Python's or Monty's, and may change with their versions.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest

from flowrun import Engine, InvalidFlow, UsageError

EXPECTATIONS = {"outputs", "error", "refusal", "faults"}
CASES = [
    pytest.param(case, id=f"{path.stem}: {name}")
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text("utf-8")).items()
]


async def observe(case):
    """What happens, in the keys that a case has."""
    for name, text in {"main.json": case["flow"], **case.get("files", {})}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
    inputs, options = (json.loads(case.get(key, "{}")) for key in ("inputs", "options"))
    async with Engine() as engine:
        try:
            result = await engine.run("main.json", inputs, **options)
        except InvalidFlow as invalid:
            return {"faults": f"{invalid}\n"}
        except UsageError as error:
            return {"refusal": str(error)}
    if result.status != "completed":
        return {"error": result.error}
    return {"outputs": json.dumps(result.outputs, ensure_ascii=False), "warnings": "\n".join(result.warnings)}


@pytest.mark.anyio
@pytest.mark.parametrize("case", CASES)
async def test_case(case, tmp_path, monkeypatch):
    assert len(EXPECTATIONS & case.keys()) == 1
    assert case.keys() <= {"flow", "files", "inputs", "options", "warnings", *EXPECTATIONS}
    monkeypatch.chdir(tmp_path)
    expected = {key: case[key] for key in EXPECTATIONS & case.keys()}
    if "outputs" in case:
        # As text, so that 1, 1.0 and true differ.
        outputs = json.dumps(json.loads(case["outputs"]), ensure_ascii=False)
        expected = {"outputs": outputs, "warnings": "\n".join(case.get("warnings", []))}
    observed = await observe(case)
    for key, text in expected.items():
        if re.fullmatch(re.escape(text).replace(re.escape(" … "), ".+"), observed.get(key, "")):
            observed[key] = text
    assert observed == expected
