"""Asking for tool calls or an answer in one reply, in whichever way the model allows, and reading what comes back.

The model has         Tools are                    The answer is
tools with schemas    its own                      its reply, held to the schema
tools                 its own                      a call to one more tool, `final_answer`
no tools              a branch of the reply JSON   the other branch
"""

import json
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import Any

from flowrun.flow.schemas import violations
from flowrun.models.apis.base import Completion, Form, Json, Turn
from flowrun.models.errors import ModelError
from flowrun.models.material import estimate
from flowrun.models.mending import Mender, completed, has_content
from flowrun.models.profile import Profile
from flowrun.models.request import Reply, Request, ToolCall, ToolSpec
from flowrun.models.schemas import Dialect, citations, inline, sketch, types, without_citations
from flowrun.models.text import json_start, json_values, visible

ANSWER_TOOL = "final_answer"
UNKNOWN_IDS = "The model cited passages that it had not been shown; those citations were dropped."
_STEP = "next_step"
_VALUE = "reply_value"  # strict modes want an object at the root, so anything else is put under this key
_MOST_EMULATED_CALLS = 6


class Unusable(Exception):
    """A reply that has to be asked for again. The message is for the model."""


class Shape:
    def __init__(self, request: Request, profile: Profile, refused: Set[str]) -> None:
        self.request, self.refused = request, refused
        self.provider, self.api = profile.provider, profile.link.api
        self.schema_is_free = profile.facts.ollama or profile.provider.free  # it only guides the decoding
        self.schema = None if request.schema is None else inline(request.schema)
        self.emulated = bool(request.tools) and "tools" in refused
        self.structured = self.emulated or self.schema is not None
        self.cites = bool(self.schema and citations(self.schema))
        self.ids: Sequence[str] = ()
        self.form, self.hint = self._ask(self.schema, ())

    @property
    def ids_twice(self) -> bool:
        """Whether the model reads, and the user pays for, the schema's list of ids."""
        return self.cites and (bool(self.form.tools) or (bool(self.form.schema) and not self.schema_is_free))

    @property
    def tokens(self) -> int:
        """What asking in this shape adds to the prompt, before any ids are listed."""
        parts: list[Any] = [vars(tool) for tool in self.form.tools]
        if self.form.schema and not self.schema_is_free:
            parts.append(self.form.schema)
        # JSON's punctuation merges into far fewer tokens than `estimate` allows for.
        return estimate(self.hint) + (estimate(_compact(parts)) * 3 // 4 + 100 * bool(self.form.tools) if parts else 0)

    def show(self, ids: Sequence[str]) -> None:
        """Settle which passages may be cited."""
        self.ids = ids
        if not self.schema or not self.cites:
            return
        possible = self.schema if ids else without_citations(self.schema)
        if possible is None and not self.request.tools:
            raise ModelError("the reply's schema demands a citation, but there is no passage to show the model")
        listed = len(ids) <= self.provider.max_enum and "id_enum" not in self.refused
        self.form, self.hint = self._ask(possible or self.schema, ids if listed else ())

    def arrange(self, turns: Sequence[Turn]) -> tuple[Turn, ...]:
        """The conversation as it is sent. The hint comes last, to leave the prefix that calls share unchanged."""
        if not self.form.tools or "history" in self.refused:
            turns = _as_words(turns, self.emulated)
        if self.hint and turns[-1].role == "user":
            return (*turns[:-1], replace(turns[-1], text=f"{turns[-1].text}\n\n{self.hint}".lstrip()))
        return (*turns, Turn("user", self.hint)) if self.hint else tuple(turns)

    def read(self, completion: Completion, last_resort: bool = False) -> Reply:
        """The tool calls or the answer in a reply."""
        native = [(call.id, call.name, "".join(call.arguments)) for call in completion.calls.values()]
        wanted = [call for call in native if call[1] != ANSWER_TOOL or not self.form.must_call]
        if wanted and (self.request.tools or not completion.text.strip()):
            calls = self._calls(wanted, cut=completion.finish == "length")
            return Reply(visible(completion.text), tool_calls=calls, provider_state=self.api.state(completion))
        if not self.structured:
            if text := visible(completion.text):
                return Reply(text)
            raise Unusable("it was empty")
        text = native[0][2] if native and not wanted else completion.text
        problems = []
        for value in self._values(text, last_resort and completion.finish == "length"):
            try:
                return self._step(value, last_resort, completion.finish == "length")
            except Unusable as problem:
                problems.append((len(str(value)), str(problem)))
        if not problems and self.schema is None and completion.finish == "stop" and visible(text)[:1] not in "{":
            return Reply(visible(text))  # plain words are a fair answer where no schema was asked for
        raise Unusable(max(problems)[1] if problems else "it is not valid JSON" if visible(text) else "it was empty")

    def _ask(self, schema: Json | None, ids: Sequence[str]) -> tuple[Form, str]:
        tools, hint = self.request.tools, ""
        if self.emulated:
            listing = "\n".join(f"- {t.name} {sketch(inline(t.parameters))}: {t.description}" for t in tools)
            hint = f"Tools:\n{listing}\nIf what you have been shown is enough, answer now. If not, call tools.\n\n"
            outline = _outline(schema)
            tools, schema = (), _step_schema(tools, schema)
        elif schema is None:
            return Form(tools), ""
        else:
            schema = schema if types(schema) == ["object"] else _object({_VALUE: schema})
            outline = sketch(schema)

        dialect = Dialect(self.api.KEYWORDS, self.api.ALL_REQUIRED, ids)
        written = dialect.write(schema)
        held = "response_format" not in self.refused and (dialect.strict or self.api.LOOSE_SCHEMAS)
        if tools and not (held and self.provider.tools_with_schema):
            purpose = "Give your final answer. Call this, and no other tool with it, when you need nothing more."
            answer = ToolSpec(ANSWER_TOOL, purpose, Dialect(self.api.KEYWORDS, False, ids).write(schema))
            return Form((*tools, answer), must_call=True), ""
        if not held:
            plain = _compact(Dialect(self.api.KEYWORDS, False, ()).write(schema))
            return Form(), f"{hint}Reply with nothing but JSON that fits this JSON Schema:\n{plain}"
        if self.emulated or not self.provider.shows_schema:
            hint += f"Reply with JSON in this shape:\n{outline}"
        return Form(tools, schema=written, strict=dialect.strict), hint

    def _values(self, text: str, cut: bool) -> Iterator[Any]:
        if cut and has_content(start := json_start(text)):
            yield start
        yield from json_values(text)

    def _step(self, value: Any, last_resort: bool, cut: bool) -> Reply:
        if self.emulated and isinstance(value, dict):
            step = value.get(_STEP, value)
            if isinstance(step, dict) and isinstance(calls := step.get("tool_calls"), list) and calls:
                named = [call for call in calls if isinstance(call, dict)]
                wanted = [("", str(call.get("name") or ""), _compact(call.get("arguments") or {})) for call in named]
                return Reply(tool_calls=self._calls(wanted[:-1] if cut else wanted, cut))
            if isinstance(step, dict) and (_STEP in value or "answer" not in (self.schema or {}).get("properties", ())):
                value = step.get("answer", step)
        if self.schema is None or self.request.schema is None:
            if isinstance(value, str) and visible(value):
                return Reply(visible(value))
            raise Unusable("it holds neither tool calls nor an answer")
        if isinstance(value, dict) and _VALUE in value and types(self.schema) != ["object"]:
            value = value[_VALUE]
        mender = Mender(frozenset(self.ids), last_resort)
        data = mender.mend(completed(value, self.schema) if cut else value, self.schema)
        problems = violations(data, self.request.schema)
        problems += [f"{id[:80]!r} is not the id of a passage that you were shown" for id in mender.unknown_ids]
        if problems:
            raise Unusable("; ".join(list(dict.fromkeys(problems))[:5]))
        warnings = (UNKNOWN_IDS,) if mender.dropped_ids else ()
        return Reply(json.dumps(data, ensure_ascii=False), data, warnings=warnings)

    def _calls(self, wanted: Sequence[tuple[str, str, str]], cut: bool) -> tuple[ToolCall, ...]:
        taken = {call.id for message in self.request.messages for call in message.tool_calls}
        calls = []
        for number, (id, name, text) in enumerate(wanted):
            arguments = next(json_values(text), None) if text.strip() or cut else {}
            if isinstance(arguments, str):  # encoded twice
                arguments = next(json_values(arguments), None)
            if name and isinstance(arguments, dict):
                id = id if id and id not in taken else f"c{len(self.request.messages):04}n{number:03}"
                taken.add(id)
                calls.append(ToolCall(id, name, {key: value for key, value in arguments.items() if value is not None}))
        if not calls:
            raise Unusable("a tool call needs a name, and a JSON object for its arguments")
        return tuple(calls)


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _step_schema(tools: Sequence[ToolSpec], answer: Json | None) -> Json:
    call = [_object({"name": {"enum": [tool.name]}, "arguments": inline(tool.parameters)}) for tool in tools]
    calls = {"type": "array", "items": {"anyOf": call}, "minItems": 1, "maxItems": _MOST_EMULATED_CALLS}
    options = [_object({"answer": {"type": "string"} if answer is None else answer}), _object({"tool_calls": calls})]
    return _object({_STEP: {"anyOf": options}})


def _outline(answer: Json | None) -> str:
    calls = '{"tool_calls": [{"name": tool, "arguments": {...}}, ...]}'
    final = f'{{"answer": {"string" if answer is None else sketch(answer)}}}'
    return f'to answer, {{"{_STEP}": {final}}}\nto call tools, {{"{_STEP}": {calls}}}'


def _as_words(turns: Sequence[Turn], emulated: bool) -> list[Turn]:
    """Tool turns as plain alternating messages, which every server takes whether or not tools are on offer."""
    names = {call.id: call.name for turn in turns for call in turn.tool_calls}
    plain: list[Turn] = []
    for turn in turns:
        if turn.role == "tool":
            turn = Turn("user", f"Result of {names.get(turn.call_id, 'the tool')}:\n{turn.content}")
        elif turn.tool_calls and emulated:
            calls = [{"name": call.name, "arguments": call.arguments} for call in turn.tool_calls]
            turn = Turn("assistant", _compact({_STEP: {"tool_calls": calls}}))
        elif turn.tool_calls:
            said = [turn.text, *(f"I called {call.name} with {_compact(call.arguments)}." for call in turn.tool_calls)]
            turn = Turn("assistant", "\n".join(filter(None, said)))
        if plain and plain[-1].role == turn.role:
            plain[-1] = replace(plain[-1], text=f"{plain[-1].text}\n\n{turn.content}".lstrip())
        else:
            plain.append(replace(turn, state=None))
    return plain


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
