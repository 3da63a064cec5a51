"""The DeepResearch Bench script, run as a user would."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.flows import write_flow
from support.model import fault, model_calls

SCRIPT = Path(__file__).parents[2] / "scripts/deepresearch_bench.py"
TASKS = [{"id": 1, "language": "zh", "prompt": "电池\u2028成本"}, {"id": 2, "language": "en", "prompt": "Ferries"}]


@pytest.fixture
def bench(tmp_path):
    nodes = [{"id": step, "type": "llm_call", "prompt": step + " {{ prompt }}"} for step in ("plan", "write")]
    inputs = {"prompt": {"type": "string"}, "effort": {"type": "string", "default": ""}}
    flow = write_flow(tmp_path, nodes, inputs=inputs, outputs={"response": "{{ write.response }}"})
    lines = "\r\n\r\n".join(json.dumps(task, ensure_ascii=False) for task in TASKS)
    (tmp_path / "query.jsonl").write_bytes(lines.encode("utf-8-sig"))

    def bench(*options):
        command = [sys.executable, SCRIPT, "query.jsonl", "raw/mine.jsonl", "--flow", flow, *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120)

    return bench


def test_a_failed_task_resumes_and_no_call_is_repeated(bench, model, tmp_path):
    faults = [fault(401)]
    server = model(lambda call, reply: faults.pop() if "write Ferries" in call.text and faults else None)

    first, second = bench(), bench()

    assert (first.returncode, second.returncode) == (1, 0), first.stderr + second.stderr
    assert "1 of 2 tasks" in first.stderr and "task 1" not in second.stderr
    written = [json.loads(line) for line in (tmp_path / "raw/mine.jsonl").read_bytes().splitlines()]
    article = "Sodium-ion batteries deserve a trial."
    assert written == [{"id": task["id"], "prompt": task["prompt"], "article": article} for task in TASKS]
    assert len(model_calls(server)) == 5


def test_results_of_two_setups_are_never_mixed(bench, model):
    model()
    assert "1 of 1 tasks" in bench("--language", "en").stderr
    refused = bench("--inputs", '{"effort": "quick"}')
    assert refused.returncode == 2 and "choose another file" in refused.stderr


def test_a_bad_line_and_a_missing_model_are_named(bench, tmp_path):
    assert "needs a model" in bench().stderr
    (tmp_path / "query.jsonl").write_text('{"id": 1, "prompt": "A"}\n{"id": 1, "prompt": "B"}\n')
    refused = bench()
    assert refused.returncode == 2 and "query.jsonl:2:" in refused.stderr
