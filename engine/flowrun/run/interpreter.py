"""Runs a flow: one node after another along its edges, and whatever bodies and branches those nodes ask for."""

import asyncio
from collections import ChainMap
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from flowrun.errors import NodeError, UsageError
from flowrun.flow.data import plain
from flowrun.flow.declare import NO_TYPE, Exit, Lazy
from flowrun.flow.inputs import bind_inputs, check_requirements
from flowrun.flow.model import Finish, Flow, Node
from flowrun.flow.sandbox import Sandbox
from flowrun.flow.validate import MAX_DEPTH, shape_of_node
from flowrun.flow.values import BadValue, Literal, Value
from flowrun.run.effects import Effects
from flowrun.run.journal import Trail
from flowrun.run.state import MAX_BRANCHES, MAX_STEPS, Attempt, Runaway, Scope, StepError, Waiting
from flowrun.store import Entry

T = TypeVar("T")
R = TypeVar("R")


class Step(Effects):
    """One visit to one node: all that the node's function can do."""

    __slots__ = ("node",)

    def __init__(self, attempt: Attempt, scope: Scope, place: str, node: Node | None) -> None:
        super().__init__(attempt, scope, place, f"{scope.flow.id}/{node.id if node else ''}")
        self.node = node or Node("", NO_TYPE, scope.flow.where)

    @property
    def sandbox(self) -> Sandbox:
        return self.attempt.sandbox

    def lookup(self, name: str) -> Any:
        try:
            return dict(self.scope.variables) if name == "vars" else self.scope.names[name]
        except KeyError:  # a ChainMap's `get` would search it twice
            return None

    def hold(self, maker: object, size: int) -> None:
        # Every branch that is running, and every level of a recursion, keeps a value of its own.
        copies = min(self.scope.width, self.attempt.branches) or 1
        self.attempt.hold((id(maker), self.scope.depth), size * copies)

    def use(self, service: type[T]) -> T:
        found: T = self.attempt.services[service]
        return found

    def publish(self, outputs: dict[str, Any]) -> None:
        """Make outputs readable, as a loop does for its body before it has ended."""
        self.scope.names[self.node.id] = outputs

    async def run_body(self, start: str | None = None, index: int | None = None, **changes: Any) -> None:
        """Run the chain on the node's body exit, or the one from `start`. `index` numbers the pass."""
        if start is None:
            start = next(iter(self.node.exits.get(self.node.type.body.exit, ())), None) if self.node.type.body else None
        place = f"{self.place}/" if index is None else f"{self.place}[{index}]/"
        if index is not None:
            changes["passes"] = (*self.scope.passes, f'pass {index + 1} of "{self.node.id}"')
        await run_chain(self.attempt, self._deeper(place, **changes), start)

    async def call(self, flow_id: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Run another flow of the program, with names and variables of its own."""
        flow = self.attempt.program.flows[flow_id]
        try:
            inputs = bind_inputs(flow, plain(given)[0])
            await check_requirements(flow, inputs, self.sandbox)
        except UsageError as error:
            raise NodeError(str(error)) from None
        scope = self._deeper(f"{self.place}/", **_opening(flow, inputs, self.scope.tools))
        return await _run_flow(self.attempt, scope)

    def _deeper(self, place: str, **changes: Any) -> Scope:
        if self.scope.depth >= MAX_DEPTH:
            raise Runaway(f"{self.locate()}: subflows and loops are nested over {MAX_DEPTH} deep; does it ever end?")
        return replace(self.scope, place=place, depth=self.scope.depth + 1, **changes)

    async def concurrently(
        self, items: Sequence[T], work: "Callable[[Step, T], Awaitable[R]]", limit: int = 16, merge: bool = False
    ) -> list[R]:
        """`work` for each item, each in a branch of its own. The first failure cancels the rest.

        Branches join in the items' order; with `merge`, their nodes' outputs and variables do too.
        """
        ordinal, width = self._ordinal("fork"), min(limit, len(items))
        stem = self.place if ordinal == 1 else f"{self.place}~{ordinal}"
        branches: dict[int, Scope] = {}
        results: dict[int, R] = {}
        waiting: dict[int, Waiting] = {}
        queue = iter(enumerate(items))

        async def drain() -> None:
            for index, item in queue:
                scope = branches[index] = self.scope.fork(width)
                await self.attempt.turns.take()
                try:
                    results[index] = await work(Step(self.attempt, scope, f"{stem}[{index}]", self.node), item)
                except Waiting as question:  # the others go on, so that no call in flight is lost
                    waiting[index] = question
                if not merge:
                    scope.names.maps[0].clear()

        self.attempt.branches += width
        try:
            if self.attempt.branches > MAX_BRANCHES:
                raise Runaway(f"{self.locate()}: over {MAX_BRANCHES:,} branches are running at once")
            await _all_or_none([drain() for _ in range(width)])
        finally:
            self.attempt.branches -= width
            for scope in branches.values():
                self.scope.join(scope, merge)
        if waiting:
            raise waiting[min(waiting)]
        return [results[index] for index in range(len(items))]

    def locate(self, pin: str = "", keys: Sequence[str] = ()) -> str:
        """The place for an error message: file and line, flow, node, pin and loop pass."""
        where = self.node.where / pin if pin else self.node.where
        for key in keys:
            where /= key
        parts = [f'flow "{self.scope.flow.id}"', self.node.id and f'node "{self.node.id}"', pin and f'pin "{pin}"']
        return str(self.attempt.program.files.locate(where, ", ".join(filter(None, [*parts, *self.scope.passes]))))

    async def evaluate(self, pin: str, value: Value) -> Any:
        try:
            return await value.evaluate(self)
        except StepError:
            raise
        except NodeError as error:
            keys = error.keys if isinstance(error, BadValue) else ()
            raise StepError(self.locate(pin, keys), str(error)) from None

    async def execute(self) -> Exit:
        node, arguments = self.node, {}
        for name, value in node.pins.items():
            pin = node.type.pins[name]
            if pin.lazy:
                arguments[pin.parameter] = self._lazy(name, value)
                continue
            found = await self.evaluate(name, value)
            if not isinstance(value, Literal) and (problem := pin.misfit(found)):
                raise StepError(self.locate(name), f"it {problem}")
            if found is not None or pin.required:
                arguments[pin.parameter] = found
        try:
            result = await node.type.run(self, **arguments)
        except StepError:
            raise
        except NodeError as error:
            raise StepError(self.locate(), str(error)) from None
        if isinstance(result, Exit):
            return Exit(result.name, dict.fromkeys(node.type.outputs) | result.outputs)
        return Exit("done", result)

    def _lazy(self, pin: str, value: Value) -> Lazy:
        return lambda step=self: step.evaluate(pin, value)


async def _all_or_none(coroutines: list[Any]) -> None:
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def run_program(attempt: Attempt, inputs: dict[str, Any], warnings: Sequence[tuple[str, str]]) -> dict[str, Any]:
    program = attempt.program
    scope = Scope(place="", trail=Trail(), **_opening(program.root, inputs, frozenset(program.tools)))
    outset = Step(attempt, scope, "", None)
    for text, loss in warnings:
        await outset.warn(text, loss)
    return await _run_flow(attempt, scope)


def _opening(flow: Flow, inputs: dict[str, Any], tools: frozenset[str]) -> dict[str, Any]:
    """How a flow's scope starts. A subflow can narrow the tools, never widen them."""
    tools = tools if flow.tools is None else tools.intersection(flow.tools)
    return {"flow": flow, "names": ChainMap(dict(inputs)), "variables": ChainMap(dict(flow.variables)), "tools": tools}


async def _run_flow(attempt: Attempt, scope: Scope) -> dict[str, Any]:
    flow = scope.flow
    end = Step(attempt, scope, scope.place, None)
    try:
        await run_chain(attempt, scope, flow.entry)
        outputs: dict[str, Any] = await end.evaluate("outputs", flow.result)
    except Finish as finish:
        return finish.outputs
    return outputs


async def run_chain(attempt: Attempt, scope: Scope, node_id: str | None) -> None:
    visits: dict[str, int] = {}
    await _count_step(attempt)
    while node_id is not None:
        await _count_step(attempt)
        node = scope.flow.nodes[node_id]
        visit = visits[node_id] = visits.get(node_id, 0) + 1
        step = Step(attempt, scope, f"{scope.place}{node_id}" + (f"#{visit}" if visit > 1 else ""), node)
        if node.stage:
            attempt.events.emit("stage", node.stage, node=step.origin, passes=scope.passes)
            await step.note("stage", {"stage": node.stage, "passes": list(scope.passes)}, label=node.stage)
        if attempt.events.watched:
            attempt.events.emit("node", node=step.origin, place=step.place)
        taken = await (_execute_guarded(step) if "error" in node.exits else step.execute())
        outputs = taken.outputs
        if step.origin in attempt.review:
            outputs = await step.ask({"prompt": f'Review the output of "{node_id}".', "value": outputs})
        scope.names[node_id] = outputs
        targets = node.exits.get(taken.name)
        node_id = targets[0] if targets else None


async def _count_step(attempt: Attempt) -> None:
    attempt.steps += 1
    if attempt.steps > MAX_STEPS:
        raise Runaway(f"the run took over {MAX_STEPS:,} steps; lower the bounds of its loops")
    await attempt.turns.take()  # also, a flow with no effects must be cancellable


async def _execute_guarded(step: Step) -> Exit:
    """A failure that the flow outlives is recorded, so that a resumed run takes the same way."""
    attempt, scope, place = step.attempt, step.scope, f"{step.place}:failure"
    failure = attempt.journal.recorded.get(place)
    if failure:
        scope.trail.own += [attempt.journal.recorded[done] for done in failure.result["done"]]
    else:
        inner = Step(attempt, scope.fork(), step.place, step.node)
        try:
            taken = await inner.execute()
        except StepError as error:
            scope.join(inner.scope, values=False)
            text = f"{', '.join([step.origin, *scope.passes])} failed, and the run went on without it: {error.cause}"
            done = [entry.place for entry in inner.scope.trail.own]
            result = {"text": text, "loss": "failed_steps", "error": error.cause, "done": done}
            failure = Entry(place, "failure", step.origin, text, "", result, setback=True)
            await step.record(failure)
            attempt.events.emit("warning", text)
        else:
            scope.join(inner.scope, values=True)
            scope.context, step._counts = inner.scope.context, inner._counts
            return Exit(taken.name, {"error": None} | taken.outputs)
    scope.trail.own.append(failure)
    known = shape_of_node(step.node, attempt.program) or {}
    return Exit("error", dict.fromkeys(known) | {"error": failure.result["error"]})
