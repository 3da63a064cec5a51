"""Finds what is wrong in flows that have been read, before any of them runs."""

from collections.abc import Iterable

from flowrun.errors import suggest
from flowrun.flow.declare import Shape
from flowrun.flow.model import Flow, Node, Program
from flowrun.flow.order import Order, analyse, keeps_body_apart
from flowrun.flow.schemas import schema_fault
from flowrun.flow.values import Literal, Read, Value, members

# Bodies and subflows inside one another, counted together.
MAX_DEPTH = 64

# The inputs and outputs that each known interface asks for.
INTERFACES = {
    "abstractcode.agent.v1": (("prompt", "provider", "model"), ("response", "success", "meta")),
    "abstractresearch.deep.v1": ((), ()),
}


def shape_of_schema(schema: object) -> Shape:
    if not isinstance(schema, dict) or not isinstance(schema.get("properties"), dict):
        return None
    if schema.get("additionalProperties"):
        return None
    return {key: shape_of_schema(member) for key, member in schema["properties"].items()}


def shape_of_value(value: Value | None) -> Shape:
    known = members(value)
    return {key: shape_of_value(member) for key, member in known.items()} if known else None


def shape_of_node(node: Node, program: Program) -> Shape:
    shape = node.type.shape(node, program) if node.type.shape else dict.fromkeys(node.type.outputs)
    return {**shape, "error": None} if shape is not None and "error" in node.exits else shape


def check_names(flow: Flow, program: Program) -> None:
    """The checks that hold for either spelling: tools and schemas."""
    fault, tools = program.files.fault, program.catalog.tools
    allowed = set(program.tools) if flow.tools is None else {*program.tools} & {*flow.tools}
    for name in flow.tools or ():
        if name not in tools:
            fault(flow.where / "tools", f'no tool "{name}"; {suggest(name, tools)}')
    for node in flow.nodes.values():
        for where, name in node.with_role("tool"):
            if name not in tools:
                fault(where, f'no tool "{name}"; {suggest(name, tools)}')
            elif name not in allowed:
                fault(where, f'"{name}" is outside the allowlist; add it to the "tools" of "{program.root.id}"')
        for pin in node.type.pins.values():
            if pin.role == "schema" and (schema := node.literal(pin.name)) and (problem := schema_fault(schema)):
                fault(node.where / pin.name, f"this is not a JSON Schema: {problem}")
        for where, problem in node.type.check(node, program) if node.type.check else ():
            fault(where, problem)


class CompactChecks:
    """The checks of a compact flow's interfaces, order, references and variables."""

    def __init__(self, flow: Flow, program: Program) -> None:
        self.flow, self.program, self.fault = flow, program, program.files.fault
        self.writers: dict[str, list[Node]] = {}
        self.shapes: dict[str, Shape] = {name: shape_of_schema(schema) for name, schema in flow.inputs.items()}
        for node in flow.nodes.values():
            self.shapes[node.id] = shape_of_node(node, program)
            for _, name in node.with_role("variable"):
                self.writers.setdefault(name.partition(".")[0], []).append(node)
        # A variable that is not yet set reads as null.
        flow.variables = dict.fromkeys(self.writers) | flow.variables
        self.shapes["vars"] = dict.fromkeys(flow.variables)

    def run(self) -> None:
        flow = self.flow
        self._check_interfaces()
        order = analyse(flow, self.fault, MAX_DEPTH)
        for node in flow.nodes.values():
            for name, value in node.pins.items():
                pin = node.type.pins[name]
                if pin.role in ("flow", "variable", "code") and list(value.reads()):
                    self.fault(node.where / name, f'"{name}" must be written out, with no {{{{ }}}}')
                if pin.lazy and name == "condition" and isinstance(value, Literal) and isinstance(value.value, str):
                    self.fault(node.where / name, "this text is always true; an expression goes in {{ }}")
                self._check_reads(value.reads(), order, node, pin.lazy)
        self._check_reads(flow.result.reads(), order, None, False)
        if order:
            self._check_writers(order)

    def _check_interfaces(self) -> None:
        flow = self.flow
        for name in flow.interfaces:
            inputs, outputs = INTERFACES.get(name, ((), ()))
            for key, wanted, present in (("inputs", inputs, flow.inputs), ("outputs", outputs, flow.outputs)):
                if missing := ", ".join(f'"{pin}"' for pin in wanted if pin not in present):
                    self.fault(flow.where / "interfaces", f'{name} needs {missing} among the "{key}"')

    def _check_reads(self, reads: Iterable[Read], order: Order | None, reader: Node | None, lazy: bool) -> None:
        for read in reads:
            shape = self.shapes[read.path[0]]
            for depth, key in enumerate(read.path[1:], 1):
                if shape is not None and key not in shape:
                    self.fault(read.where, f'{".".join(read.path[:depth])} has no "{key}"; {suggest(key, shape)}')
                    break
                shape = None if shape is None else shape[key]
            if order and (reader is None or reader.id in order.bit):
                self._check_has_run(read, order, reader, lazy)

    def _check_has_run(self, read: Read, order: Order, reader: Node | None, lazy: bool) -> None:
        name = read.path[0]
        if name == "vars" and reader and len(read.path) > 1:
            for writer in self.writers.get(read.path[1], ()):
                if fork := self._fork_between(order, reader.id, writer.id):
                    problem = f'"{writer.id}" sets vars.{read.path[1]} in another branch of "{fork}"'
                    self.fault(read.where, f'{problem}; read it after "{fork}.done"')
        if name not in order.bit:
            return
        visible = order.before[reader.id] if reader else order.within[None]
        if reader and lazy and reader.type.body:
            visible |= order.bit[reader.id] | order.inside(reader)
        around = {owner for owner, _ in order.enclosing(reader.id)} if reader else set()
        if name in around or (reader and name == reader.id):
            self.flow.nodes[name].read_inside.update(read.path[1:2] or self.shapes[name] or ())
        if visible & order.bit[name]:
            return
        apart = [owner for owner, _ in order.enclosing(name) if keeps_body_apart(self.flow.nodes[owner])]
        if reader and (fork := self._fork_between(order, reader.id, name)):
            self.fault(read.where, f'"{name}" runs in another branch of "{fork}"; read it after "{fork}.done"')
        elif apart and apart[-1] not in around:
            self.fault(read.where, f'"{name}" runs once for each item of "{apart[-1]}"; "collect" what you need')
        else:
            self.fault(read.where, f'"{name}" cannot have run yet here; put it earlier in the edges')

    def _fork_between(self, order: Order, one: str, other: str) -> str | None:
        """The node, if any, that runs the two in different branches."""
        branches = dict(order.enclosing(one))
        return next((owner for owner, start in order.enclosing(other) if branches.get(owner, start) != start), None)

    def _check_writers(self, order: Order) -> None:
        for name, writers in self.writers.items():
            branches: dict[str, str] = {}
            for writer in writers:
                for owner, start in order.enclosing(writer.id):
                    if keeps_body_apart(self.flow.nodes[owner]):
                        self.fault(writer.where, f'every item of "{owner}" would set "{name}"; use its "collect"')
                    elif branches.setdefault(owner, start) != start:
                        self.fault(writer.where, f'two branches of "{owner}" set "{name}"; give each its own variable')
