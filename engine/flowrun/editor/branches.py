"""Tells whether the branches of a `parallel` give the same result at once as one after another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from flowrun.editor.drawing import Box, Manner, following, pure_sources, reach
from flowrun.editor.values import ABSENT, as_name, keys_of
from flowrun.flow.model import Program

# Something that branches may share: its sort and its name. The name "" stands for every one of the sort.
Shared = tuple[str, str]
_FILES: Shared = ("files", "")
_END: Shared = ("end", "")


@dataclass(frozen=True)
class _Footprint:
    reads: frozenset[Shared]
    writes: frozenset[Shared]
    takes: frozenset[Shared]  # the keys that it would take from the pipeline value that it starts with
    gives: frozenset[Shared]  # the keys of the pipeline values that it makes


_FOOTPRINTS: WeakKeyDictionary[Box, _Footprint] = WeakKeyDictionary()  # by the branch's first box


def are_independent(parallel: Box, starts: Sequence[Box], pipeline: Collection[str], program: Program) -> bool:
    reads, writes, gives = set[Shared](), {("node", parallel.id)}, set[Shared]()
    for start in starts:
        branch = _FOOTPRINTS.get(start) or _FOOTPRINTS.setdefault(start, _footprint(start, program))
        if _END in branch.writes or _meet(branch.writes, reads) or _meet(branch.writes | branch.reads, writes):
            return False
        # In sequence, a branch starts with the pipeline value that the one before it left.
        if gives and _meet(branch.takes, gives | {("key", key) for key in pipeline}):
            return False
        reads |= branch.reads
        writes |= branch.writes
        gives |= branch.gives
    return True


def _meet(one: Collection[Shared], other: Collection[Shared]) -> bool:
    return any(
        (sort, name) in second or (sort, "") in second
        for first, second in ((one, other), (other, one))
        for sort, name in first
    )


def _footprint(start: Box, program: Program) -> _Footprint:
    steps = reach([start], following)
    leading = reach([start], lambda box: () if box.kind.replaces_pipeline else following(box))
    return _Footprint(
        frozenset(each for box in reach(steps, pure_sources) for each in _reads(box)),
        frozenset(each for box in steps for each in _writes(box, program)),
        frozenset(("key", key) for box in leading for key in _takes(box)),
        frozenset(("key", key) for box in steps for key in _gives(box)),
    )


def _variable(name: object) -> Shared:
    return "variable", next(iter(keys_of(as_name(name))), "")


def _reads(box: Box) -> Iterator[Shared]:
    yield from (("node", wire.source.id) for _, wire in box.all_wires() if wire.source.is_exec)
    for expression in box.expressions.values():
        yield from map(_variable, [""] if expression.variables is None else expression.variables)
    if key := box.setting("inputKey"):
        yield _variable(key)
    yield from map(_variable, box.kind.variables(box))
    if box.kind.name == "import_workspace_file":
        yield _FILES


def _writes(box: Box, program: Program) -> Iterator[Shared]:
    yield "node", box.id
    if key := box.setting("outputKey"):
        yield _variable(key)
    if "out" in box.kind.needs or (box.kind.name == "subflow" and _writes_files(box.called_flow, program)):
        yield _FILES
    if box.kind.name == "set_var":
        yield _variable(box.written("name"))
    if box.kind.name == "on_flow_end":
        yield _END


def _writes_files(flow_id: str, program: Program) -> bool:
    def calls(caller: str) -> list[str]:
        return [called for node in program.flows[caller].nodes.values() for _, called in node.with_role("flow")]

    flows = (program.flows[each] for each in reach([flow_id], calls))
    return any("out" in node.type.needs for flow in flows for node in flow.nodes.values())


def _takes(box: Box) -> Iterator[str]:
    """The keys of the pipeline value that could become its pins."""
    if (box.code and "_input" in box.code.names) or (box.kind.own_inputs and not box.inputs and not box.code):
        yield ""
    for pin in {*box.kind.inputs, *box.inputs} - {"permissions"}:
        if not box.is_computed(pin) and (pin not in box.inputs or box.written(pin) is ABSENT):
            yield pin


def _gives(box: Box) -> Collection[str]:
    if box.kind.manner is Manner.PURE:
        return [""]
    return [*box.kind.outputs, "branch"] if box.kind.replaces_pipeline or "loop" in box.exits else []
