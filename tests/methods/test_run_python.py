"""run_python: what it stores, what it tells the model, and what a report can rest on it."""

import re

import pytest

from flowrun import Engine
from flowrun.tools.python import run_python
from support.flows import write_flow

pytestmark = pytest.mark.anyio

CALL = {"id": "call", "type": "call_tool", "tool": "run_python", "with": {"code": "{{ code }}"}}


@pytest.fixture
async def call(tmp_path):
    """Runs code, then audits `text`, in which @ cites the result."""
    nodes = [
        CALL,
        {
            "id": "audit",
            "type": "audit",
            "sections": [{"text": "{{ text.replace('@', '[' + ''.join(call.passages[:1]) + ']') }}"}],
        },
        {
            "id": "report",
            "type": "compose_report",
            "sections": "{{ audit.sections }}",
            "request": "",
            "labels": {"references": "References"},
            "needs_evidence": False,
        },
    ]
    inputs = {"code": {"type": "string"}, "text": {"type": "string", "default": ""}}
    outputs = {"text": "{{ call.text }}", "source": "{{ call.source_id }}", "report": "{{ report }}"}
    flow = write_flow(tmp_path, nodes, tools=["run_python"], inputs=inputs, outputs=outputs)
    async with Engine() as engine:

        async def call(code, text=""):
            result = await engine.run(flow, {"code": code, "text": text})
            assert result.status == "completed", result.error
            return result.outputs

        yield call


async def test_a_result_can_be_cited_and_its_code_is_kept(call):
    code = "print('Sum of squares:', sum(n * n for n in range(1, 101)))"
    outputs = await call(code, "The sum of squares is 338,350 @.")
    assert "Sum of squares: 338350" in outputs["text"] and outputs["text"].endswith(code)
    assert "338,350 [1]." in outputs["report"]["report_markdown"]
    assert outputs["report"]["source_ledger"][0]["source_type"] == "calculation"


async def test_the_last_expression_is_a_result_too(call):
    assert '{"square": 289}' in (await call("{'square': 17 ** 2}"))["text"]


async def test_a_figure_that_stands_only_in_the_code_supports_nothing(call):
    outputs = await call("people = 73000  # the town\nprint('Homes:', people // 2)", "The town has 73,000 people @.")
    assert "73,000" not in outputs["report"]["report_markdown"]


@pytest.mark.parametrize("code", ["print('The town has 73,000 people')", "people = 73_000\nprint(f'{people:,.1f}')"])
async def test_output_that_only_repeats_the_code_is_no_source(call, code):
    outputs = await call(code)
    assert outputs["source"] is None and "typed into the code" in outputs["text"]


async def test_the_reader_is_told_of_a_calculation_and_of_its_typed_figures(call):
    outputs = await call(
        "people = 73000\nprint(people, 'people need', people // 2, 'homes')", "It takes 36,500 homes @."
    )
    reference = outputs["report"]["report_markdown"].splitlines()[-1]
    assert "Calculation by the model's own code" in reference
    assert "Typed into the code, not computed: 73000." in reference


async def test_faults_go_back_to_the_model_and_store_nothing(call):
    faults = {
        "x = 1\nprint(x / 0)": "at line 2: ZeroDivisionError",
        "x = 1": "printed nothing",
        "print('x' * 6000)": "Print less",
        "print('x' * 100_000)": "failed",
        "s = [1]\nfor _ in range(40):\n    s = [s, s]\ns": "limit",
        "#" * 20_001: "Shorten it",
        "open('notes.txt')": "failed",
    }
    for code, told in faults.items():
        outputs = await call(code)
        assert outputs["source"] is None and told in outputs["text"], code[:40]


async def test_its_description_is_true_of_the_sandbox(call):
    description = " ".join(run_python.description.split())
    present = re.split(", | and ", re.search(r"It has (.*?) \(", description)[1])
    assert (await call(f"import {', '.join(present)}\nrandom.seed(1)\nprint(random.random())"))["source"]
    lacking = {name: f"import {name}" for name in ("numpy", "fractions", "heapq", "operator", "string")}
    lacking |= {"yield": "def f():\n    yield", "del": "x = [1]\ndel x[0]", "clock": "import time\ntime.time()"}
    for name, code in lacking.items():
        assert name in description.partition("It lacks")[2]
        assert (await call(f"{code}\nprint('ran')"))["text"].startswith("The code failed"), name
