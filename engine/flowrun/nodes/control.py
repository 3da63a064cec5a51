"""Nodes that choose, repeat, fork and call."""

from collections.abc import Awaitable, Sequence
from typing import Annotated, Any

from flowrun.errors import NodeError
from flowrun.flow.data import as_text, check_size, plain
from flowrun.flow.declare import Between, Body, Exit, Lazy, Outputs, Problems, Role, Shape, node_type
from flowrun.flow.model import Node, Program
from flowrun.flow.schemas import violations
from flowrun.flow.values import Literal, members
from flowrun.hints import suggest
from flowrun.run.budget import Limit
from flowrun.run.interpreter import Step
from flowrun.run.state import StepError

MAX_PASSES = 100_000

Items = Annotated[list[Any], "The items to go through."]
Collect = Annotated[Lazy | None, "Read after each pass; the values are gathered in `results`."]
Start = Annotated[Any, "The first value of `carried`."]
Carry = Annotated[Lazy | None, "Read after each pass; the next value of `carried`."]
Concurrency = Annotated[int, "How many run at a time.", Between(1, 256)]

_ITEM = {"item": "The item of this pass."}
_PASS = {"index": "The number of this pass, from 0.", "results": "What `collect` gave for each pass so far."}
_CARRIED = {"carried": "The value handed from pass to pass.", "count": "How many passes have ended."}


@node_type("if", exits=("true", "false"), outputs={"value": "Whether the condition held."})
async def if_(step: Step, *, condition: Annotated[Lazy, "Null, false, 0 and anything empty are false."]) -> Exit:
    """Leave by `true` or by `false`."""
    holds = bool(await condition())
    return Exit("true" if holds else "false", {"value": holds})


def _check_switch(node: Node, program: Program) -> Problems:
    for index, case in enumerate(node.literal("cases") or ()):
        if case == "error" or case != case.strip() or not case or "," in case or "->" in case:
            yield node.where / "cases" / index, f'an edge could not name the case "{case}"; test for it with an if node'


@node_type("switch", exits=("default",), exits_from="cases", check=_check_switch, outputs={"value": "The value."})
async def switch(
    step: Step,
    *,
    value: Annotated[Any, "What to choose by. It is compared as text."],
    cases: Annotated[list[str], "The values that have an exit of their own name."],
) -> Exit:
    """Leave by the exit that the value names, or else by `default`."""
    case = as_text(value)
    return Exit(case if case in cases else "default", {"value": value})


async def _in_pass(reading: Awaitable[Any], index: int) -> Any:
    """A loop's own pins are read outside its body, so a failure in one does not yet name the pass."""
    try:
        return await reading
    except StepError as error:
        raise StepError(f"{str(error).removesuffix(f': {error.cause}')}, pass {index + 1}", error.cause) from None


class _Passes:
    """What a loop carries and collects."""

    def __init__(self, step: Step, start: Any, carry: Lazy | None, collect: Lazy | None) -> None:
        self.step, self.carry, self.collect, self.size = step, carry, collect, 0
        self.outputs: Outputs = {"index": 0, "count": 0, "carried": start, "results": []}

    def show(self, **changes: Any) -> None:
        self.outputs = self.outputs | changes
        self.step.publish(self.outputs)

    async def run(self, index: int, **current: Any) -> None:
        self.show(index=index, **current)
        await self.step.run_body(index=index)
        results = self.outputs["results"]
        if self.collect:
            value, size = plain(await _in_pass(self.collect(), index))
            self.size = check_size(self.size + size)
            # A value must not change once a node has read it. Copying each time would make long loops quadratic.
            results = [*results] if "results" in self.step.node.read_inside else results
            results.append(value)
        carried = await _in_pass(self.carry(), index) if self.carry else self.outputs["carried"]
        self.show(count=index + 1, carried=carried, results=results)


@node_type("while", body=Body("loop", repeats=True), outputs=_PASS | _CARRIED)
async def while_(
    step: Step,
    *,
    condition: Annotated[Lazy, "Read before each pass."],
    max: Annotated[int, "The most passes.", Between(0, MAX_PASSES)],
    start: Start = None,
    carry: Carry = None,
    collect: Collect = None,
) -> Outputs:
    """Run the `loop` chain while the condition holds, at most `max` times."""
    passes = _Passes(step, start, carry, collect)
    for index in range(max):
        passes.show(index=index)
        if not await _in_pass(condition(), index) or (index and not await step.may_go_on()):
            break
        await passes.run(index)
    return passes.outputs


@node_type("loop", body=Body("loop", repeats=True), outputs=_ITEM | _PASS | _CARRIED)
async def loop(
    step: Step, *, items: Items, start: Start = None, carry: Carry = None, collect: Collect = None
) -> Outputs:
    """Run the `loop` chain for each item, one after another."""
    passes = _Passes(step, start, carry, collect)
    for index, item in enumerate(_bounded(items)):
        await passes.run(index, item=item)
    return {"item": None} | passes.outputs


@node_type(
    "map",
    body=Body("loop", repeats=True, concurrent=True),
    outputs=_ITEM | {"index": "Its number, from 0.", "results": "Afterwards, what `collect` gave for each item."},
)
async def map_(step: Step, *, items: Items, collect: Collect = None, limit: Concurrency = 16) -> Outputs:
    """Run the `loop` chain for all items at once. `results` is in the items' order."""
    total = 0

    async def run(branch: Step, index: int) -> Any:
        nonlocal total
        branch.publish({"item": items[index], "index": index, "results": None})
        await branch.run_body(index=index)
        value, size = plain(await _in_pass(collect(branch), index) if collect else None)
        total = check_size(total + size)
        return value

    results = await step.concurrently(range(len(_bounded(items))), run, limit)
    return {"item": None, "index": None, "results": results if collect else []}


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > MAX_PASSES:
        raise NodeError(f"there are {len(items):,} items, and a loop takes {MAX_PASSES:,}; split them into batches")
    return items


@node_type("parallel", body=Body("branch", concurrent=True))
async def parallel(step: Step, *, limit: Concurrency = 16) -> Outputs:
    """Run every chain on the `branch` exit at once. Afterwards their nodes can all be read."""
    starts: Sequence[str] = step.node.exits.get("branch", [])
    await step.concurrently(starts, Step.run_body, limit, merge=True)
    return {}


@node_type("budget", body=Body("within"))
async def budget(
    step: Step,
    *,
    minutes: Annotated[float | None, "Counted from the start of the run.", Between(0)] = None,
    share: Annotated[float, "How much of `--max-tokens` and `--max-cost` it may use.", Between(0, 1)] = 1.0,
) -> Outputs:
    """Run the `within` chain under a limit. Near it, a `while` starts no further pass and an agent no further turn."""
    await step.run_body(limit=Limit(minutes, share))
    return {}


def _subflow_outputs(node: Node, program: Program) -> Shape:
    flow = program.flows.get(node.literal("flow"))
    return dict.fromkeys(flow.outputs) if flow and (flow.outputs or not flow.open_inputs) else None


def _check_subflow(node: Node, program: Program) -> Problems:
    flow, given = program.flows.get(node.literal("flow")), members(node.pins.get("with", Literal({})))
    if flow is None or given is None or flow.open_inputs:
        return
    unknown = [name for name in given if name not in flow.inputs]
    for name in unknown:
        yield node.where / "with" / name, f'"{flow.id}" has no input "{name}"; {suggest(name, flow.inputs)}'
    for name, schema in flow.inputs.items():
        value = given.get(name)
        if value is None and name in flow.required and not unknown:
            yield node.where / "with", f'"{flow.id}" needs the input "{name}"; add it to "with"'
        elif isinstance(value, Literal) and value.value is not None and (problems := violations(value.value, schema)):
            yield node.where / "with" / name, f'this does not fit the input "{name}": {problems[0]}'


@node_type("subflow", shape=_subflow_outputs, check=_check_subflow, outputs={"…": "The outputs of that flow."})
async def subflow(
    step: Step,
    *,
    flow: Annotated[str, "The id of a flow in the same folder.", Role("flow")],
    with_: Annotated[dict[str, Any] | None, "Its inputs."] = None,
) -> Outputs:
    """Run another flow. It has its own names and variables, and shares the run's evidence."""
    return await step.call(flow, with_ or {})


@node_type("fail", exits=())
async def fail(step: Step, *, message: Annotated[str, "What went wrong, and how to mend it."]) -> Outputs:
    """Fail the run."""
    raise NodeError(message)


NODE_TYPES = (if_, switch, while_, loop, map_, parallel, budget, subflow, fail)
