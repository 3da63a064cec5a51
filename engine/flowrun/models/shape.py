"""Asking for tool calls or an answer in one reply, in whichever way the model allows.

The model has         Tools are                    The answer is
tools with schemas    its own                      its reply, held to the schema
tools                 its own                      a call to one more tool, `final_answer`
no tools              a branch of the reply JSON   the other branch
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

from flowrun.models.apis.base import Form, Json, Turn
from flowrun.models.errors import ModelError
from flowrun.models.material import estimate
from flowrun.models.profile import Profile
from flowrun.models.request import Request, ToolSpec
from flowrun.models.schemas import Dialect, citations, inline, sketch, types, without_citations
from flowrun.models.text import compact

ANSWER_TOOL = "final_answer"
STEP = "next_step"
VALUE = "reply_value"  # strict modes want an object at the root, so anything else is put under this key
_MOST_EMULATED_CALLS = 6
_TOOLS_PREAMBLE = 100  # tokens that a server spends on telling the model how to call tools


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
        declared = estimate(compact(parts)) * 3 // 4 if parts else 0
        return estimate(self.hint) + declared + (_TOOLS_PREAMBLE if self.form.tools else 0)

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

    def _ask(self, schema: Json | None, ids: Sequence[str]) -> tuple[Form, str]:
        """What the API is told, and what the prompt has to say in words."""
        tools, hint = self.request.tools, ""
        if self.emulated:
            listing = "\n".join(f"- {t.name} {sketch(inline(t.parameters))}: {t.description}" for t in tools)
            hint = f"Tools:\n{listing}\nIf what you have been shown is enough, answer now. If not, call tools.\n\n"
            outline = _outline(schema)
            tools, schema = (), _step_schema(tools, schema)
        elif schema is None:
            return Form(tools), ""
        else:
            schema = schema if types(schema) == ["object"] else _object({VALUE: schema})
            outline = sketch(schema)

        dialect = Dialect(self.api.KEYWORDS, self.api.ALL_REQUIRED, ids)
        written = dialect.write(schema)
        held = "response_format" not in self.refused and (dialect.strict or self.api.LOOSE_SCHEMAS)
        if tools and not (held and self.provider.tools_with_schema):
            purpose = "Give your final answer. Call this, and no other tool with it, when you need nothing more."
            parameters = Dialect(self.api.KEYWORDS, all_required=False, ids=ids).write(schema)
            return Form((*tools, ToolSpec(ANSWER_TOOL, purpose, parameters)), must_call=True), ""
        if not held:
            plain = compact(Dialect(self.api.KEYWORDS, all_required=False, ids=()).write(schema))
            return Form(), f"{hint}Reply with nothing but JSON that fits this JSON Schema:\n{plain}"
        if self.emulated or not self.provider.shows_schema:
            hint += f"Reply with JSON in this shape:\n{outline}"
        return Form(tools, schema=written, strict=dialect.strict), hint


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _step_schema(tools: Sequence[ToolSpec], answer: Json | None) -> Json:
    call = [_object({"name": {"enum": [tool.name]}, "arguments": inline(tool.parameters)}) for tool in tools]
    calls = {"type": "array", "items": {"anyOf": call}, "minItems": 1, "maxItems": _MOST_EMULATED_CALLS}
    options = [_object({"answer": {"type": "string"} if answer is None else answer}), _object({"tool_calls": calls})]
    return _object({STEP: {"anyOf": options}})


def _outline(answer: Json | None) -> str:
    calls = '{"tool_calls": [{"name": tool, "arguments": {...}}, ...]}'
    final = f'{{"answer": {"string" if answer is None else sketch(answer)}}}'
    return f'to answer, {{"{STEP}": {final}}}\nto call tools, {{"{STEP}": {calls}}}'


def _as_words(turns: Sequence[Turn], emulated: bool) -> list[Turn]:
    """Tool turns as plain alternating messages, which every server takes whether or not tools are on offer."""
    names = {call.id: call.name for turn in turns for call in turn.tool_calls}
    plain: list[Turn] = []
    for turn in turns:
        if turn.role == "tool":
            turn = Turn("user", f"Result of {names.get(turn.call_id, 'the tool')}:\n{turn.content}")
        elif turn.tool_calls and emulated:
            calls = [{"name": call.name, "arguments": call.arguments} for call in turn.tool_calls]
            turn = Turn("assistant", compact({STEP: {"tool_calls": calls}}))
        elif turn.tool_calls:
            said = [turn.text, *(f"I called {call.name} with {compact(call.arguments)}." for call in turn.tool_calls)]
            turn = Turn("assistant", "\n".join(filter(None, said)))
        if plain and plain[-1].role == turn.role:
            plain[-1] = replace(plain[-1], text=f"{plain[-1].text}\n\n{turn.content}".lstrip())
        else:
            plain.append(replace(turn, state=None))
    return plain
