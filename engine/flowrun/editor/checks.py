"""The faults of a drawing that the editor's own runtime would run as null, or for ever."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter

from flowrun.editor.drawing import EXEC_OUT, WHOLE, Box, Wire, following, pure_sources, reach
from flowrun.editor.values import as_name
from flowrun.flow.declare import Problems
from flowrun.flow.model import Program
from flowrun.hints import guess, suggest

_MOST_GUESSES = 200


class _Slips:
    """Tells a slip from a name of its own. Comparing is slow, so past any real flow's need, none is taken for one."""

    def __init__(self) -> None:
        self._left = _MOST_GUESSES

    def is_one(self, name: str, known: Iterable[str]) -> bool:
        self._left -= 1
        return self._left >= 0 and guess(name, known, cutoff=0.8) is not None


def problems(steps: Collection[Box], boxes: Collection[Box]) -> Problems:
    """`steps` are the boxes that execution reaches, and `boxes` are those with the pure ones that they read."""
    slips = _Slips()
    for box in boxes:
        yield from _pin_problems(box, slips)
    yield from _data_cycles(boxes)
    yield from _endless_cycles(steps)
    yield from _wires_back_to_loops(steps)


def _pin_problems(box: Box, slips: _Slips) -> Problems:
    kind, data = box.kind, box.where / "data"
    known = dict.fromkeys([*kind.inputs, *(box.inputs if kind.own_inputs else ())])
    takes_any = kind.undeclared_inputs or (kind.own_inputs and not box.inputs)
    # Each pin that is given a value, where, and whether an unknown name is let pass unless it is a slip.
    fed = [(pin, wire.where / "targetHandle", takes_any) for pin, wire in box.all_wires()]
    fed += [(pin, data / "pinExpressions" / pin, takes_any) for pin in box.expressions]
    # The editor keeps the defaults of pins that were removed, so only a near miss counts among those.
    fed += [(pin, data / "pinDefaults" / pin, True) for pin in box.defaults]
    unfed = sorted(known.keys() - {pin for pin, _, _ in fed})
    for pin, where, tolerated in fed:
        if pin not in known and (not tolerated or (pin not in box.inputs and slips.is_one(pin, unfed))):
            yield where, f'the {kind.name} node "{box.id}" has no input "{pin}"; {suggest(pin, known)}'
    for _, wire in box.all_wires():
        yield from _handle_problems(wire, slips)
    if kind.name == "code" and as_name(box.written("permissions")).lower() not in ("", "sandbox"):
        yield data / "pinDefaults" / "permissions", 'code always runs in the sandbox; set "permissions" to "sandbox"'
    if kind.name == "subflow" and not box.called_flow:
        yield box.where, f'the subflow node "{box.id}" names no flow; give its data a "subflowId"'


def _handle_problems(wire: Wire, slips: _Slips) -> Problems:
    source, handle = wire.source, wire.handle
    known, is_open = source.handles
    if handle in WHOLE or handle in known or source.kind.name == "subflow":
        return
    # Any key of an object that only the run will tell may be read, unless it looks like a slip.
    if is_open and ((source.code and repr(handle) in source.code.text) or not slips.is_one(handle, known)):
        return
    problem = f'the {source.kind.name} node "{source.id}" has no output "{handle}"'
    yield wire.where / "sourceHandle", f"{problem}; {suggest(handle, known)}"


def subflow_problems(box: Box, readers: Iterable[Wire], program: Program) -> Problems:
    """A subflow's outputs are known only once the flow that it calls has been read."""
    flow = program.flows.get(box.called_flow)
    if flow is None or not flow.outputs or "result" in flow.outputs:
        return
    known, slips = dict.fromkeys([*flow.outputs, *box.kind.outputs, *WHOLE]), _Slips()
    for wire in readers:
        handle = wire.handle
        if handle not in known and (handle not in box.outputs or slips.is_one(handle, known)):
            yield wire.where / "sourceHandle", f'"{flow.id}" has no output "{handle}"; {suggest(handle, known)}'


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


def _wires_back_to_loops(steps: Collection[Box]) -> Problems:
    for box in steps:
        if "loop" in box.exits and box in reach([box.exits["loop"]], following):
            yield box.where, f'a wire leads from the body of "{box.id}" back to it; remove it: a body returns by itself'
