"""Nodes that call a model or a tool, and the agent, which does both in turns."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any

from flowrun.errors import NodeError
from flowrun.flow.declare import Between, Exit, Outputs, Problems, Role, Shape, node_type
from flowrun.flow.model import Node, Program
from flowrun.flow.validate import shape_of_schema
from flowrun.flow.values import Literal, members
from flowrun.models import Choice, Message, Reasoning, Reply, Request, ToolCall, ToolSpec
from flowrun.nodes.asking import ask_model, choose_model, show_passages, show_texts, without_model
from flowrun.nodes.dispatch import describe_lead, dispatch, usable_tools
from flowrun.nodes.reading import Outcome, count_sources, passages_named, passages_read
from flowrun.run.interpreter import Step
from flowrun.tools import misfit_arguments

MAX_CALLS_A_TURN = 8
_PASSAGES_A_READING = 6
_LINKS_A_READING = 12
_LAST_TURN = "No more tools can be called. Give your final answer now, from what you have been shown."

Prompt = Annotated[str, "What is asked. It follows the evidence and the notes."]
System = Annotated[str, "Standing instructions."]
Evidence = Annotated[Sequence[str], "Ids of passages to show, best first. The last are left out if need be."]
Notes = Annotated[Sequence[str], "Other texts to show as data, best first. The last are left out if need be."]
Schema = Annotated[
    dict[str, Any] | None,
    'A JSON Schema for the reply. A string with `"format": "passage-id"` must name a passage that was shown.',
    Role("schema"),
]
Provider = Annotated[str, "Blank means the run's."]
Model = Annotated[str, "Blank means the run's. Any other must be one that the user's inputs name."]
Temperature = Annotated[float | None, "Sent where the model takes it.", Between(0, 2)]
TopK = Annotated[int | None, "Sent where the model takes it.", Between(1)]
Seed = Annotated[int | None, "Sent where the model takes it."]
Level = Annotated[Reasoning | None, "How hard the model thinks, where it has such a control."]
MaxTokens = Annotated[int | None, "Room for the reply.", Between(1)]
Tools = Annotated[Sequence[str], "The tools that it may call.", Role("tool")]
MaxSources = Annotated[int | None, "The most sources that it may add to the run.", Between(0)]

_REPLY = {
    "response": "The reply's text.",
    "data": "The reply as a value, if there is a schema.",
    "meta": "The provider, model, finish_reason and usage.",
}


def _reply_outputs(node: Node, program: Program) -> Shape:
    return dict.fromkeys(node.type.outputs) | {"data": shape_of_schema(node.pins.get("schema"))}


def _opening(step: Step, prompt: str, evidence: Sequence[str], notes: Sequence[str]) -> Message:
    material = (show_passages(passages_named(step, dict.fromkeys(evidence))), show_texts("notes", notes))
    return Message("user", prompt, tuple(each for each in material if each.items))


def _outputs(choice: Choice, reply: Reply) -> Outputs:
    meta = asdict(choice) | {"finish_reason": reply.finish_reason, "usage": asdict(reply.usage)}
    return {"response": reply.text, "data": reply.data, "meta": meta}


@node_type(
    "use_model",
    exits=("done", "no_model"),
    outputs={"provider": "Its provider.", "model": "Its name."},
    needs=("model",),
)
async def use_model(
    step: Step, *, provider: Provider = "", model: Model = "", reasoning: Level = None
) -> Outputs | Exit:
    """Set the model and the reasoning level for the nodes that follow, those of subflows included."""
    choice = await choose_model(step, provider, model)
    if choice is None:
        return without_model(step)
    step.scope.context = {**step.scope.context, "model": choice} | ({"reasoning": reasoning} if reasoning else {})
    return asdict(choice)


@node_type("llm_call", exits=("done", "no_model"), outputs=_REPLY, shape=_reply_outputs, needs=("model",))
async def llm_call(
    step: Step,
    *,
    prompt: Prompt,
    system: System = "",
    evidence: Evidence = (),
    notes: Notes = (),
    schema: Schema = None,
    provider: Provider = "",
    model: Model = "",
    temperature: Temperature = None,
    top_k: TopK = None,
    seed: Seed = None,
    reasoning: Level = None,
    max_tokens: MaxTokens = None,
) -> Outputs | Exit:
    """Ask a model once."""
    choice = await choose_model(step, provider, model)
    if choice is None:
        return without_model(step)
    messages = (_opening(step, prompt, evidence, notes),)
    request = Request(messages, system, schema, (), temperature, top_k, seed, reasoning, max_tokens)
    reply = await ask_model(step, choice, request)
    if reply.tool_calls:
        raise NodeError(f"the model called the tool {reply.tool_calls[0].name!r} instead of answering, and has none")
    return _outputs(choice, reply)


@node_type(
    "agent",
    exits=("done", "no_model"),
    outputs=_REPLY | {"turns": "How many it took.", "calls": "Each tool call: tool, arguments and error."},
    shape=_reply_outputs,
    needs=("model",),
)
async def agent(
    step: Step,
    *,
    prompt: Prompt,
    tools: Tools,
    max_turns: Annotated[int, "The most model calls. The last one must answer.", Between(1, 1000)],
    max_sources: MaxSources = None,
    focus: Annotated[str, "What to show of a source that it reads without a query."] = "",
    system: System = "",
    evidence: Evidence = (),
    notes: Notes = (),
    schema: Schema = None,
    provider: Provider = "",
    model: Model = "",
    temperature: Temperature = None,
    top_k: TopK = None,
    seed: Seed = None,
    reasoning: Level = None,
    max_tokens: MaxTokens = None,
) -> Outputs | Exit:
    """Ask a model, and make the tool calls that it wants, until it answers."""
    choice = await choose_model(step, provider, model)
    if choice is None:
        return without_model(step)
    specs = tuple(ToolSpec(tool.name, tool.description, tool.parameters) for tool in usable_tools(step, tools))
    messages = (_opening(step, prompt, evidence, notes),)
    request = Request(messages, system, schema, specs, temperature, top_k, seed, reasoning, max_tokens)
    work = _ToolWork(step, tools, max_sources, focus)
    for turn in range(1, max_turns + 1):
        is_last = turn == max_turns or (turn > 1 and (work.is_stuck or not await step.may_go_on()))
        if is_last:
            closing = (Message("user", _LAST_TURN),) if turn > 1 else ()
            request = replace(request, messages=(*request.messages, *closing), tools=())
        reply = await ask_model(step, choice, request)
        if not reply.tool_calls:
            return _outputs(choice, reply) | {"turns": turn, "calls": work.log}
        if is_last:
            break
        asked = Message("assistant", reply.text, tool_calls=reply.tool_calls, provider_state=reply.provider_state)
        request = replace(request, messages=(*request.messages, asked, *await work.answer(reply.tool_calls)))
    raise NodeError(f"the model was still calling tools after {turn} turns, and gave no answer")


class _ToolWork:
    """An agent's tool calls over all its turns."""

    def __init__(self, step: Step, allowed: Sequence[str], max_sources: int | None, focus: str) -> None:
        self.step, self.allowed, self.focus = step, allowed, focus
        self.ceiling = None if max_sources is None else count_sources(step) + max_sources
        self.log: list[dict[str, Any]] = []
        self.is_stuck = False

    async def answer(self, calls: Sequence[ToolCall]) -> list[Message]:
        made = [(each["tool"], each["arguments"]) for each in self.log]
        fresh = {}
        for position, call in enumerate(calls[:MAX_CALLS_A_TURN]):
            if (call.name, call.arguments) not in made:
                made.append((call.name, call.arguments))
                fresh[position] = made[-1]
        self.is_stuck = not fresh
        slots = None if self.ceiling is None else self.ceiling - count_sources(self.step)
        outcomes = dict(zip(fresh, await dispatch(self.step, list(fresh.values()), self.allowed, slots), strict=True))
        self.log += [{key: outcome[key] for key in ("tool", "arguments", "error")} for outcome in outcomes.values()]
        skipped = f"Not made: it repeats an earlier call, or this turn has over {MAX_CALLS_A_TURN}."
        return [
            await self._show(call, outcomes[position])
            if position in outcomes
            else Message("tool", skipped, call_id=call.id)
            for position, call in enumerate(calls)
        ]

    async def _show(self, call: ToolCall, outcome: Outcome) -> Message:
        links = outcome["source"]["document"]["links"][:_LINKS_A_READING] if outcome["source"] else []
        material = (
            show_passages(await passages_read(self.step, outcome, self.focus, _PASSAGES_A_READING)),
            show_texts("leads", [*map(describe_lead, outcome["leads"]), *links]),
            show_texts("output", [outcome["text"]]),
        )
        text = f"The call failed: {outcome['error']}" if outcome["error"] else ""
        return Message("tool", text, tuple(each for each in material if each.items), call_id=call.id)


def _check_call(node: Node, program: Program) -> Problems:
    pins, given = program.catalog.tools.get(node.literal("tool")), members(node.pins.get("with", Literal({})))
    if pins is not None and given is not None:
        # What only the run will tell is checked by the run.
        unread = {name for name, value in given.items() if name in pins and not isinstance(value, Literal)}
        arguments = {name: getattr(value, "value", None) for name, value in given.items() if name not in unread}
        if problem := misfit_arguments({name: pin for name, pin in pins.items() if name not in unread}, arguments):
            yield node.where / "with", f"{node.literal('tool')}: {problem}"


@node_type(
    "call_tool",
    check=_check_call,
    outputs={
        "text": "What the tool said, or the whole text that it read.",
        "leads": "What a search found: title, location and snippet.",
        "source_id": "The source that it read, if any.",
        "passages": "That source's passages: those on the `query` first, or from its start.",
    },
)
async def call_tool(
    step: Step,
    *,
    tool: Annotated[str, "The tool's name.", Role("tool")],
    with_: Annotated[dict[str, Any] | None, "Its arguments."] = None,
    passages: Annotated[int, "How many passages to give.", Between(1, 1000)] = 12,
) -> Outputs:
    """Call one tool."""
    [outcome] = await dispatch(step, [(tool, with_ or {})], [tool], None)
    if outcome["error"]:
        raise NodeError(f"{tool}: {outcome['error']}")
    source = outcome["source"]
    return {
        "text": source["document"]["text"] if source else outcome["text"],
        "leads": outcome["leads"],
        "source_id": source and source["id"],
        "passages": [passage.id for passage in await passages_read(step, outcome, "", passages)],
    }


NODE_TYPES = (use_model, llm_call, agent, call_tool)
