"""Nodes that start, end, choose, repeat, fork and call."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from flowrun.editor.branches import are_independent
from flowrun.editor.drawing import Box
from flowrun.editor.kinds.declare import CONTROL, EFFECT, PLAIN, kind
from flowrun.editor.steps import GIVEN, MAX_PASSES, Ending, read_pins, successful
from flowrun.editor.values import ABSENT, as_list, as_name, as_object, text
from flowrun.editor.visit import Visit
from flowrun.errors import NodeError
from flowrun.flow.declare import Body, Exit
from flowrun.flow.model import Finish
from flowrun.run.interpreter import Step
from flowrun.run.journal import digest

_LOOP: dict[str, Any] = {"exits": lambda box: ("loop", "done"), "body": Body("loop", repeats=True)}
_PASS = "editor pass"  # in a scope's context: which pass of which loop it is in
_NOT_FOR_THE_CHILD = ("inherit_context", "inheritContext", "session_id", "child_session_id")


@kind("on_flow_start", PLAIN, outputs="", own_outputs=lambda box: box.outputs or None, variables=lambda box: [ABSENT])
def on_flow_start(visit: Visit) -> dict[str, Any]:
    box, variables = visit.box, visit.step.scope.variables
    for name, value in box.defaults.items():
        if name not in variables and (name in box.outputs or not box.outputs):
            variables[name] = value
    return {name: variables.get(name) for name in box.outputs} or visit.variables


@kind("on_flow_end", PLAIN, outputs="", own_inputs=True, exits=lambda box: ())
def on_flow_end(visit: Visit) -> None:
    """A pipeline value that is no object goes to its one pin, or else is the response."""
    pins, bare = list(visit.box.inputs), visit.pipeline
    if visit.pins or bare is ABSENT or isinstance(bare, dict):
        raise Finish(successful({pin: visit.get(pin) for pin in pins} or visit.pins))
    raise Finish(successful({pins[0]: bare} if len(pins) == 1 else bare))


@kind("if", PLAIN, "condition", "condition branch", exits=lambda box: ("true", "false"), bare=("condition",))
def if_(visit: Visit) -> Exit:
    branch = "true" if visit.get("condition") else "false"
    return Exit(branch, {"branch": branch, "condition": visit.get("condition")})


def _cases(box: Box) -> dict[str, Any]:
    cases = map(as_object, as_list(box.config("switchConfig").get("cases")))
    return {f"case:{as_name(case.get('id'))}": case.get("value") for case in cases}


@kind("switch", PLAIN, "value", "value branch matched", exits=lambda box: [*_cases(box), "default"], bare=("value",))
def switch(visit: Visit) -> Exit:
    value, wanted = visit.get("value"), visit.text("value")
    for branch, case in _cases(visit.box).items():
        if case is not None and text(case) == wanted:
            return Exit(branch, {"branch": branch, "value": value, "matched": wanted})
    return Exit("default", {"branch": "default", "value": value})


@kind("loop_limit", PLAIN, "max", "count branch", exits=lambda box: ("again", "limit_reached"))
def loop_limit(visit: Visit) -> Exit:
    """The count starts afresh once the limit is reached, and in each pass of a loop around it."""
    most = max(0, int(visit.number("max", 3))) if visit.box.is_fed("max") else 3
    occasion = visit.step.scope.context.get(_PASS)
    count = (visit.remembered("count", occasion) or 0) + 1
    visit.remember("count", occasion, count if count <= most else 0)
    branch = "again" if count <= most else "limit_reached"
    return Exit(branch, {"branch": branch, "count": min(count, most)})


@kind("set_var", CONTROL, "name value", "value")
async def set_var(visit: Visit) -> dict[str, Any]:
    zero = {"boolean": False, "number": 0, "string": ""}.get(as_name(visit.box.inputs.get("value")))
    value = visit.get("value", zero)
    await visit.assign(visit.text("name"), value)
    return {"value": value}


async def _run_pass(visit: Visit, **current: Any) -> None:
    step = visit.step
    visit.add_to_pipeline(current)
    step.publish(visit.pipeline)
    visit.leave("loop")
    await step.run_body(index=current["index"], context={**step.scope.context, _PASS: (step.place, current["index"])})


def _done(visit: Visit) -> Exit:
    """The last pass's item and index stay readable."""
    return Exit("done", visit.step.scope.names.get(visit.box.id, {}))


@kind("loop", CONTROL, "items", "item index total", **_LOOP)
async def loop(visit: Visit) -> Exit:
    items = as_list(visit.get("items"))
    for index, item in enumerate(items if "loop" in visit.box.exits else ()):
        await _run_pass(visit, item=item, index=index, total=len(items))
    return _done(visit)


@kind("for", CONTROL, "start end step", "i index total", **_LOOP)
async def for_(visit: Visit) -> Exit:
    i, end = visit.number("start"), visit.number("end")
    stride = 1.0 if visit.get("step") is None else visit.number("step")
    if not stride:
        raise NodeError('its pin "step" cannot be 0')
    if (passes := max(0, (end - i) / stride)) > MAX_PASSES:
        raise NodeError(f"going from {i:g} to {end:g} by {stride:g} takes over {MAX_PASSES:,} passes")
    for index in range(MAX_PASSES if "loop" in visit.box.exits else 0):
        if (i >= end) if stride > 0 else (i <= end):
            break
        await _run_pass(visit, i=i, index=index, total=math.ceil(passes))
        i += stride
    return _done(visit)


@kind("while", CONTROL, "condition", "index item", bare=("condition",), **_LOOP)
async def while_(visit: Visit) -> Exit:
    index = 0
    while visit.get("condition") and "loop" in visit.box.exits:
        if index == MAX_PASSES:
            raise NodeError(f"its condition still holds after {MAX_PASSES:,} passes; make the body change it")
        pipeline = None if visit.pipeline is ABSENT else visit.pipeline
        await _run_pass(visit, item=as_object(pipeline).get("item", pipeline), index=index)
        await read_pins(visit)
        index += 1
    return _done(visit)


class _Restart(Exception):
    """A wire led from a branch back to its sequence, which drops the other branches and starts again."""

    def __init__(self, box: Box) -> None:
        self.box = box


def _branches(box: Box) -> list[str]:
    names = [name for name in box.exits if name.startswith("then:")]
    return sorted(names, key=lambda name: int(name.removeprefix("then:")))


async def _run_branch(box: Box, step: Step, branch: str) -> None:
    Visit(step, box).leave(branch)
    await step.run_body(box.exits[branch].id)


def _branch_steps(step: Step) -> Iterator[Step]:
    """Two branches may lead to one node, so each has a place of its own in the journal."""
    for index in range(MAX_PASSES):
        yield Step(step.attempt, step.scope, f"{step.place}[{index}]", step.node)
    raise NodeError(f"it has run {MAX_PASSES:,} branches; put a loop limit on the wire that returns to it")


async def _in_sequence(visit: Visit) -> None:
    if visit.remembered("running", None):
        raise _Restart(visit.box)
    visit.remember("running", None, True)
    steps = _branch_steps(visit.step)
    try:
        while True:
            try:
                for branch in _branches(visit.box):
                    await _run_branch(visit.box, next(steps), branch)
                return
            except _Restart as restart:
                if restart.box is not visit.box:
                    raise
    finally:
        visit.remember("running", None, False)


@kind("sequence", CONTROL, outputs="", exits=lambda box: ("then:0", "then:1"))
async def sequence(visit: Visit) -> dict[str, Any]:
    await _in_sequence(visit)
    return {}


@kind("parallel", CONTROL, outputs="", exits=lambda box: ("then:0", "then:1", "completed"))
async def parallel(visit: Visit) -> Exit:
    box, step, branches = visit.box, visit.step, _branches(visit.box)
    if are_independent(box, [box.exits[name] for name in branches], visit.pins, step.attempt.program):
        await visit.concurrently(branches, partial(_run_branch, box))
    else:
        await _in_sequence(visit)
    return Exit("completed")


@kind(
    "subflow",
    EFFECT,
    "input vars inherit_context",
    "child_output sub_run_id",
    own_inputs=True,
    kept="output",
    variables=lambda box: ["context"],
)
async def subflow(visit: Visit) -> dict[str, Any]:
    step, box, flow_id = visit.step, visit.box, visit.box.called_flow
    given = _child_variables(visit)
    is_editors = isinstance(step.attempt.program.flows[flow_id].result, Ending)
    whole = await step.call(flow_id, {GIVEN: given} if is_editors else given)
    output = visit.built(whole).get("result", whole)
    named = [pin for pin in box.outputs if pin not in ("output", *box.kind.outputs)]
    if isinstance(output, dict):
        outputs = dict.fromkeys(named) | output
    else:
        outputs = dict.fromkeys(named, output) if len(named) == 1 else {}
    return outputs | {"output": output, "child_output": whole, "sub_run_id": digest(step.place)[:12]}


def _child_variables(visit: Visit) -> dict[str, Any]:
    objects = [pin for pin in ("vars", "input") if isinstance(visit.get(pin), dict)]
    declared = [pin for pin in visit.box.inputs if pin not in _NOT_FOR_THE_CHILD]
    base = visit.pins[objects[0]] if objects else ({} if declared else visit.pins)
    given = base | {pin: visit.pins[pin] for pin in declared if pin in visit.pins and pin not in objects}
    if visit.get("inherit_context", visit.box.config("effectConfig").get("inherit_context")):
        context = as_object(given.get("context"))
        inherited = as_object(visit.step.scope.variables.get("context")).get("messages")
        given["context"] = context | {"messages": as_list(context.get("messages") or inherited)}
    return {name: value for name, value in given.items() if name not in _NOT_FOR_THE_CHILD}
