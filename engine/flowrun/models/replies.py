"""The tool calls or the answer in what a model wrote, in whichever shape it was asked for."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flowrun.flow.schemas import violations
from flowrun.models.apis.base import Completion, RawCall
from flowrun.models.mending import Mender, completed, has_content
from flowrun.models.request import Reply, ToolCall
from flowrun.models.schemas import citing_only, types
from flowrun.models.shape import ANSWER_TOOL, STEP, VALUE, Shape
from flowrun.models.text import compact, json_start, json_values, visible

UNKNOWN_IDS = "The model cited passages that it had not been shown; those citations were dropped."


class Unusable(Exception):
    """A reply that has to be asked for again. The message is for the model."""


@dataclass
class Reader:
    shape: Shape
    completion: Completion
    last_resort: bool = False  # keep the sound parts of a reply that is faulty or cut off

    def read(self) -> Reply:
        shape, completion = self.shape, self.completion
        calls, words = list(completion.calls.values()), visible(completion.text)
        wanted = [call for call in calls if call.name != ANSWER_TOOL or not shape.form.must_call]
        if wanted and (shape.request.tools or not completion.text.strip()):
            return Reply(words, tool_calls=self._calls(wanted), provider_state=shape.api.state(completion))
        if shape.structured:
            return self._structured(calls[0].text if calls and not wanted else completion.text)
        if not words:
            raise Unusable("it was empty")
        return Reply(words)

    def _structured(self, text: str) -> Reply:
        """The first JSON value in the text that will do. If none does, the largest was likely the one meant."""
        problems = []
        for value in self._values(text):
            try:
                return self._step(value) if self.shape.emulated else self._answer(value)
            except Unusable as problem:
                problems.append((len(str(value)), str(problem)))
        if problems:
            _, complaint = max(problems)
            raise Unusable(complaint)
        if not (words := visible(text)):
            raise Unusable("it was empty")
        if self.shape.schema is None and self.completion.finish == "stop" and not words.startswith("{"):
            return Reply(words)  # plain words are a fair answer where no schema was asked for
        raise Unusable("it is not valid JSON")

    def _values(self, text: str) -> Iterator[Any]:
        if self.last_resort and self.completion.cut and has_content(start := json_start(text)):
            yield start
        yield from json_values(text)

    def _step(self, value: Any) -> Reply:
        """A reply that holds tool calls or the answer, with or without the key that should wrap them."""
        step = value.get(STEP, value) if isinstance(value, dict) else None
        if not isinstance(step, dict):
            return self._answer(value)
        if isinstance(calls := step.get("tool_calls"), list) and calls:
            wanted = [
                RawCall(name=str(call.get("name") or ""), arguments=[compact(call.get("arguments") or {})])
                for call in calls
                if isinstance(call, dict)
            ]
            return Reply(tool_calls=self._calls(wanted[:-1] if self.completion.cut else wanted))
        is_bare_answer = STEP not in value and "answer" in (self.shape.schema or {}).get("properties", ())
        return self._answer(value if is_bare_answer else step.get("answer", step))

    def _answer(self, value: Any) -> Reply:
        schema, original = self.shape.schema, self.shape.request.schema
        if schema is None or original is None:
            if isinstance(value, str) and visible(value):
                return Reply(visible(value))
            raise Unusable("it holds neither tool calls nor an answer")
        if isinstance(value, dict) and VALUE in value and types(schema) != ["object"]:
            value = value[VALUE]
        mender = Mender(frozenset(self.shape.ids), self.last_resort)
        data = mender.mend(completed(value, schema) if self.completion.cut else value, schema)
        # The mender names an unknown id best, but it does not follow recursion, allOf or prefixItems.
        problems = violations(data, original if mender.unknown_ids else citing_only(original, self.shape.ids))
        problems += [f"{id[:80]!r} is not the id of a passage that you were shown" for id in mender.unknown_ids]
        if problems:
            raise Unusable("; ".join(list(dict.fromkeys(problems))[:5]))
        return Reply(json.dumps(data, ensure_ascii=False), data, warnings=(UNKNOWN_IDS,) if mender.dropped_ids else ())

    def _calls(self, wanted: Sequence[RawCall]) -> tuple[ToolCall, ...]:
        messages = self.shape.request.messages
        taken = {call.id for message in messages for call in message.tool_calls}
        calls = []
        for number, call in enumerate(wanted):
            arguments = next(json_values(call.text), None) if call.text.strip() or self.completion.cut else {}
            if isinstance(arguments, str):  # encoded twice
                arguments = next(json_values(arguments), None)
            if call.name and isinstance(arguments, dict):
                id = call.id if call.id and call.id not in taken else f"c{len(messages):04}n{number:03}"
                taken.add(id)
                given = {key: value for key, value in arguments.items() if value is not None}
                calls.append(ToolCall(id, call.name, given))
        if not calls:
            raise Unusable("a tool call needs a name, and a JSON object for its arguments")
        return tuple(calls)
