"""The faults of a drawing that the editor's own runtime would run as null, or for ever."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from flowrun.editor.drawing import EXEC_OUT, WHOLE, Box, Wire, as_name, following, pure_sources, reach
from flowrun.errors import suggest
from flowrun.flow.declare import Problems
from flowrun.flow.files import MAX_FAULTS
from flowrun.flow.model import Program

# These make use of pins that are wired though not declared.
_TAKE_ANY_PIN = ("code", "make_object", "string_template")
_MOST_COMPARED = 200


def problems(steps: Collection[Box], boxes: Collection[Box]) -> Problems:
    """`steps` are the boxes that execution reaches, and `boxes` are those with the pure ones that they read."""
    found = (problem for box in boxes for problem in _pin_problems(box))
    yield from (problem for _, problem in zip(range(MAX_FAULTS), found, strict=False))
    yield from _data_cycles(boxes)
    yield from _endless_cycles(steps)
    yield from _wires_out_of_loops(steps)


def _resembles(name: str, known: Iterable[str]) -> bool:
    return bool(get_close_matches(name[:100], [each[:100] for each in known][:_MOST_COMPARED], n=1, cutoff=0.8))


def _pin_problems(box: Box) -> Problems:
    kind, data = box.kind, box.where / "data"
    known = dict.fromkeys([*kind.inputs, *(box.inputs if kind.own_inputs else ())])
    takes_any = kind.name in _TAKE_ANY_PIN or (kind.own_inputs and not box.inputs)
    unfed = [pin for pin in list(known)[:_MOST_COMPARED] if not box.is_fed(pin)]
    fed = [(pin, wire.where / "targetHandle", takes_any) for pin, wire in box.all_wires()]
    fed += [(pin, data / "pinExpressions" / pin, takes_any) for pin in box.expressions]
    # The editor keeps the defaults of pins that were removed, so only a near miss counts among those.
    fed += [(pin, data / "pinDefaults" / pin, True) for pin in list(box.defaults)[:_MOST_COMPARED]]
    for pin, where, tolerated in fed:
        if pin not in known and (not tolerated or (pin not in box.inputs and _resembles(pin, unfed))):
            yield where, f'the {kind.name} node "{box.id}" has no input "{pin}"; {suggest(pin, known)}'
    for _, wire in box.all_wires():
        yield from _handle_problems(wire)
    if kind.name == "code" and as_name(box.written("permissions")).lower() not in ("", "sandbox"):
        yield data / "pinDefaults" / "permissions", 'code always runs in the sandbox; set "permissions" to "sandbox"'
    if kind.name == "subflow" and not called_flow(box):
        yield box.where, f'the subflow node "{box.id}" names no flow; give its data a "subflowId"'


def _handle_problems(wire: Wire) -> Problems:
    source, handle = wire.source, wire.handle
    if handle in WHOLE or handle in source.kind.outputs or source.kind.name == "subflow":
        return
    own = source.kind.own_outputs(source)
    known = [*source.kind.outputs, *(source.outputs if own is None else own)]
    if handle in known:
        return
    # Any key of an object that only the run will tell may be read, unless it looks like a slip.
    if own is None and ((source.code and repr(handle) in source.code.text) or not _resembles(handle, [*known, *WHOLE])):
        return
    problem = f'the {source.kind.name} node "{source.id}" has no output "{handle}"'
    yield wire.where / "sourceHandle", f"{problem}; {suggest(handle, known)}"


def called_flow(box: Box) -> str:
    return box.setting("subflowId", "flowId", "workflowId", "workflow_id")


def subflow_problems(box: Box, readers: Iterable[Wire], program: Program) -> Problems:
    """A subflow's outputs are known only once the flow that it calls has been read."""
    flow = program.flows.get(called_flow(box))
    if flow is None or not flow.outputs or "result" in flow.outputs:
        return
    known = [*flow.outputs, *box.kind.outputs, *WHOLE]
    for wire in readers:
        if wire.handle not in known and (wire.handle not in box.outputs or _resembles(wire.handle, known)):
            yield (
                wire.where / "sourceHandle",
                f'"{flow.id}" has no output "{wire.handle}"; {suggest(wire.handle, known)}',
            )


def _cycle(graph: dict[Box, list[Box]]) -> list[Box]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _path(cycle: Iterable[Box]) -> str:
    return " -> ".join([box.id for box in cycle][:12])


def _data_cycles(boxes: Collection[Box]) -> Problems:
    if cycle := _cycle({box: list(pure_sources(box)) for box in boxes}):
        yield cycle[0].where, f"{_path(cycle)} is a circle of data wires; keep the value in a variable instead"


def _endless_cycles(steps: Collection[Box]) -> Problems:
    """A cycle that waits, as a chat does, is left to the bound on passes."""
    onward = {box: [box.exits[EXEC_OUT]] for box in steps if EXEC_OUT in box.exits and not box.kind.waits}
    if cycle := _cycle(onward):
        yield cycle[0].where, f"{_path(reversed(cycle))} is a loop with no way out; put a loop limit on a wire of it"


def _wires_out_of_loops(steps: Collection[Box]) -> Problems:
    for box in steps:
        if "loop" in box.exits and box in reach([box.exits["loop"]], following):
            yield box.where, f'a wire leads from the body of "{box.id}" back to it; remove it: a body returns by itself'
