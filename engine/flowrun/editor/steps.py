"""What happens when execution reaches a box: its pins are read, through any pure nodes, and its kind is run."""

import asyncio
import time
from types import CoroutineType
from typing import Any

from flowrun.editor.drawing import EXEC_OUT, Box, Manner, Wire
from flowrun.editor.meter import meter_of
from flowrun.editor.values import ABSENT, as_object
from flowrun.editor.visit import LAST, PIPELINE, Last, Visit
from flowrun.errors import NodeError
from flowrun.flow.declare import Exit
from flowrun.flow.values import Names, Value
from flowrun.run.interpreter import Step
from flowrun.run.state import StepError

MAX_PASSES = 10_000
# The one input by which an editor flow calls another: its variables, with nulls and types as they are.
GIVEN = "_given"


async def execute(box: Box, may_repeat: bool, step: Step, /, **_: Any) -> Exit:
    """The function of the box's `NodeType`."""
    if not isinstance(step.scope.names.get(LAST), Last):
        _open(step)
    visit, kind = Visit(step, box), box.kind
    if may_repeat:
        _count_visit(visit)
    await read_pins(visit)
    result, exit_name = await _compute(visit), EXEC_OUT
    if isinstance(result, Exit):
        exit_name, result = result.name, result.outputs
    if kind.replaces_pipeline:
        visit.pass_on(result)
    if kind.manner is not Manner.CONTROL and (key := box.setting("outputKey")):
        await visit.assign(key, result[kind.kept] if kind.kept else result)
    visit.leave(exit_name, result)
    if kind.name == "code":  # which has these outputs only as a step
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


def _count_visit(visit: Visit) -> None:
    count = (visit.remembered("visits", visit.step.scope.place) or 0) + 1
    if count > MAX_PASSES:
        raise NodeError(f"execution has come back here {MAX_PASSES:,} times; put a loop limit on the wire that returns")
    visit.remember("visits", visit.step.scope.place, count)


async def read_pins(visit: Visit) -> None:
    """A step's pins are the pipeline value, under its wires, defaults and expressions."""
    step, box, pipeline = visit.step, visit.box, visit.pipeline
    if box.kind.replaces_pipeline and (key := box.setting("inputKey")):
        pipeline = step.scope.variables.get(key)
    visit.pins = visit.variables if pipeline is ABSENT else dict(as_object(pipeline))
    pure: dict[Box, Any] = {}  # nothing can change during one reading, so each is evaluated once in it
    for pin, wire in box.wires.items():
        await _deliver(visit, pin, wire, pure)
    _add_defaults(visit)
    if box.routes and (route := visit.route):
        for pin, wire in box.routes.get(route, {}).items():
            await _deliver(visit, pin, wire, pure)
    for pin in box.expressions:
        try:
            await _express(visit, pin)
        except NodeError as error:
            raise StepError(step.locate(pin), str(error)) from None
    if not visit.pins and pipeline is not ABSENT and not isinstance(pipeline, dict):
        visit.pins = dict.fromkeys(box.kind.bare, pipeline)


async def _deliver(visit: Visit, pin: str, wire: Wire, pure: dict[Box, Any]) -> None:
    """Evaluate the pure boxes behind a wire, sources first. They may be too many deep for recursion."""
    stack = [] if wire.source.is_exec else [wire.source]
    while stack:
        box = stack[-1]
        sources = (each.source for each in box.wires.values())
        if unread := [each for each in sources if not each.is_exec and each not in pure]:
            stack += reversed(unread)
        elif stack.pop() not in pure:
            try:
                pure[box] = await _evaluate(Visit(visit.step, box), pure)
            except NodeError as error:
                raise StepError(visit.step.locate(pin), f'the {box.kind.name} node "{box.id}": {error}') from None
    _take(visit, pin, wire, pure)


async def _evaluate(visit: Visit, pure: dict[Box, Any]) -> Any:
    for pin, wire in visit.box.wires.items():
        _take(visit, pin, wire, pure)
    _add_defaults(visit)
    for pin in visit.box.expressions:
        await _express(visit, pin)
    return await _compute(visit)


def _take(visit: Visit, pin: str, wire: Wire, pure: dict[Box, Any]) -> None:
    source = wire.source
    result = visit.step.scope.names.get(source.id, ABSENT) if source.is_exec else pure[source]
    if (value := wire.pick(result)) is not ABSENT:
        visit.pins[pin] = value


def _add_defaults(visit: Visit) -> None:
    """A wired pin that delivers nothing stays absent. The default of an undeclared pin yields to the pipeline."""
    box, pins = visit.box, visit.pins
    for pin, value in box.defaults.items():
        if pin not in box.wires and (pin in box.inputs or pin not in pins):
            pins[pin] = value


async def _express(visit: Visit, pin: str) -> None:
    step, box = visit.step, visit.box
    visit.pins[pin], size = await box.expressions[pin].run(step.sandbox, visit.get(pin), visit.variables)
    meter_of(step).hold(step, (box, pin), visit.pins[pin], size=size)


async def _compute(visit: Visit) -> Any:
    """A kind that is not async works on the event loop, so its time is counted."""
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


class Ending(Value):
    """The outputs of a flow whose chain ran out without an on_flow_end."""

    async def evaluate(self, names: Names) -> dict[str, Any]:
        last: Last = names.lookup(LAST)
        if last.box.kind.manner is Manner.CONTROL:
            pipeline = names.lookup(PIPELINE)
            return {"success": True, "result": None if pipeline is ABSENT else pipeline}
        if last.box.kind.manner is Manner.EFFECT:
            return {"success": True, "result": last.result}
        return successful(last.result)


def successful(result: Any) -> dict[str, Any]:
    outputs = result if isinstance(result, dict) else {"response": result}
    return outputs if "success" in outputs else outputs | {"success": True}
