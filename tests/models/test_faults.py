import asyncio
import logging
import threading
import time
from email.utils import formatdate
from urllib.parse import quote

import pytest

from flowrun.errors import Halt, NodeError
from flowrun.models import ModelError, ModelHalt
from models.samples import TOOL_TURNS, TOOLS, VERDICT
from support.model import deliver, events, fault
from support.server import Answer

pytestmark = pytest.mark.anyio
STREAM = {"Content-Type": "text/event-stream"}


def chunk(text):
    return {"choices": [{"index": 0, "delta": {"content": text}}]}


def refusing(parameter, message, status=400):
    def respond(call):
        if parameter in call.body:
            return fault(status, message)
        return {"verdict": "yes"} if call.schema else "Fine."

    return respond


@pytest.mark.parametrize(
    "trouble",
    [
        fault(500),
        fault(408),
        fault(429),
        Answer("<html><h1>Bad gateway</h1></html>", 502),
        Answer({"error": "a string, inside a 200"}),
        Answer(b""),
        Answer("<html>A portal</html>"),
        Answer({"choices": []}),
        Answer({"choices": [7]}),
        events(chunk("Half a sen")),
        events(chunk("Half a sen"), {"error": {"message": "Upstream died", "code": 502}}),
        events(chunk("Half a sen"), '{"choi'),
    ],
)
async def test_a_passing_fault_is_retried(rig, trouble):
    model = rig(trouble, "Whole.")
    assert (await model.ask()).text == "Whole."
    assert len(model.calls) == 2


async def test_a_lasting_fault_fails_the_node_with_its_cost_and_spares_other_calls(rig):
    model = rig(lambda call: events(chunk("Half a sen")) if "doomed" in call.text else "Fine.")
    failed, *others = await asyncio.gather(model.ask("doomed"), model.ask(), model.ask(), return_exceptions=True)
    assert isinstance(failed, NodeError)
    assert "broke off" in str(failed)
    assert failed.usage.input_tokens > 0 < failed.usage.output_tokens
    assert [reply.text for reply in others] == ["Fine.", "Fine."]
    assert len(model.calls) == 5 + 2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (fault(401), "refused the key .* check FLOWRUN_API_KEY"),
        (fault(403), "refused the key"),
        (fault(402), "add credit"),
        (fault(429, type="insufficient_quota"), "add credit"),
        (fault(429, code="project_spend_limit_exceeded"), "add credit"),
        (fault(400, "Your credit balance is too low"), "add credit"),
        (events({"error": {"message": "Pay up", "code": 402}}), "add credit"),
        (fault(404, "The model `small` does not exist"), 'no model "small"'),
        (fault(404, 'model "small" not found, try pulling it first'), 'no model "small"'),
        (fault(400, "small is not a valid model ID"), 'no model "small"'),
        (fault(404, "Not Found"), "correct FLOWRUN_BASE_URL"),
        (Answer(b"", 307, {"Location": "/elsewhere"}), "correct FLOWRUN_BASE_URL"),
        (fault(429, headers={"Retry-After": 3600}), "60 minutes"),
    ],
)
async def test_what_only_the_user_can_mend_halts_without_a_retry(rig, answer, message):
    model = rig(answer, api_key="some-key")
    with pytest.raises(ModelHalt, match=message) as raised:
        await model.ask()
    assert isinstance(raised.value, Halt)
    assert len(model.calls) == 1


async def test_a_halt_carries_the_cost_of_earlier_attempts(rig):
    with pytest.raises(ModelHalt) as raised:
        await rig({"wrong": 1}, fault(401)).ask(schema=VERDICT)
    assert raised.value.usage.output_tokens > 0


async def test_a_server_that_is_down_halts(rig):
    model = rig("")
    model.server.close()
    with pytest.raises(ModelHalt, match="cannot connect"):
        await model.ask()


@pytest.mark.parametrize(
    "answer",
    [
        fault(403, "Your input was flagged"),
        fault(400, code="content_filter"),
        Answer({"choices": [{"message": {"content": None, "refusal": "I cannot help."}, "finish_reason": "stop"}]}),
        events(chunk("It be"), {"choices": [{"delta": {}, "finish_reason": "content_filter"}]}),
    ],
)
async def test_declined_content_fails_only_the_node_and_is_not_retried(rig, answer):
    model = rig(answer)
    with pytest.raises(ModelError):
        await model.ask()
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    "limited",
    [
        lambda call: fault(429, headers={"Retry-After": "0.3"}),
        lambda call: fault(429, headers={"retry-after-ms": "300"}),
        lambda call: fault(503, headers={"Retry-After": formatdate(time.time() + 1.4, usegmt=True)}),
        lambda call: fault(429, "You exceeded your current quota", details=[{"retryDelay": "0.3s"}]),
    ],
)
async def test_retry_after_holds_back_every_branch(rig, limited):
    model = rig(limited, "Fine.", model_concurrency=1)
    assert {reply.text for reply in await asyncio.gather(model.ask("a"), model.ask("b"), model.ask("c"))} == {"Fine."}
    first, *later = model.calls
    assert len(later) == 3
    assert min(call.started for call in later) - first.started >= 0.3


async def test_silence_is_timed_out_and_retried(rig):
    model = rig(lambda call: time.sleep(1) or "Late.", "Prompt.", model_timeout=0.2)
    assert (await model.ask()).text == "Prompt."


@pytest.mark.parametrize("filler", [b"", b": keep-alive\n\n"])
async def test_a_server_that_never_answers_fails_the_node(rig, filler):
    def stall(call):
        return Answer((time.sleep(0.01) or filler for _ in range(200)), headers=STREAM)

    with pytest.raises(ModelError, match="FLOWRUN_MODEL_TIMEOUT"):
        await rig(stall, model_timeout=0.05).ask()


async def test_a_slow_stream_is_no_hang_and_reports_progress(rig):
    def drip(call):
        whole = deliver(call, "河 " * 64).body
        return Answer(time.sleep(0.6 * 7 / len(whole)) or whole[at : at + 7] for at in range(0, len(whole), 7))

    model, counts = rig(drip, model_timeout=0.4), []
    assert (await model.ask(on_progress=counts.append)).text == ("河 " * 64).strip()
    assert counts == list(range(16, 129, 16))
    assert len(model.calls) == 1


async def test_a_stream_that_is_left_open_after_its_end_is_not_waited_for(rig):
    closed = threading.Event()

    def linger(call):
        yield deliver(call, "Whole.").body
        closed.wait(20)
        closed.set()

    assert (await rig(lambda call: Answer(linger(call))).ask()).text == "Whole."
    assert not closed.is_set()
    closed.set()


async def test_a_queue_at_the_server_causes_no_time_outs(rig):
    turn = threading.Lock()

    def one_at_a_time(call):
        with turn:
            time.sleep(0.08)
        return "Fine."

    model = rig(one_at_a_time, model_timeout=0.4)
    await asyncio.gather(*(model.ask() for _ in range(12)))
    assert len(model.calls) == 12


async def test_a_server_that_turns_away_all_but_one_serves_everyone(rig):
    turn = threading.Lock()

    def one_or_none(call):
        if not turn.acquire(blocking=False):
            return fault(503, "Busy")
        time.sleep(0.05)
        turn.release()
        return "Fine."

    model = rig(one_or_none)
    assert {reply.text for reply in await asyncio.gather(*(model.ask() for _ in range(12)))} == {"Fine."}


async def test_a_lost_request_times_out_while_others_keep_flowing(rig):
    model = rig(lambda call: time.sleep(5) or "Late.", "Fine.", model_timeout=0.2)
    lost = asyncio.create_task(model.ask())
    while not model.calls:
        await asyncio.sleep(0.01)
    while not lost.done():
        await model.ask()
        await asyncio.sleep(0.02)
    assert lost.result().text == "Fine."


async def test_calls_overlap_and_a_cancelled_one_frees_its_slot(rig):
    together = threading.Barrier(40, timeout=10)
    model = rig(lambda call: f"Number {together.wait()}.")
    assert len({reply.text for reply in await asyncio.gather(*(model.ask() for _ in range(40)))}) == 40

    model = rig(lambda call: time.sleep(1) or "Late.", "Fine.", model_concurrency=1)
    abandoned = asyncio.create_task(model.ask())
    while not model.calls:
        await asyncio.sleep(0.01)
    abandoned.cancel()
    assert (await model.ask()).text == "Fine."


async def test_plain_json_in_answer_to_a_stream_request(rig):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    reply = await rig(Answer({"choices": [{"message": {"content": "Plain."}}], "usage": usage})).ask()
    assert (reply.text, reply.usage.input_tokens, reply.usage.cached_tokens) == ("Plain.", 9, 4)


@pytest.mark.parametrize(
    ("parameter", "message", "status"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0.2 with this model.", 400),
        ("top_k", "Unrecognized request argument supplied: top_k", 400),
        ("seed", 'Invalid JSON payload received. Unknown name "seed"', 400),
        ("reasoning_effort", '"small" does not support thinking', 400),
        ("reasoning_effort", "Unsupported parameter: 'reasoning_effort'", 400),
        ("stream_options", "Extra inputs are not permitted: stream_options", 422),
        ("stream", "Your organization must be verified to stream this model.", 400),
        ("max_tokens", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", 400),
        ("tool_choice", "tool_choice 'required' is not supported", 400),
        ("tools", "registry.ollama.ai/library/small:latest does not support tools", 400),
        ("tools", "No endpoints found that support tool use.", 404),
        ("tools", "tools param requires --jinja flag", 500),
        ("response_format", "This response_format type is unavailable now", 400),
    ],
)
async def test_a_refused_parameter_is_dropped_and_remembered(rig, parameter, message, status):
    model = rig(refusing(parameter, message, status))
    request = {"schema": VERDICT, "temperature": 0.2, "top_k": 5, "seed": 1, "reasoning": "low"}
    for tools in (TOOLS, (), TOOLS, ()):
        assert (await model.ask(tools=tools, **request)).data == {"verdict": "yes"}
    assert sum(parameter in call.body for call in model.calls) == 1
    assert {"temperature", "top_k", "seed", "response_format"} - set(model.calls[-1].body) <= {parameter}


@pytest.mark.parametrize("refused", [{"temperature"}, {"tools"}, {"response_format"}, {"tools", "response_format"}])
async def test_a_400_that_names_nothing(rig, refused):
    model = rig(lambda call: fault(400, "Bad request") if refused & set(call.body) else {"verdict": "yes"})
    for _ in range(2):
        before = len(model.calls)
        for tools in (TOOLS, ()):
            assert (await model.ask(schema=VERDICT, tools=tools, temperature=0)).data == {"verdict": "yes"}
    assert len(model.calls) == before + 2


async def test_one_bad_request_takes_nothing_from_the_others(rig):
    model = rig(lambda call: fault(400, "No temperature will help") if "bad" in call.text else {"verdict": "yes"})
    with pytest.raises(ModelError, match="400 No temperature will help"):
        await model.ask("bad", schema=VERDICT, temperature=0)
    assert len(model.calls) <= 6
    await model.ask(schema=VERDICT, temperature=0)
    assert {"temperature", "response_format", "stream_options"} <= set(model.calls[-1].body)


async def test_reasoning_moves_to_the_nearest_level_that_the_model_has(rig):
    def respond(call):
        effort = call.body["reasoning_effort"]
        if "tools" in call.body and effort != "none":
            return fault(400, "Function tools with reasoning_effort are not supported; set reasoning_effort to 'none'")
        return fault(400, f"'reasoning_effort' does not support '{effort}'") if effort == "low" else effort

    model = rig(respond)
    assert (await model.ask(reasoning="low", max_tokens=100)).text == "medium"
    assert model.calls[-1].body["max_tokens"] > 4000
    assert (await model.ask(reasoning="high", tools=TOOLS)).text == "none"
    assert (await model.ask(reasoning="high")).text == "high"


async def test_a_limit_on_output_is_learnt(rig):
    too_large = fault(400, "max_tokens is too large: 9000. This model supports at most 2048 completion tokens")
    model = rig(lambda call: too_large if call.body["max_tokens"] > 2048 else "Fine.")
    for _ in range(2):
        await model.ask(max_tokens=9000)
    assert [call.body["max_tokens"] for call in model.calls] == [9000, 2048, 2048]


async def test_a_model_with_no_system_role_still_gets_the_instructions(rig):
    model = rig(lambda call: fault(400, "System role not supported") if call.system else call.text)
    assert (await model.ask("Why?", system="Be brief.")).text == "Be brief.\n\nWhy?"


async def test_tool_turns_that_the_server_disowns_are_retold_in_words(rig):
    unsigned = fault(400, "Function call is missing a thought_signature in functionCall parts.")
    model = rig(lambda call: unsigned if any("tool_calls" in message for message in call.messages) else "Fine.")
    await model.ask(messages=TOOL_TURNS, tools=TOOLS)
    assert "tools" in model.calls[-1].body
    assert len(model.calls[-1].passages) == 2


@pytest.mark.parametrize("status", [200, 400, 401, 500])
async def test_an_echoed_key_reaches_no_error_or_log(rig, caplog, status):
    key = "sk-planted/0123456789+secret"
    caplog.set_level(logging.DEBUG)
    echo = f"Bad key {key} at https://example.org/?key={quote(key, safe='')}, or sk-plant****cret. " + "x" * 290 + key
    with pytest.raises((ModelError, ModelHalt)) as raised:
        await rig(fault(status, echo), api_key=key).ask()
    assert "Bad key [key]" in str(raised.value)
    assert "sk-plant" not in f"{raised.value!r} {raised.value.__context__!r} {caplog.text}"


async def test_an_echoed_key_reaches_no_reply(rig):
    model = rig(lambda call: f"You sent {call.asked.headers['Authorization']}.", api_key="sk-planted-0123456789")
    assert (await model.ask()).text == "You sent Bearer [key]."
