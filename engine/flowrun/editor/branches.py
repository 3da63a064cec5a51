"""Tells whether the branches of a `parallel` give the same result at once as one after another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from flowrun.editor.checks import called_flow
from flowrun.editor.drawing import ABSENT, Box, Manner, as_name, as_object, following, pure_sources, reach
from flowrun.editor.templates import first_key, placeholders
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


def are_independent(parallel: Box, starts: Sequence[Box], pipeline: Collection[str], program: Program) -> bool:
    reads, writes, gives = set[Shared](), {("node", parallel.id)}, set[Shared]()
    for start in starts:
        branch = _footprint(start, program)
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


def _replaces_pipeline(box: Box) -> bool:
    return box.kind.manner in (Manner.PURE, Manner.PLAIN)


@lru_cache(maxsize=256)
def _footprint(start: Box, program: Program) -> _Footprint:
    steps = reach([start], following)
    leading = reach([start], lambda box: () if _replaces_pipeline(box) else following(box))
    return _Footprint(
        frozenset(each for box in reach(steps, pure_sources) for each in _reads(box)),
        frozenset(each for box in steps for each in _writes(box, program)),
        frozenset(("key", key) for box in leading for key in _takes(box)),
        frozenset(("key", key) for box in steps for key in _gives(box)),
    )


def _variable(name: object) -> Shared:
    return "variable", first_key(as_name(name))


def _reads(box: Box) -> Iterator[Shared]:
    yield from (("node", wire.source.id) for _, wire in box.all_wires() if wire.source.is_exec)
    for expression in box.expressions.values():
        yield from map(_variable, [""] if expression.variables is None else expression.variables)
    if key := box.setting("inputKey"):
        yield _variable(key)
    match box.kind.name:
        case "get_var":
            yield _variable(box.written("name"))
        case "var_decl" | "bool_var":
            declared = box.data.get("literalValue")
            yield _variable(as_object(declared).get("name", declared))
        case "get_context" | "llm_call" | "agent" | "subflow":
            yield _variable("context")
        case "string_template":
            template = box.written("template")
            yield from map(_variable, placeholders(template) if isinstance(template, str) else [""])
        case "on_flow_start":
            yield _variable("")
        case "import_workspace_file":
            yield _FILES


def _writes(box: Box, program: Program) -> Iterator[Shared]:
    yield "node", box.id
    if key := box.setting("outputKey"):
        yield _variable(key)
    if "out" in box.kind.needs or (box.kind.name == "subflow" and _writes_files(called_flow(box), program)):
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
    if (box.code and "_input" in box.code.names) or (box.kind.own_inputs and not box.inputs and not box.code):
        yield ""
    for pin in {*box.kind.inputs, *box.inputs} - {"permissions"}:
        if not box.is_computed(pin) and (pin not in box.inputs or box.written(pin) is ABSENT):
            yield pin


def _gives(box: Box) -> Collection[str]:
    if box.kind.manner is Manner.PURE:
        return [""]
    return [*box.kind.outputs, "branch"] if _replaces_pipeline(box) or "loop" in box.exits else []
