"""The editor's execution model: the pipeline value, wires, pure nodes, and what a box is given when it runs."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from types import CoroutineType
from typing import Any, cast

from flowrun.editor.drawing import ABSENT, EXEC_OUT, Box, Manner, Route, Wire, as_object, pure_sources, reach
from flowrun.editor.limits import ITEM_SIZE, MAX_PASSES, meter_of, text
from flowrun.errors import NodeError
from flowrun.flow.data import preview
from flowrun.flow.declare import Exit, Lazy
from flowrun.flow.values import Names, Read, Value
from flowrun.nodes.data import set_var
from flowrun.run.interpreter import Step
from flowrun.run.state import StepError

Pins = dict[str, Any]

# Kept among a scope's names, so that they fork and join with it. No node's id starts with a space.
_PIPELINE, _LAST = " pipeline", " last"
# The keys that loops have added to the pipeline value since a fork; None once a step has replaced the value.
_ADDED = " added"
# The one input by which an editor flow calls another: its variables, with nulls and types as they are.
GIVEN = "_given"


@dataclass(frozen=True, slots=True)
class _Last:
    box: Box | None
    exit: str
    result: Any = None


class Visit:
    """One evaluation of a box."""

    __slots__ = ("box", "pins", "reread", "step")

    def __init__(self, step: Step, box: Box, pins: Pins, reread: Lazy | None = None) -> None:
        self.step, self.box, self.pins, self.reread = step, box, pins, reread

    def get(self, pin: str, absent: Any = None) -> Any:
        return self.pins.get(pin, absent)

    def text(self, pin: str, absent: str = "", null: str = "") -> str:
        return text(self.pins.get(pin, absent), null)

    def number(self, pin: str, absent: float | None = None) -> float:
        value = self.pins.get(pin, absent)
        if (number := as_number(value)) is None:
            raise NodeError(f'its pin "{pin}" must be a number, not {preview(value)}')
        return number

    def whole(self, pin: str, otherwise: int) -> int:
        number = as_number(self.pins.get(pin))
        return otherwise if number is None else int(max(-(2**31), min(number, 2**31)))

    def in_order(self) -> list[Any]:
        """The values of the pins that the author declared, absent ones left out."""
        order = self.box.inputs or sorted(pin for pin in self.pins if self.box.is_fed(pin))
        return [self.pins[pin] for pin in order if pin in self.pins]

    def built(self, value: Any, parts: Iterable[Any] | None = None) -> Any:
        """Count a list or object that the box has made, out of these parts if it shares any."""
        meter = meter_of(self.step)
        size = None if parts is None else ITEM_SIZE + sum(meter.size(part) for part in parts)
        meter.hold(self.step, self.box, value, size)
        return value

    @property
    def variables(self) -> dict[str, Any]:
        return _variables(self.step)

    async def assign(self, name: str, value: Any) -> None:
        keys = [key for key in name.strip().split(".") if key]
        if not keys or keys[0].startswith("_"):
            raise NodeError(f'{preview(name)} cannot name a variable; give a name that does not start with "_"')
        name, meter = ".".join(keys), meter_of(self.step)
        meter.hold(self.step, name, value, meter.size(value) + len(name))
        await set_var.run(self.step, name=name, value=value)

    @property
    def pipeline(self) -> Any:
        return self.step.scope.names.get(_PIPELINE, ABSENT)

    def pass_on(self, value: Any) -> None:
        names = self.step.scope.names
        names[_PIPELINE], names[_ADDED] = value, None

    def add_to_pipeline(self, keys: dict[str, Any]) -> None:
        names, value = self.step.scope.names, self.pipeline
        base = value if isinstance(value, dict) else {"input": None if value is ABSENT else value}
        added = names.get(_ADDED)
        names[_PIPELINE], names[_ADDED] = base | keys, None if added is None else added | keys

    async def concurrently(self, branches: Sequence[str], run: Callable[[Step, str], Awaitable[None]]) -> None:
        """Afterwards the pipeline value is what it would be if they had run one after another."""

        async def run_one(step: Step, branch: str) -> tuple[Any, dict[str, Any] | None]:
            step.scope.names[_ADDED] = {}
            await run(step, branch)
            return step.scope.names.get(_PIPELINE), step.scope.names[_ADDED]

        names = self.step.scope.names
        before = {_PIPELINE: self.pipeline, _ADDED: names.get(_ADDED)}
        ends = await self.step.concurrently(branches, run_one, merge=True)
        names.update(before)
        for value, added in ends:
            if added is None:
                self.pass_on(value)
            elif added:
                self.add_to_pipeline(added)

    def leave(self, exit_name: str, result: Any = None) -> None:
        self.step.scope.names[_LAST] = _Last(self.box, exit_name, result)

    def remembered(self, what: str, occasion: Any) -> Any:
        """What `remember` was last given for this box, if that was on the same occasion."""
        then, value = self.step.scope.names.get(f" {what} {self.box.id}", (ABSENT, None))
        return value if then == occasion else None

    def remember(self, what: str, occasion: Any, value: Any) -> None:
        self.step.scope.names[f" {what} {self.box.id}"] = occasion, value


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _variables(step: Step) -> dict[str, Any]:
    return {name: value for name, value in step.scope.variables.items() if not name.startswith("_")}


@dataclass(frozen=True, slots=True)
class Inputs(Value):
    """All the pins of a box that execution has reached: the pipeline value, under wires, defaults and expressions."""

    box: Box

    async def evaluate(self, names: Names) -> Pins:
        step, box = cast("Step", names), self.box
        pipeline = step.scope.names.get(_PIPELINE, ABSENT)
        if box.kind.manner in (Manner.PURE, Manner.PLAIN) and (key := box.setting("inputKey")):
            pipeline = step.scope.variables.get(key)
        pins = _variables(step) if pipeline is ABSENT else dict(as_object(pipeline))
        reading = _Reading(step)
        for pin, wire in box.wires.items():
            await reading.deliver(pins, pin, wire)
        _add_defaults(box, pins)
        for pin, wire in box.routes.get(_route(step), {}).items() if box.routes else ():
            await reading.deliver(pins, pin, wire)
        for pin in box.expressions:
            try:
                await _express(step, box, pins, pin)
            except NodeError as error:
                raise StepError(step.locate(pin), str(error)) from None
        if not pins and pipeline is not ABSENT and not isinstance(pipeline, dict):
            return dict.fromkeys(box.kind.bare, pipeline)
        return pins

    def reads(self) -> Iterable[Read]:
        wires = (wire for box in reach([self.box], pure_sources) for _, wire in box.all_wires())
        return (Read((wire.source.id, wire.handle), wire.where) for wire in wires if wire.source.is_exec)


def _route(step: Step) -> Route:
    last: _Last = step.scope.names[_LAST]
    return last.box.id if last.box else "", last.exit


def _add_defaults(box: Box, pins: Pins) -> None:
    """A wired pin that delivers nothing stays absent. The default of an undeclared pin yields to the pipeline."""
    for pin, value in box.defaults.items():
        if pin not in box.wires and (pin in box.inputs or pin not in pins):
            pins[pin] = value


async def _express(step: Step, box: Box, pins: Pins, pin: str) -> None:
    pins[pin], size = await box.expressions[pin].run(step.sandbox, pins.get(pin), _variables(step))
    meter_of(step).hold(step, (box, pin), pins[pin], size)


class _Reading:
    """One reading of a box's pins. Nothing can change during it, so each pure node is evaluated only once in it."""

    __slots__ = ("results", "step")

    def __init__(self, step: Step) -> None:
        self.step = step
        self.results: dict[Box, Any] = {}

    async def deliver(self, pins: Pins, pin: str, wire: Wire) -> None:
        stack = [] if wire.source.is_exec else [wire.source]
        while stack:
            box = stack[-1]
            sources = (each.source for each in box.wires.values())
            if unread := [each for each in sources if not each.is_exec and each not in self.results]:
                stack += reversed(unread)
            elif stack.pop() not in self.results:
                try:
                    self.results[box] = await self._evaluate(box)
                except NodeError as error:
                    raise StepError(self.step.locate(pin), f'the {box.kind.name} node "{box.id}": {error}') from None
        self._take(pins, pin, wire)

    def _take(self, pins: Pins, pin: str, wire: Wire) -> None:
        source = wire.source
        result = self.step.scope.names.get(source.id, ABSENT) if source.is_exec else self.results[source]
        if (value := wire.pick(result)) is not ABSENT:
            pins[pin] = value

    async def _evaluate(self, box: Box) -> Any:
        pins: Pins = {}
        for pin, wire in box.wires.items():
            self._take(pins, pin, wire)
        _add_defaults(box, pins)
        for pin in box.expressions:
            await _express(self.step, box, pins, pin)
        return await _compute(Visit(self.step, box, pins))


async def _compute(visit: Visit) -> Any:
    started = time.thread_time()
    result = visit.box.kind.run(visit)
    if isinstance(result, CoroutineType):
        return await result
    meter = meter_of(visit.step)
    if isinstance(result, str):
        meter.hold(visit.step, visit.box, result)
    if meter.spend(visit.step, time.thread_time() - started):
        await asyncio.sleep(0)
    return result


async def execute(box: Box, may_repeat: bool, step: Step, /, *, inputs: Lazy, **_: Any) -> Exit:
    """The function of the box's `NodeType`."""
    if not isinstance(step.scope.names.get(_LAST), _Last):
        _open(step)
    visit, kind = Visit(step, box, {}, inputs), box.kind
    if may_repeat:
        _count_visit(visit)
    visit.pins = await inputs()
    result, exit_name = await _compute(visit), EXEC_OUT
    if isinstance(result, Exit):
        exit_name, result = result.name, result.outputs
    if kind.manner in (Manner.PURE, Manner.PLAIN):
        visit.pass_on(result)
    if kind.manner is not Manner.CONTROL and (key := box.setting("outputKey")):
        await visit.assign(key, result[kind.kept] if kind.kept else result)
    visit.leave(exit_name, result)
    if kind.name == "code":
        whole = {"success": True, "output": result, "result": result, "execution": {"permissions": "sandbox"}}
        return Exit(exit_name, as_object(result) | whole)
    return Exit(exit_name, result if isinstance(result, dict) else {"result": result, "output": result})


def _open(step: Step) -> None:
    """The editor's flows have their inputs as variables, and may give a node the name of one."""
    names, declared = step.scope.names, step.scope.flow.inputs
    given = names.get(GIVEN)
    if not isinstance(given, dict):
        given = {name: value for name, value in names.items() if value is not None or name not in declared}
    step.scope.variables.update(given)
    names.clear()
    names[_LAST] = _Last(None, "")


def _count_visit(visit: Visit) -> None:
    count = (visit.remembered("visits", visit.step.scope.place) or 0) + 1
    if count > MAX_PASSES:
        raise NodeError(f"execution has come back here {MAX_PASSES:,} times; put a loop limit on the wire that returns")
    visit.remember("visits", visit.step.scope.place, count)


class Ending(Value):
    """The outputs of a flow whose chain ran out without an on_flow_end."""

    async def evaluate(self, names: Names) -> dict[str, Any]:
        last: _Last = names.lookup(_LAST)
        assert last.box
        if last.box.kind.manner is Manner.CONTROL:
            pipeline = names.lookup(_PIPELINE)
            return {"success": True, "result": None if pipeline is ABSENT else pipeline}
        if last.box.kind.manner is Manner.EFFECT:
            return {"success": True, "result": last.result}
        return successful(last.result)


def successful(result: Any) -> dict[str, Any]:
    outputs = result if isinstance(result, dict) else {"response": result}
    return outputs if "success" in outputs else outputs | {"success": True}
