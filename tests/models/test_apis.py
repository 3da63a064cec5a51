"""Requests, and the replies that these tests feed in, against the types of the providers' own SDKs."""

import json
from collections.abc import Iterator
from functools import cache

import pytest
from anthropic import transform_schema
from anthropic.types import Message as WholeMessage
from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.lib._pydantic import _ensure_strict_json_schema
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import ConfigDict, TypeAdapter

from flowrun.errors import UsageError
from flowrun.models import Message, ModelError, ModelHalt
from models.samples import CITATION, CLAIMS, TEXT, TOOL_TURNS, TOOLS, VERDICT, array, obj, passage_id, passages
from support.model import calls, deliver, events, fault
from support.server import Answer

pytestmark = pytest.mark.anyio
RICH = obj(
    ["claims"],
    claims=array(obj(text={"type": "string", "maxLength": 99}, cites=array(CITATION, minItems=1)), maxItems=4),
    best=CITATION,
    score={"type": "number", "minimum": 0},
)
THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "signed"}
USAGE = {"input_tokens": 100, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 400, "output_tokens": 1}


@cache
def adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def conforms(body, kind):
    """Validation drops keys that the type lacks, so the body has to come through it unchanged."""

    def drained(value):
        if isinstance(value, dict):
            return {key: drained(each) for key, each in value.items()}
        return [drained(each) for each in value] if isinstance(value, list | Iterator) else value

    assert drained(adapter(kind).validate_python([body])) == [body]


def text(words):
    return {"type": "text", "text": words}


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}


def whole(*blocks, stop="end_turn"):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    return {**head, "content": list(blocks), "stop_reason": stop, "usage": USAGE}


def streamed(*blocks, stop="end_turn"):
    stream = [{"type": "message_start", "message": whole(stop=None)}]
    for index, block in enumerate(blocks):
        fields = [name for name in ("text", "thinking", "signature") if name in block]
        empty = block | dict.fromkeys(fields, "") | ({"input": {}} if "input" in block else {})
        stream.append({"type": "content_block_start", "index": index, "content_block": empty})
        parts = [(f"{name}_delta", name, block[name]) for name in fields]
        parts += [("input_json_delta", "partial_json", json.dumps(block["input"]))] if "input" in block else []
        for kind, name, value in parts:
            for piece in (value[:4], value[4:]):
                stream.append({"type": "content_block_delta", "index": index, "delta": {"type": kind, name: piece}})
        stream.append({"type": "content_block_stop", "index": index})
    stream += [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}]
    adapter(RawMessageStreamEvent).validate_python(stream)
    return events({"type": "ping"}, *stream, {"type": "message_stop"})


@pytest.fixture
def claude(rig):
    def start(*replies, entry=None):
        queue, bodies = list(replies), []

        def handler(asked):
            assert (asked.headers["x-api-key"], asked.headers["anthropic-version"]) == ("k", "2023-06-01")
            if asked.path != "/v1/messages":
                return entry or fault(404)
            bodies.append(asked.json)
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            return reply(asked.json) if callable(reply) else reply

        return rig(handler=handler, provider="anthropic", model="claude-sonnet-4-5", api_key="k"), bodies

    return start


async def test_openai_requests(rig):
    model = rig(lambda call: {"claims": []} if call.schema else "Hi.", provider="openai", api_key="k")
    for schema, tools in ((None, ()), (RICH, ()), (RICH, TOOLS), (None, TOOLS)):
        sampling = {"temperature": 0.5, "top_k": 4, "seed": 1, "reasoning": "low"}
        await model.ask("Q", passages(2), messages=TOOL_TURNS, system="S", schema=schema, tools=tools, **sampling)
        conforms(model.calls[-1].body, CompletionCreateParamsStreaming)
    sent, copy = model.calls[1].schema, model.calls[1].asked.json["response_format"]["json_schema"]["schema"]
    assert _ensure_strict_json_schema(copy, path=(), root=copy) == sent
    assert "max_completion_tokens" in model.calls[1].body
    assert model.calls[1].text.endswith("</passages>")  # OpenAI shows the schema itself


@pytest.mark.parametrize("reply", ["Hello there, how are you?", calls(("fetch_url", {"url": "u"}))])
async def test_the_scripted_model_speaks_as_openai_does(rig, reply):
    model = rig(reply)
    await model.ask(tools=TOOLS)
    [call] = model.calls
    conforms(call.body, CompletionCreateParamsStreaming)
    *chunks, last = [line.removeprefix("data: ") for line in deliver(call, reply).body.decode().split("\n\n") if line]
    assert last == "[DONE]"
    assert [ChatCompletionChunk.model_validate_json(chunk) for chunk in chunks][-1].usage.total_tokens
    del call.body["stream"]
    assert ChatCompletion.model_validate(deliver(call, reply).body).choices


async def test_anthropic_agent_with_thinking_and_caching(claude):
    answer = {"claims": [{"text": "T", "cites": [passage_id(9)]}]}
    asking = streamed(THINKING, text("Looking."), tool_use("fetch_url", url="u"), stop="tool_use")
    model, bodies = claude(asking, streamed(text(json.dumps(answer))))
    request = {"system": "S", "schema": RICH, "reasoning": "high", "temperature": 0.2, "seed": 1}

    first = await model.ask("Q", passages(2), tools=TOOLS, **request)
    assert (first.text, first.tool_calls[0].arguments) == ("Looking.", {"url": "u"})
    assert (first.usage.input_tokens, first.usage.cached_tokens, first.usage.output_tokens) == (2500, 2000, 50)
    assert first.usage.cost == pytest.approx((100 * 3 + 2000 * 0.3 + 400 * 3.75 + 50 * 15) / 1e6)
    turns = (
        Message("assistant", first.text, tool_calls=first.tool_calls, provider_state=first.provider_state),
        Message("tool", material=(passages(1, first=9),), call_id="toolu_fetch_url"),
    )
    for tools in (TOOLS, ()):
        assert (await model.ask("Q", passages(2), messages=turns, tools=tools, **request)).data == answer

    for body in bodies:
        conforms(body, MessageCreateParamsStreaming)
        assert (body["thinking"], body["output_config"]["effort"]) == ({"type": "adaptive"}, "high")
        assert "cache_control" in body["system"][0]
        assert ("cache_control" in body["messages"][0]["content"][0]) == ("tools" in body)
        assert json.dumps(body).count("cache_control") <= 4
    assert bodies[1]["messages"][1]["content"] == [THINKING, text("Looking."), tool_use("fetch_url", url="u")]
    assert "cache_control" in bodies[1]["messages"][2]["content"][-1]
    assert {block["type"] for message in bodies[2]["messages"] for block in message["content"]} == {"text"}
    sent = bodies[0]["output_config"]["format"]["schema"]
    assert transform_schema(sent)["properties"] == sent["properties"]


async def test_anthropic_is_not_paid_to_cache_evidence_behind_a_schema(claude):
    model, bodies = claude(streamed(text('{"claims": []}')))
    for schema in (CLAIMS, None):
        await model.ask("Q", passages(2), schema=schema)
    assert ["cache_control" in json.dumps(body["messages"]) for body in bodies] == [False, True]


async def test_anthropic_thinking_falls_back_to_a_budget_and_then_to_none(claude):
    def only(*forms):
        def respond(body):
            form = body.get("thinking", {}).get("type")
            return streamed(text("Hi.")) if form in forms else fault(400, f"{form} thinking is not supported")

        return respond

    model, bodies = claude(only("enabled"))
    for _ in range(2):
        await model.ask(reasoning="low", temperature=0.2, max_tokens=500)
    assert len(bodies) == 3
    assert 1024 <= bodies[-1]["thinking"]["budget_tokens"] == bodies[-1]["max_tokens"] - 500
    conforms(bodies[-1], MessageCreateParamsStreaming)

    model, bodies = claude(only(None))
    for reasoning in ("low", "none"):
        await model.ask(reasoning=reasoning, temperature=1.5)
        assert bodies[-1]["temperature"] == 1


async def test_anthropic_capabilities_spare_the_refusals(claude):
    no = {"supported": False}
    capabilities = {"structured_outputs": no, "thinking": {"types": {"adaptive": no}}}
    entry = {"id": "claude", "max_input_tokens": 200_000, "max_tokens": 8192, "capabilities": capabilities}
    model, bodies = claude(streamed(tool_use("final_answer", claims=[]), stop="tool_use"), entry=entry)
    assert (await model.ask(schema=CLAIMS, tools=TOOLS, reasoning="high")).data == {"claims": []}
    [body] = bodies
    assert (body["max_tokens"], body["thinking"]["type"], "output_config" in body) == (8192, "enabled", False)


async def test_anthropic_is_told_in_words_of_a_schema_that_it_cannot_enforce(claude):
    model, bodies = claude(streamed(text('{"a": "b"}')))
    assert (await model.ask(schema={"type": "object", "additionalProperties": TEXT})).data == {"a": "b"}
    assert "output_config" not in bodies[0]
    assert "additionalProperties" in bodies[0]["messages"][0]["content"][0]["text"]


@pytest.mark.parametrize(
    "trouble",
    [
        Answer({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, 529),
        events({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        streamed(text('{"verdict": "no"}'), stop="schema_enforcement_failed"),
        streamed(text('{"verd'), stop="max_tokens"),
        streamed(),
    ],
)
async def test_anthropic_faults_are_retried(claude, trouble):
    plain = whole(text('{"verdict": "yes"}'))
    WholeMessage.model_validate(plain)
    model, bodies = claude(trouble, plain)
    assert (await model.ask(schema=VERDICT)).data == {"verdict": "yes"}
    assert [message["role"] for message in bodies[1]["messages"]] == ["user"]


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (streamed(stop="refusal"), ModelError, "declined"),
        (fault(429, code="enforced_spend_limit_reached"), ModelHalt, "credit"),
        (fault(404, "model: claude-x", type="not_found_error"), ModelHalt, "has no model"),
    ],
)
async def test_anthropic_faults_that_are_final(claude, answer, error, message):
    model, bodies = claude(answer)
    with pytest.raises(error, match=message):
        await model.ask()
    assert len(bodies) == 1


async def test_anthropic_check_suggests_a_model(claude):
    model, _ = claude(entry={"data": [{"id": "claude-sonnet-4-6"}]})
    with pytest.raises(UsageError, match='did you mean "claude-sonnet-4-6"'):
        await model.check()
