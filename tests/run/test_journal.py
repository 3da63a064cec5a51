"""Resuming runs the flow again over the journal, and no recorded effect repeats."""

import asyncio
import random
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import flowrun
from support.flows import write_flow
from support.model import fault, model_calls, scripted


@pytest.fixture
def model(serve, monkeypatch):
    """Answers with its prompt in capitals, after a random pause."""
    chance = random.Random(1)
    server = serve(scripted(lambda call: time.sleep(chance.uniform(0, 0.01)) or call.text.upper()))
    monkeypatch.setenv("FLOWRUN_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("FLOWRUN_MODEL", "any")
    return server


def prompts(model):
    return [call.text for call in model_calls(model)]


def ask(id, prompt, **pins):
    return {"id": id, "type": "llm_call", "prompt": prompt, **pins}


def nest(shape, names, path):
    """The nodes and edges of nested loops, maps and parallels, with a call and a question at the bottom."""
    name = f"n{next(names)}"
    if not shape:
        return [ask(name, path), {"id": f"{name}q", "type": "ask_user", "prompt": f"{{{{ {name}.response }}}}"}], [
            f"{name} -> {name}q"
        ]
    if shape[0] == "parallel":
        (left, edges), (right, more) = nest(shape[1:], names, f"{path} l"), nest([], names, f"{path} r")
        return [{"id": name, "type": "parallel"}, *left, *right], [
            f"{name}.branch -> {left[0]['id']}, {right[0]['id']}",
            *edges,
            *more,
        ]
    inner, edges = nest(shape[1:], names, f"{path} {{{{ {name}.item }}}}")
    return [{"id": name, "type": shape[0], "items": ["a", "b"]}, *inner], [f"{name}.loop -> {inner[0]['id']}", *edges]


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["loop", "map", "parallel"]), max_size=3))
def test_however_a_flow_nests_each_call_is_made_once_and_its_result_stays_in_its_place(model, tmp_path, shape):
    async def answer_all(flow):
        async with flowrun.Engine() as engine:
            result, asked = await engine.run(flow), []
            while result.question:
                asked.append(result.question["prompt"])
                result = await (await engine.resume(result.run_id, "yes")).result()
            return result.status, asked

    model.asked.clear()
    status, asked = asyncio.run(answer_all(write_flow(tmp_path, *nest(shape, iter(range(99)), "go"))))

    assert status == "completed"
    assert len(set(prompts(model))) == len(prompts(model))
    assert sorted(asked) == sorted(prompt.upper() for prompt in prompts(model))


def test_a_failure_that_the_flow_outlived_is_taken_the_same_way_on_resume(model, tmp_path):
    nodes = [ask("risky", "first"), ask("instead", "second"), {"id": "wait", "type": "ask_user", "prompt": "?"}]
    flow = write_flow(tmp_path, nodes, ["risky.error -> instead -> wait"], outputs={"error": "{{ risky.error }}"})
    working, model.handler = (
        model.handler,
        scripted(lambda call: fault(400, "Not now.") if call.text == "first" else "ok"),
    )
    waiting = flowrun.run_flow(flow)
    model.handler, made = working, len(prompts(model))

    result = flowrun.resume_run(waiting.run_id, "go on")

    assert "Not now." in result.outputs["error"]
    assert (len(result.warnings), len(prompts(model))) == (1, made)


def test_a_run_keeps_its_flow_whatever_becomes_of_the_source(tmp_path):
    flow = write_flow(tmp_path, [{"id": "q", "type": "ask_user", "prompt": "?"}], outputs={"said": "{{ q.response }}"})
    waiting = flowrun.run_flow(flow)
    flow.unlink()
    assert flowrun.resume_run(waiting.run_id, "{{ 1 + 1 }}").outputs == {"said": "{{ 1 + 1 }}"}


def test_a_journal_that_does_not_match_is_a_named_error(model, tmp_path, monkeypatch):
    waiting = flowrun.run_flow(
        write_flow(tmp_path, [ask("a", "hello"), {"id": "q", "type": "ask_user", "prompt": "?"}])
    )
    monkeypatch.setattr("flowrun.run.effects.digest", lambda request: "as another flowrun might hash it")
    with pytest.raises(flowrun.RunFailed, match="another request at a:model#1"):
        flowrun.resume_run(waiting.run_id, "yes")


def test_after_an_edit_only_the_changed_calls_are_paid_for(model, tmp_path):
    def flow(style):
        nodes = [
            {"id": "day", "type": "today"},
            ask("facts", "facts of {{ day.date }}"),
            ask("write", style + " {{ facts.response }}"),
        ]
        return write_flow(tmp_path, nodes, outputs={"text": "{{ write.response }}"})

    first = flowrun.run_flow(flow("briefly"))
    second = flowrun.run_flow(flow("at length"), reuse="last")

    assert [prompt.split()[0] for prompt in prompts(model)] == ["facts", "briefly", "at"]
    assert second.outputs["text"] == first.outputs["text"].replace("BRIEFLY", "AT LENGTH")
    assert second.usage.calls == 1


def test_a_flow_cannot_choose_a_model_that_the_user_did_not_name(model, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    nodes = [ask("a", "a", provider="openai", model="dear"), ask("b", "b", model="{{ fast_model }}")]
    flow = write_flow(tmp_path, nodes, inputs={"fast_model": {"type": "string", "default": "dear"}})

    unnamed = flowrun.run_flow(flow)
    flowrun.run_flow(flow, {"fast_model": "small"})

    assert [call.body["model"] for call in model_calls(model)] == ["any", "any", "any", "small"]
    assert "which you did not name" in unnamed.warnings[0]


def test_the_host_s_allowlist_holds_against_the_flow_s(tmp_path):
    (tmp_path / "a.txt").write_text("Some words to be read by the flow.")
    flow = write_flow(
        tmp_path / "flow",
        [{"id": "read", "type": "call_tool", "tool": "read_file", "with": {"file_path": "a.txt"}}],
        outputs={"text": "{{ read.text }}"},
    )

    assert "Some words" in flowrun.run_flow(flow, docs=tmp_path / "a.txt").outputs["text"]
    with pytest.raises(flowrun.RunFailed, match="tools that this host allows"):
        flowrun.run_flow(flow, docs=tmp_path / "a.txt", settings={"tools": ["skim_files"]})
    with pytest.raises(flowrun.RunFailed, match="add --docs"):
        flowrun.run_flow(flow)


def test_a_budget_s_minutes_end_a_loop(tmp_path):
    nodes = [
        {"id": "limit", "type": "budget", "minutes": 0},
        {"id": "again", "type": "while", "condition": True, "max": 5},
        {"id": "work", "type": "say", "message": "working"},
    ]
    result = flowrun.run_flow(
        write_flow(tmp_path, nodes, ["limit.within -> again.loop -> work"], outputs={"n": "{{ again.count }}"})
    )
    assert (result.outputs, result.warnings) == ({"n": 1}, ["The work was cut short because its 0 minutes were over."])


@pytest.mark.anyio
async def test_events_stream_in_order_and_the_blocking_entry_works_inside_a_loop(model, tmp_path):
    flow = write_flow(
        tmp_path, [ask("a", "hello", stage="thinking"), {"id": "b", "type": "say", "message": "{{ a.response }}"}]
    )
    async with flowrun.Engine() as engine:
        run = await engine.start(flow)
        events = [
            (event.kind, event.message) async for event in run if event.kind in ("started", "stage", "message", "ended")
        ]
    assert events == [("started", "main@0.0.0"), ("stage", "thinking"), ("message", "HELLO"), ("ended", "")]
    assert flowrun.run_flow(flow).usage.calls == 1
