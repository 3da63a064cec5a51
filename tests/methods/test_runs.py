"""What a contract cannot show of the methods: what runs at once, stages, exit codes, and replay."""

import threading
from itertools import pairwise
from pathlib import Path

import pytest

from flowrun import Engine, run_flow
from support.flows import flowrun
from support.model import model_calls

FLOWS = Path(__file__).parents[2] / "flows"
REQUEST = {"request": "What do sodium-ion batteries cost?"}
RESEARCHER = "You are the researcher on one path."


def meeting(*marks, count):
    """A reply to a prompt with one of the marks waits until `count` such calls are in flight."""
    barrier = threading.Barrier(count, timeout=30)

    def wait(call, reply):
        if any(mark in call.text for mark in marks):
            barrier.wait()

    return wait


def test_each_level_of_the_tree_is_scored_at_once(model):
    levels = {0: meeting("", count=3), 1: meeting("", count=6), 2: meeting("", count=9)}
    server = model(
        lambda call, reply: "The candidate:" in call.text and levels[call.text.count("Step taken:")](call, reply)
    )
    result = run_flow(FLOWS / "reason.json", REQUEST | {"strategy": "tree_of_thought"})
    assert len(model_calls(server)) == 25 and result.outputs["tokens"] == result.usage.tokens


def test_strategies_are_compared_at_once(model):
    model(meeting("at once, with no working", "Work the problem out", "step 1 of 3", count=3))
    result = run_flow(FLOWS / "compare-reasoning.json", REQUEST)
    assert sum(row["tokens"] for row in result.outputs["comparison"]) == result.usage.tokens
    assert not result.warnings


def test_paths_run_at_once(model, tmp_path):
    model(meeting(RESEARCHER, count=2))
    result = run_flow(FLOWS / "deep-think.json", REQUEST, out=tmp_path)
    assert len(result.outputs["path_reports"]) == 2


@pytest.mark.anyio
async def test_paths_run_one_by_one_on_request_and_a_replay_reports_the_same_usage(model, tmp_path):
    server = model()
    async with Engine() as engine:
        result = await engine.run(FLOWS / "deep-think.json", REQUEST | {"parallel": False}, out=tmp_path)
        researchers = [entry for entry in await engine.journal(result.run_id) if entry.kind == "model"][1:3]
        made = len(model_calls(server))
        replayed = await engine.replay(result.run_id, tmp_path / "again")
    assert {entry.node for entry in researchers} == {"deep-think-path/researcher"}
    assert all(later.at - later.seconds >= earlier.at - 0.002 for earlier, later in pairwise(researchers))
    assert len(model_calls(server)) == made == result.outputs["token_usage"]["calls"]
    assert replayed.outputs["meta"]["deep_think_metadata"] == result.outputs["meta"]["deep_think_metadata"]


@pytest.mark.anyio
async def test_deep_reason_takes_ready_questions_at_once_and_names_its_stages(model, tmp_path):
    together = meeting("Extract only", count=3)

    def change(call, reply):
        together(call, reply)
        if "Verify the work so far" in call.text:
            reply["gaps"] = ["Who supplies them?"]

    model(change)
    async with Engine() as engine:
        run = await engine.start(FLOWS / "deep-reason.json", REQUEST, out=tmp_path)
        stages = [event.message async for event in run if event.kind == "stage"]
        result = await run.result()
    assert list(dict.fromkeys(stages)) == [
        *("planning", "searching", "analysing", "reasoning", "verifying", "iterating", "reporting")
    ]
    assert flowrun("verify", tmp_path / result.outputs["manifest_path"]).returncode == 0


def test_crossover_runs_at_once_and_a_chinese_request_gets_its_headings_and_its_form(model, tmp_path):
    together = meeting("Your angle is", count=3)
    model(lambda call, reply: reply | {"form_words": "用一句话"} if "form_words" in reply else together(call, reply))
    inputs = {"request": "钠离子电池的成本是多少？用一句话回答。", "crossover": True, "max_iterations": 1}
    outputs = run_flow(FLOWS / "deep-reflect.json", inputs, out=tmp_path).outputs
    report = outputs["report_markdown"]
    assert outputs["response"] == "Sodium-ion batteries deserve a trial."
    assert "## 摘要" in report and "研究在评审认定其完成之前已经结束" in report and "失败" not in report


def test_other_languages_have_their_headings_translated(model, tmp_path):
    def change(call, reply):
        if "Translate each value" in call.text:
            return reply | {"takeaways": "Kernaussagen"}
        return reply | {"language": "de"} if "Plan the attack" in call.text else None

    model(change)
    result = run_flow(FLOWS / "deep-think.json", {"request": "Was kosten Natriumbatterien?"}, out=tmp_path)
    assert "## Kernaussagen" in result.outputs["response"]


def test_without_a_model_the_exit_code_is_2(tmp_path):
    ran = flowrun(FLOWS / "deep-think.json", "Why?", "--docs", FLOWS / "prompts/think/plan.md", cwd=tmp_path)
    assert ran.returncode == 2 and "--provider and --model" in ran.stderr
