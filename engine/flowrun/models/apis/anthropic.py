"""Anthropic's Messages API, with extended thinking and prompt caching."""

import json
import re
from collections.abc import Set
from typing import Any

from flowrun.models.apis.base import Completion, Json, Prompt, RawCall, Turn, state_of

_CACHED = {"cache_control": {"type": "ephemeral"}}
_LEAST_THINKING = 1024
_FINISH: dict[str, Any] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "declined",
    "schema_enforcement_failed": "broken",
}


class Messages:
    PATH = "/messages"
    KEYWORDS: frozenset[str] = frozenset()
    ALL_REQUIRED = False
    LOOSE_SCHEMAS = False

    def headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def body(self, prompt: Prompt, refused: Set[str]) -> Json:
        request, form = prompt.request, prompt.form
        cached = {} if "cache_control" in refused else _CACHED
        thinking = _thinking(prompt, refused)
        sampling = thinking is None or thinking["type"] == "disabled"
        output: Json = {}
        if thinking and thinking["type"] == "adaptive" and "effort" not in refused:
            output["effort"] = request.reasoning
        if form.schema:
            output["format"] = {"type": "json_schema", "schema": form.schema}
        tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in form.tools]
        optional = {
            "system": [{"type": "text", "text": request.system, **cached}] if request.system.strip() else None,
            "stream": True,
            "thinking": thinking,
            "output_config": output or None,
            "temperature": min(request.temperature, 1) if sampling and request.temperature is not None else None,
            "top_k": request.top_k if sampling else None,
            "tools": tools or None,
        }
        kept = {name: value for name, value in optional.items() if value is not None and name not in refused}
        return {"model": prompt.model, "max_tokens": prompt.max_tokens, "messages": _messages(prompt, cached), **kept}

    def blame(self, message: str, body: Json) -> str | None:
        output = body.get("output_config", {})
        if "cache_control" in message:
            return "cache_control"
        if "thinking" in body and re.search(r"thinking|budget_tokens", message):
            return f"thinking={body['thinking']['type']}"
        if "effort" in output and re.search(r"effort|output_config(?!\.format)", message):
            return "effort"
        return None

    def read(self, event: Json, into: Completion) -> None:
        match event.get("type"):
            case "message_start":
                _read_usage(event["message"].get("usage") or {}, into)
            case "content_block_start":
                _start_block(event["index"], event["content_block"], into)
            case "content_block_delta":
                _read_delta(event["index"], event["delta"], into)
            case "message_delta":
                _read_usage(event.get("usage") or {}, into)
                into.finish = _FINISH.get(event["delta"].get("stop_reason"), "stop")
            case "message":
                for index, block in enumerate(event["content"]):
                    _start_block(index, block, into)
                _read_usage(event.get("usage") or {}, into)
                into.finish = _FINISH.get(event.get("stop_reason") or "", "stop")

    def state(self, completion: Completion) -> Any:
        return {"blocks": list(completion.blocks.values())} if completion.reasoned else None


def _thinking(prompt: Prompt, refused: Set[str]) -> Json | None:
    forms: list[Json] = []
    if prompt.request.reasoning == "none":
        forms.append({"type": "disabled"})
    elif prompt.request.reasoning:
        forms.append({"type": "adaptive"})
        if prompt.reasoning_tokens >= _LEAST_THINKING:
            forms.append({"type": "enabled", "budget_tokens": prompt.reasoning_tokens})
    return next((form for form in forms if not refused & {"thinking", f"thinking={form['type']}"}), None)


def _messages(prompt: Prompt, cached: Json) -> list[Json]:
    messages: list[Json] = []
    for turn in prompt.turns:
        role = "assistant" if turn.role == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += _blocks(turn)
        elif blocks := _blocks(turn):
            messages.append({"role": role, "content": blocks})
    # Writing to the cache costs extra, so only what is likely to be read again is marked. Another schema misses
    # the cache, and schemas list the passages shown, so outside an agent's turns a call with one marks no material.
    if prompt.turns[0].material and (prompt.form.tools or not prompt.form.schema):
        messages[0]["content"][0] |= cached
    if prompt.form.tools and messages:
        messages[-1]["content"][-1] |= cached
    return messages


def _blocks(turn: Turn) -> list[Json]:
    if turn.role == "tool":
        return [{"type": "tool_result", "tool_use_id": turn.call_id, "content": turn.content or "(nothing)"}]
    calls: dict[str, Json] = {
        call.id: {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in turn.tool_calls
    }
    words = [{"type": "text", "text": text} for text in (turn.material, turn.text)]
    blocks: list[Json] = state_of(turn, "blocks") or words
    # Thinking goes back unaltered and in its place among the other blocks.
    placed = [calls.pop(block["id"], None) if block["type"] == "tool_use" else dict(block) for block in blocks]
    # The API refuses a text block that is blank.
    return [
        block for block in (*placed, *calls.values()) if block and (block["type"] != "text" or block["text"].strip())
    ]


def _start_block(index: int, block: Json, into: Completion) -> None:
    match block["type"]:
        case "text":
            into.blocks[index] = {"type": "text", "text": block["text"]}
            into.write(block["text"])
        case "tool_use":
            into.blocks[index] = {"type": "tool_use", "id": block["id"]}
            into.calls[index] = RawCall(block["id"], block["name"])
            into.write(json.dumps(block["input"]) if block.get("input") else "", into.calls[index].arguments)
        case "thinking" | "redacted_thinking":
            into.blocks[index] = block
            into.think(block.get("thinking", ""))


def _read_delta(index: int, delta: Json, into: Completion) -> None:
    match delta["type"]:
        case "text_delta":
            into.write(delta["text"])
        case "thinking_delta":
            into.think(delta["thinking"])
        case "input_json_delta" if index in into.calls:
            into.write(delta["partial_json"], into.calls[index].arguments)
    for name in delta.keys() & {"text", "thinking", "signature"}:
        into.blocks[index][name] = into.blocks[index].get(name, "") + delta[name]


def _read_usage(usage: Json, into: Completion) -> None:
    fresh = int(usage.get("input_tokens") or into.input_tokens - into.cache_read - into.cache_written)
    into.cache_read = int(usage.get("cache_read_input_tokens") or into.cache_read)
    into.cache_written = int(usage.get("cache_creation_input_tokens") or into.cache_written)
    into.input_tokens = fresh + into.cache_read + into.cache_written
    into.output_tokens = int(usage.get("output_tokens") or into.output_tokens)
