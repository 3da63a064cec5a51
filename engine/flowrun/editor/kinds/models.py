"""The model nodes: the editor's pins and outputs, around flowrun's own call and agent."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

from flowrun.editor.drawing import Box
from flowrun.editor.kinds.declare import EFFECT, PLAIN, kind
from flowrun.editor.values import as_list, as_name, as_number, as_object, bounded, joined, text, to_json
from flowrun.editor.visit import Visit
from flowrun.errors import NodeError
from flowrun.flow.schemas import schema_fault
from flowrun.hints import suggest
from flowrun.models import Message, Reasoning, Request, ToolSpec
from flowrun.nodes import agents
from flowrun.nodes.asking import ask_model, choose_model, without_model
from flowrun.nodes.dispatch import usable_tools
from flowrun.nodes.reading import outcomes_of

SCHEMA_PINS = ("resp_schema", "response_schema")
_MAX_TOKENS_PINS = ("max_out_tokens", "max_output_tokens")
# Every request is fitted to its model's window, and an agent's tools read only --docs, so these have no work to do.
_IDLE_PINS = ("max_in_tokens", "max_input_tokens", "workspace_root")
_PINS = "provider model system prompt temperature seed thinking tools context use_context include_context memory "
_PINS += " ".join([*SCHEMA_PINS, *_MAX_TOKENS_PINS, *_IDLE_PINS])
_COMMON: dict[str, Any] = {
    "bare": ("prompt",),
    "kept": "response",
    "needs": ("model",),
    "variables": lambda box: ["context"],
}


def config_of(box: Box) -> dict[str, Any]:
    return box.config("agentConfig" if box.kind.name == "agent" else "effectConfig")


def tool_names(tools: Any) -> list[str]:
    """A tool is given by its name, or by a specification that holds it."""
    names = (
        as_object(each).get("name") or as_object(as_object(each).get("function")).get("name") or each
        for each in as_list(tools)
    )
    return list(dict.fromkeys(filter(None, map(as_name, names))))


def reply_schema(schema: Any) -> dict[str, Any] | None:
    """The schema itself, where it comes in OpenAI's wrapping."""
    wrapped = as_object(as_object(schema).get("json_schema")).get("schema")
    return as_object(wrapped or schema) or None


class _Asking:
    """What a model node's pins ask for, with its configuration for those that have no value."""

    def __init__(self, visit: Visit) -> None:
        self.visit = visit
        pins = {pin: value for pin, value in visit.pins.items() if value is not None and value != ""}
        self.given: Mapping[str, Any] = ChainMap(pins, config_of(visit.box))

    def first(self, *pins: str) -> Any:
        return next((self.given[pin] for pin in pins if self.given.get(pin) is not None), None)

    def whole(self, least: int, *pins: str) -> int | None:
        number = as_number(self.first(*pins))
        return int(number) if number is not None and number >= least else None

    async def arguments(self) -> dict[str, Any]:
        """As flowrun's own llm_call and agent take them."""
        temperature, thinking = as_number(self.first("temperature")), self.first("thinking")
        level = ("medium" if thinking else "none") if isinstance(thinking, bool) else as_name(thinking).lower()
        arguments = {
            "prompt": text(self.first("prompt", "task")),
            "system": text(self.first("system")),
            "provider": as_name(self.first("provider")),
            "model": as_name(self.first("model")),
            "schema": reply_schema(bounded(self.first(*SCHEMA_PINS))),
            "temperature": 0.7 if temperature is None else temperature,
            "seed": self.whole(0, "seed"),
            "reasoning": level if level in get_args(Reasoning) else None,
            "max_tokens": self.whole(1, *_MAX_TOKENS_PINS),
        }
        for name, value in arguments.items():
            if problem := agents.llm_call.pins[name].misfit(value):
                raise NodeError(f'its pin "{name}" {problem}')
        if arguments["schema"] and (problem := schema_fault(arguments["schema"])):
            raise NodeError(f'its pin "resp_schema" is not a JSON Schema: {problem}')
        if self.first("memory"):
            await self.visit.step.warn(f'{self.visit.step.origin}: flowrun keeps no memory, so "memory" had no effect.')
        return arguments

    def tools(self) -> list[str]:
        step, names = self.visit.step, tool_names(self.first("tools"))
        for name in names:
            if name not in step.scope.tools:
                raise NodeError(f'no tool "{name[:60]}" is allowed here; {suggest(name, sorted(step.scope.tools))}')
        return names

    def history(self) -> list[Message]:
        """The turns of the `context` pin; or with `use_context`, those of the variable of that name."""
        turns = as_object(self.visit.get("context")).get("messages")
        if not turns and self.first("use_context", "include_context") in (True, "true"):
            turns = as_object(self.visit.step.scope.variables.get("context")).get("messages")
        spoken = [each for each in map(as_object, bounded(as_list(turns))) if each.get("role") in ("user", "assistant")]
        return [Message(each["role"], text(each["content"])) for each in spoken if each.get("content")]


def _outputs(schema_name: str, response: str, data: Any, meta: dict[str, Any]) -> dict[str, Any]:
    is_structured = isinstance(data, dict | list)
    head = {"schema": schema_name, "version": 1, "output_mode": "structured" if is_structured else "unstructured"}
    response = to_json(data, separators=(",", ":")) if is_structured else response
    return {"response": response, "data": data, "success": True, "meta": head | meta}


@kind("llm_call", EFFECT, _PINS, "response data success meta tool_calls result raw", **_COMMON)
async def llm_call(visit: Visit) -> Any:
    """Unlike flowrun's own, it takes earlier turns, and offers tools whose calls it hands back unmade."""
    step, asking = visit.step, _Asking(visit)
    arguments = await asking.arguments()
    choice = await choose_model(step, arguments.pop("provider"), arguments.pop("model"))
    if choice is None:
        return without_model(step)
    tools = tuple(ToolSpec(tool.name, tool.description, tool.parameters) for tool in usable_tools(step, asking.tools()))
    messages = (*asking.history(), Message("user", arguments.pop("prompt")))
    reply = await ask_model(step, choice, Request(messages, tools=tools, **arguments))
    calls = [{"name": call.name, "arguments": call.arguments, "call_id": call.id} for call in reply.tool_calls]
    facts = asdict(choice) | {"finish_reason": reply.finish_reason, "usage": asdict(reply.usage)}
    raw = {"content": reply.text, "data": reply.data, "tool_calls": calls} | facts
    outputs = _outputs("abstractflow.llm_call.v1.meta", reply.text, reply.data, facts | {"tool_calls": len(calls)})
    return outputs | {"tool_calls": calls, "result": raw, "raw": raw}


@kind(
    "agent",
    PLAIN,
    f"{_PINS} task max_iterations",
    "response data success meta scratchpad tool_calls tool_results",
    **_COMMON,
)
async def agent(visit: Visit) -> dict[str, Any]:
    step, asking = visit.step, _Asking(visit)
    arguments, earlier = await asking.arguments(), len(outcomes_of(step))
    task = arguments["prompt"]
    if history := asking.history():
        turns = (f"{turn.role}: {turn.text}" for turn in history)
        arguments["prompt"] = joined(["The conversation so far:", *turns, f"Now answer this:\n{task}"], "\n\n")
    # The editor's cap counts the turns that may call tools; one more gives the answer.
    most = min((asking.whole(1, "max_iterations") or 20) + 1, agents.agent.pins["max_turns"].schema["maximum"])
    done = await agents.agent.run(step, tools=asking.tools(), max_turns=most, **arguments)
    assert isinstance(done, dict)
    outcomes = outcomes_of(step)[earlier:]
    calls = [{"name": each["tool"], "arguments": each["arguments"]} for each in outcomes]
    made = {"tool_calls": calls, "tool_results": [_tool_result(each) for each in outcomes]}
    meta = done["meta"] | {"iterations": done["turns"], "tool_calls": len(calls), "tool_results": len(calls)}
    outputs = _outputs("abstractcode.agent.v1.meta", done["response"], done["data"], meta)
    return outputs | {"scratchpad": {"task": task, **made}, **made}


def _tool_result(outcome: dict[str, Any]) -> dict[str, Any]:
    """A source's text is in the journal; here it is only named, so that a scratchpad stays small."""
    source = outcome["source"]
    output = (
        {"source_id": source["id"], "location": source["location"]} if source else outcome["leads"] or outcome["text"]
    )
    return {
        "name": outcome["tool"],
        "success": not outcome["error"],
        "output": output,
        "error": outcome["error"] or None,
    }
