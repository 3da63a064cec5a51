"""Finds what is wrong in flows that have been read, before any of them runs."""

from collections.abc import Collection, Iterable, Mapping

from flowrun.flow.declare import Shape
from flowrun.flow.files import Where
from flowrun.flow.model import Flow, Node, Program
from flowrun.flow.order import Order, analyse, keeps_body_apart
from flowrun.flow.schemas import schema_fault
from flowrun.flow.values import Literal, Read, Value, members
from flowrun.hints import guess, suggest

# Bodies and subflows inside one another, counted together.
MAX_DEPTH = 64

# The inputs and outputs that each known interface asks for.
INTERFACES = {
    "abstractcode.agent.v1": (("prompt", "provider", "model"), ("response", "success", "meta")),
    "abstractresearch.deep.v1": ((), ()),
}
_MAY_ADD_KEYS = {"allOf", "anyOf", "oneOf", "if", "$ref", "dependentSchemas"}


def shape_of_schema(schema: Value | None) -> Shape:
    """The keys that a schema lists, unless it says that there may be others. It may hold expressions."""
    keywords = members(schema) or {}
    properties = members(keywords.get("properties"))
    allows_others = keywords.get("additionalProperties", Literal(False)) != Literal(False)
    if not properties or allows_others or keywords.keys() & _MAY_ADD_KEYS:
        return None
    return {key: shape_of_schema(member) for key, member in properties.items()}


def shape_of_value(value: Value | None) -> Shape:
    known = members(value)
    return {key: shape_of_value(member) for key, member in known.items()} if known else None


def shape_of_node(node: Node, program: Program) -> Shape:
    shape = node.type.shape(node, program) if node.type.shape else dict.fromkeys(node.type.outputs)
    return {**shape, "error": None} if shape is not None and "error" in node.exits else shape


def check_nodes(flow: Flow, program: Program) -> None:
    """The checks that hold for either spelling: tools, schemas, and each node type's own."""
    fault, tools = program.files.fault, program.catalog.tools
    for index, name in enumerate(flow.tools or ()):
        if name not in tools:
            fault(flow.where / "tools" / index, f'no tool "{name}"; {suggest(name, tools)}')
    # A misspelt tool has been reported, and counts as the one that was meant.
    allowlists = {
        each.id: {name if name in tools else guess(name, tools) for name in set(each.tools)}
        for each in (flow, program.root)
        if each.tools is not None
    }
    for node in flow.nodes.values():
        program.files.spend(node.where)
        for where, name in node.with_role("tool"):
            if name not in tools:
                fault(where, f'no tool "{name}"; {suggest(name, tools)}')
            elif lacking := [f'"{owner}"' for owner, allowed in allowlists.items() if name not in allowed]:
                fault(where, f'"{name}" is outside the allowlist; add it to the "tools" of {" and ".join(lacking)}')
        for pin in node.type.pins.values():
            if pin.role == "schema" and (schema := node.literal(pin.name)) and (problem := schema_fault(schema)):
                fault(node.where / pin.name, f"this is not a JSON Schema: {problem}")
        for where, problem in node.type.check(node, program) if node.type.check else ():
            fault(where, problem)


class CompactChecks:
    """The checks of a compact flow's interfaces, order, references and variables.

    Reading has already found a fault in the names `in_doubt`, and in the edges meant for the `unplaced` nodes.
    """

    def __init__(self, flow: Flow, program: Program, in_doubt: Collection[str], unplaced: Collection[str]) -> None:
        self.flow, self.program, self.fault = flow, program, program.files.fault
        self.in_doubt, self.unplaced = in_doubt, unplaced
        self.writers: dict[str, list[Node]] = {}
        # For each variable and each fork around its writers: a writer in each branch.
        self.forked: dict[str, dict[str, dict[str, str]]] = {}
        self.shapes = {name: shape_of_schema(Literal(schema)) for name, schema in flow.inputs.items()}
        for node in flow.nodes.values():
            program.files.spend(node.where)
            self.shapes[node.id] = shape_of_node(node, program)
            for _, name in node.with_role("variable"):
                self.writers.setdefault(name.removeprefix("vars.").partition(".")[0], []).append(node)
        # A variable that is not yet set reads as null.
        flow.variables = dict.fromkeys(self.writers) | flow.variables
        untyped = any(not node.type.name for node in flow.nodes.values())  # any of which may set one
        self.shapes["vars"] = None if untyped else dict.fromkeys(flow.variables)

    def run(self, unbraced: Mapping[Where, str]) -> None:
        flow = self.flow
        self._check_interfaces()
        order = analyse(flow, self.fault, MAX_DEPTH, self.unplaced)
        if order:
            self._check_writers(order)
        for node in flow.nodes.values():
            for name, value in node.pins.items():
                self._check_reads(value.reads(), order, node, node.type.pins[name].lazy)
        self._check_reads(flow.result.reads(), order)
        for requirement in flow.requirements:
            self._check_reads(requirement.condition.reads())
        for where, text in unbraced.items():
            root, *keys = path = text.removeprefix("$").split(".")
            if keys[0] in (self.shapes.get(root) or ()) and all(key.isidentifier() for key in keys):
                self.fault(where, f'this is the text "{text}"; for its value, write "{{{{ {".".join(path)} }}}}"')

    def _check_interfaces(self) -> None:
        flow = self.flow
        for index, name in enumerate(flow.interfaces):
            where = flow.where / "interfaces" / index
            # Other hosts have interfaces of their own, and later versions of these.
            if name not in INTERFACES and (meant := guess(name, INTERFACES, 0.9)) and meant[-2:] == name[-2:]:
                self.fault(where, f'no interface "{name}"; did you mean "{meant}"?')
            inputs, outputs = INTERFACES.get(name, ((), ()))
            for key, wanted, present in (("inputs", inputs, flow.inputs), ("outputs", outputs, flow.outputs)):
                if missing := ", ".join(f'"{pin}"' for pin in wanted if pin not in present):
                    self.fault(where, f'{name} needs {missing} among the "{key}"; add them, or drop the interface')

    def _check_reads(
        self, reads: Iterable[Read], order: Order | None = None, reader: Node | None = None, lazy: bool = False
    ) -> None:
        """With no `reader`, they are read when the flow has ended."""
        for read in reads:
            if read.path[0] in self.in_doubt:
                continue
            self.program.files.spend(read.where)
            self._check_keys(read)
            if order is None or (reader and reader.id not in order.bit):
                continue
            if read.path[0] in order.bit:
                self._check_has_run(read, order, reader, lazy)
            elif reader and read.path[0] == "vars" and len(read.path) > 1:
                self._check_variable(read, order, reader)

    def _check_keys(self, read: Read) -> None:
        name, shape = read.path[0], self.shapes[read.path[0]]
        for depth, key in enumerate(read.path[1:], 1):
            if shape is None:
                return
            if key not in shape:
                remedy = suggest(key, shape) if shape else "it gives nothing"
                if (depth, key) == (1, "error") and name in self.flow.nodes:
                    remedy = f'for that, add an edge "{name}.error -> …"'
                elif name == "vars" and not shape:
                    remedy = 'give it a first value in "vars", or set it with a set_var node'
                if key != "error" or name not in self.unplaced:
                    self.fault(read.where, f'{".".join(read.path[:depth])} has no "{key}"; {remedy}')
                return
            shape = shape[key]

    def _check_variable(self, read: Read, order: Order, reader: Node) -> None:
        variable = read.path[1]
        for fork, start in order.enclosing(reader.id):
            writers = self.forked.get(variable, {}).get(fork, {})
            if len(writers) == 1 and start not in writers:  # with several, the fault is theirs
                [writer] = writers.values()
                problem = f'"{writer}" sets vars.{variable} in another branch of "{fork}"'
                self.fault(read.where, f'{problem}; read it after "{fork}.done"')

    def _check_has_run(self, read: Read, order: Order, reader: Node | None, lazy: bool) -> None:
        """Also notes, for the run, what is read of a node from inside it."""
        name = read.path[0]
        visible = order.before[reader.id] if reader else order.within[None]
        if reader and lazy and reader.type.body:
            visible |= order.bit[reader.id] | order.inside(reader)
        around = {owner for owner, _ in order.enclosing(reader.id)} if reader else set()
        if name in around or (reader and name == reader.id):
            self.flow.nodes[name].read_inside.update(read.path[1:2] or self.shapes[name] or ())
        if visible & order.bit[name]:
            return
        apart = [owner for owner, _ in order.enclosing(name) if keeps_body_apart(self.flow.nodes[owner])]
        if reader and (owner := _fork_between(order, reader.id, name)):
            self.fault(read.where, f'"{name}" runs in another branch of "{owner}"; read it after "{owner}.done"')
        elif apart and apart[-1] not in around:
            self.fault(read.where, f'"{name}" runs once for each item of "{apart[-1]}"; "collect" what you need')
        elif reader and name == reader.id:
            self.fault(read.where, f'"{name}" cannot read its own outputs here; move this to a later node')
        elif not self.unplaced:
            self.fault(read.where, f'"{name}" cannot have run yet here; put it earlier in the edges')

    def _check_writers(self, order: Order) -> None:
        for name, writers in self.writers.items():
            for writer in writers:
                for owner, start in order.enclosing(writer.id):
                    branches = self.forked.setdefault(name, {}).setdefault(owner, {})
                    branches.setdefault(start, writer.id)
                    if keeps_body_apart(self.flow.nodes[owner]):
                        self.fault(writer.where, f'every item of "{owner}" would set "{name}"; use its "collect"')
                    elif start != next(iter(branches)):
                        self.fault(writer.where, f'two branches of "{owner}" set "{name}"; give each its own variable')


def _fork_between(order: Order, one: str, other: str) -> str | None:
    """The node, if any, that runs the two in different branches."""
    branches = dict(order.enclosing(one))
    return next((owner for owner, start in order.enclosing(other) if branches.get(owner, start) != start), None)
