"""OpenAI's Chat Completions, which nearly every other server speaks too."""

import json
import re
from collections.abc import Set
from typing import Any

from flowrun.models.apis.base import Completion, Json, Prompt, RawCall, Turn, state_of

# Each level, then the nearest ones, for models that accept only some.
_EFFORTS = {
    "none": ("none", "minimal", "low"),
    "low": ("low", "medium"),
    "medium": ("medium", "high"),
    "high": ("high", "medium"),
}
_FINISH: dict[str, Any] = {"length": "length", "max_tokens": "length", "content_filter": "declined", "error": "broken"}


class ChatCompletions:
    PATH = "/chat/completions"
    KEYWORDS = frozenset({"minItems", "maxItems", "minimum", "maximum"})
    ALL_REQUIRED = True
    LOOSE_SCHEMAS = True

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def body(self, prompt: Prompt, refused: Set[str]) -> Json:
        request, form = prompt.request, prompt.form
        messages = [_message(turn) for turn in prompt.turns]
        if request.system and "system" in refused:
            messages[0]["content"] = f"{request.system}\n\n{messages[0]['content']}"
        elif request.system:
            messages.insert(0, {"role": "system", "content": request.system})
        tools = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in form.tools
        ]
        schema = {"name": "reply", "strict": form.strict, "schema": form.schema}
        optional = {
            "max_completion_tokens" if "max_tokens" in refused else "max_tokens": prompt.max_tokens,
            "stream": True,
            "stream_options": None if "stream" in refused else {"include_usage": True},
            "temperature": request.temperature,
            "top_k": request.top_k,
            "seed": request.seed,
            "reasoning_effort": _effort(prompt, refused),
            "tools": tools or None,
            "tool_choice": "required" if form.must_call else None,
            "response_format": form.schema and {"type": "json_schema", "json_schema": schema},
        }
        kept = {name: value for name, value in optional.items() if value is not None and name not in refused}
        return {"model": prompt.model, "messages": messages, **kept}

    def blame(self, message: str, body: Json) -> str | None:
        if re.search(r"tools with reasoning", message, re.IGNORECASE) and body.get("reasoning_effort") != "none":
            return "reasoning_with_tools"
        effort = body.get("reasoning_effort")
        if effort and re.search(r"effort|think", message, re.IGNORECASE):
            if re.search(rf"""['"`]{effort}\\?['"`]|[Ii]nput should be|must be one of""", message):
                return f"reasoning_effort={effort}"
            return None if "temperature" in message else "reasoning_effort"
        about_system = r"system (role|message|prompt)|support 'system'|developer instruction|roles must alternate"
        if body["messages"][0]["role"] == "system" and re.search(about_system, message, re.IGNORECASE):
            return "system"
        return None

    def read(self, event: Json, into: Completion) -> None:
        if event.get("done"):
            into.finish = into.finish or "stop"
        if usage := event.get("usage"):
            _read_usage(usage, into)
        for choice in (event.get("choices") or ())[:1]:
            _read_delta(choice.get("delta") or choice.get("message") or {}, into)
            if (reason := choice.get("finish_reason")) or "message" in choice:
                into.finish = into.finish or _FINISH.get(reason, "stop")

    def state(self, completion: Completion) -> Any:
        signatures = [call.extra for call in completion.calls.values()]
        state = {"extra_content": signatures if any(signatures) else None}
        state["reasoning_details"] = list(completion.blocks.values())
        return {name: value for name, value in state.items() if value} or None


def _effort(prompt: Prompt, refused: Set[str]) -> str | None:
    level = "none" if prompt.form.tools and "reasoning_with_tools" in refused else prompt.request.reasoning
    return next(
        (effort for effort in _EFFORTS.get(level or "", ()) if f"reasoning_effort={effort}" not in refused), None
    )


def _message(turn: Turn) -> Json:
    message: Json = {"role": turn.role, "content": turn.content}
    if turn.role == "tool":
        message["tool_call_id"] = turn.call_id
    if turn.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for call in turn.tool_calls
        ]
        # Gemini signs its reasoning, and refuses a tool turn that comes back without the signature.
        for call, extra in zip(message["tool_calls"], state_of(turn, "extra_content") or (), strict=False):
            if extra:
                call["extra_content"] = extra
        if details := state_of(turn, "reasoning_details"):  # the same, through OpenRouter
            message["reasoning_details"] = details
    return message


def _read_delta(delta: Json, into: Completion) -> None:
    content = delta.get("content")
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    if content:
        into.write(content)
    if refusal := delta.get("refusal"):
        into.write(refusal)
        into.finish = "declined"
    if thought := delta.get("reasoning_content") or delta.get("reasoning"):
        into.think(thought)
    for detail in delta.get("reasoning_details") or ():
        block = into.blocks.setdefault((detail.get("type"), detail.get("index"), detail.get("id")), {})
        block |= {
            name: block.get(name, "") + value if name in ("text", "summary") else value
            for name, value in detail.items()
            if value is not None
        }
    for piece in delta.get("tool_calls") or ():
        _read_call(piece, into)


def _read_call(piece: Json, into: Completion) -> None:
    function, index = piece.get("function") or {}, piece.get("index")
    call = into.calls.get(index)
    # Some servers give every call the same index, or none: a name with another id, or with none, starts a new call.
    if call and call.name and function.get("name") and (not call.id or piece.get("id") != call.id):
        retired = (index, len(into.calls))  # the earlier call keeps its place, under a key that no piece has
        into.calls = {retired if key == index else key: each for key, each in into.calls.items()}
    call = into.calls.setdefault(index, RawCall())
    call.id, call.name = call.id or piece.get("id") or "", call.name or function.get("name") or ""
    call.extra = call.extra or piece.get("extra_content")
    arguments = function.get("arguments") or ""
    into.write(arguments if isinstance(arguments, str) else json.dumps(arguments), call.arguments)


def _read_usage(usage: Json, into: Completion) -> None:
    into.input_tokens = int(usage.get("prompt_tokens") or 0)
    # Gemini counts reasoning in the total alone.
    unlisted = int(usage.get("total_tokens") or 0) - into.input_tokens
    into.output_tokens = max(int(usage.get("completion_tokens") or 0), unlisted)
    into.cache_read = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
    into.reasoned |= bool((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
    if isinstance(cost := usage.get("cost"), int | float):  # OpenRouter
        into.cost = float(cost)
