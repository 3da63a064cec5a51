"""Turns the editor's JSON into a drawing, and lowers its sugar: reroutes, loop limits and wires for one way in."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowrun.editor import python
from flowrun.editor.drawing import EXEC_IN, EXEC_OUT, KINDS, Box, Kind, Manner, Route, Wire, as_list, as_name, as_object
from flowrun.flow.data import json_type, preview
from flowrun.flow.files import MAX_FAULTS, Files, Unparsed, Where
from flowrun.flow.hints import suggest

MAX_NODES = 2_000
MAX_EDGES = 20_000

_ENDS = ("source", "sourceHandle", "target", "targetHandle")
_REROUTE = Kind("reroute", lambda visit: None, Manner.PURE)
# With no pins declared, the editor's runtime takes these for steps.
_STEPS_UNLESS_PINNED = ("code", "make_array")


@dataclass
class _Edge:
    source: str
    handle: str
    target: str
    pin: str
    where: Where
    data: dict[str, Any]


class Document:
    """Reads one flow, noting every fault and going on."""

    def __init__(self, document: dict[str, Any], where: Where, files: Files) -> None:
        self.document, self.where, self.files = document, where, files
        self.boxes: dict[str, Box] = {}
        self._refused: dict[str, tuple[str, Where]] = {}
        self._relayed: dict[str, _Edge] = {}
        for place, node in self._objects("nodes", MAX_NODES):
            self._add_box(node, place)
        edges = [edge for place, item in self._objects("edges", MAX_EDGES) if (edge := self._edge(item, place))]
        self._refuse_unknown(edges)
        self._connect([edge for edge in edges if edge.source in self.boxes and edge.target in self.boxes])

    def fault(self, where: Where, message: str) -> None:
        self.files.fault(where, message)
        if len(self.files.faults) >= MAX_FAULTS:
            raise Unparsed

    def entry(self) -> Box:
        steps = [box for box in self.boxes.values() if box.is_exec]
        if not steps:
            if not self._refused:
                self.fault(self.where / "nodes", "there is nothing to run; add an on_flow_start node")
            raise Unparsed
        named = self.boxes.get(as_name(self.document.get("entryNode")))
        led_to = {target for box in steps for target in box.exits.values()}
        return named if named and named.is_exec else next((box for box in steps if box not in led_to), steps[0])

    def compile(self, boxes: list[Box]) -> None:
        """Make the Python in these boxes ready to run."""
        library = self._library()
        for box in boxes:
            for pin, source in self._typed(box.data, "pinExpressions", {}, box.where / "data").items():
                if as_name(source):
                    with self._python(box.where / "data" / "pinExpressions" / pin, "expression"):
                        box.expressions[pin] = python.pin_expression(source.strip(), library)
            if box.kind.name == "code":
                self._compile_code(box)

    def _typed(self, holder: dict[str, Any], key: str, empty: Any, where: Where) -> Any:
        value = holder.get(key)
        if value is not None and not isinstance(value, type(empty)):
            self.fault(where / key, f'"{key}" must be a JSON {json_type(empty)}, not {preview(value)}')
        return value if isinstance(value, type(empty)) else empty

    def _objects(self, key: str, most: int) -> Iterator[tuple[Where, dict[str, Any]]]:
        items = self._typed(self.document, key, [], self.where)
        if len(items) > most:
            self.fault(self.where / key, f"a flow from the editor may have {most:,} {key}; split it into subflows")
            raise Unparsed
        for index, item in enumerate(items):
            if isinstance(item, dict):
                yield self.where / key / index, item
            else:
                self.fault(self.where / key / index, f'each of the "{key}" must be an object, not {preview(item)}')

    def _add_box(self, node: dict[str, Any], where: Where) -> None:
        name, type_name = as_name(node.get("id")), as_name(node.get("type"))
        if type_name.startswith("NodeType."):
            type_name = type_name.removeprefix("NodeType.").lower()
        kind = _REROUTE if type_name == "reroute" else KINDS.get(type_name)
        if not name or not type_name:
            self.fault(where, 'a node needs an "id" and a "type"')
        elif name in self.boxes or name in self._refused:
            self.fault(where / "id", f'"{name}" is already the id of an earlier node; choose another')
        elif kind is None:
            self._refused[name] = type_name, where / "type"
        else:
            box = self.boxes[name] = Box(name, kind, where, self._typed(node, "data", {}, where))
            box.defaults = self._typed(box.data, "pinDefaults", {}, where / "data")
            self._declare_pins(box)

    def _declare_pins(self, box: Box) -> None:
        types = []
        for side, declared in (("inputs", box.inputs), ("outputs", box.outputs)):
            for pin in map(as_object, self._typed(box.data, side, [], box.where / "data")):
                types.append(pin.get("type"))
                if (name := as_name(pin.get("id"))) and types[-1] != "execution":
                    declared[name] = types[-1]
        if box.kind.manner is Manner.PURE:
            box.is_exec = "execution" in types if types else box.kind.name in _STEPS_UNLESS_PINNED

    def _edge(self, item: dict[str, Any], where: Where) -> _Edge | None:
        ends = {key: as_name(item.get(key)) for key in _ENDS}
        if blank := [key for key, name in ends.items() if not name]:
            self.fault(where, f'this edge has no "{blank[0]}"; complete it or remove it')
            return None
        for key in ("source", "target"):
            self._check_node(ends[key], where / key)
        source, handle, target, pin = ends.values()
        return _Edge(source, handle, target, pin, where, as_object(item.get("data")))

    def _check_node(self, name: str, where: Where) -> None:
        if name not in self.boxes and name not in self._refused:
            self.fault(where, f'no node "{name}"; {suggest(name, self.boxes)}')

    def _refuse_unknown(self, edges: list[_Edge]) -> None:
        """One that nothing is wired to, such as a comment, could never have an effect."""
        used = {as_name(self.document.get("entryNode")), *(end for edge in edges for end in (edge.source, edge.target))}
        has_steps = any(box.is_exec for box in self.boxes.values())
        for name, (type_name, where) in self._refused.items():
            if name in used or not has_steps:
                hint = suggest(type_name, KINDS)
                remedy = "remove the node, or replace it with one that docs/editor-flows.md lists"
                remedy += f" ({hint})" if hint.startswith("did") else ""
                self.fault(where, f'flowrun has no editor node type "{type_name}" (node "{name}"); {remedy}')

    def _connect(self, edges: list[_Edge]) -> None:
        for edge in edges:
            if _REROUTE in (self.boxes[edge.source].kind, self.boxes[edge.target].kind) and _is_exec(edge):
                self.fault(edge.where, "a reroute carries data only; wire the execution pins directly")
            elif self.boxes[edge.target].kind is _REROUTE and self._relayed.setdefault(edge.target, edge) is not edge:
                self.fault(edge.where, f'the reroute "{edge.target}" already has a source; remove one wire')
        edges = [edge for edge in edges if self.boxes[edge.target].kind is not _REROUTE]
        for edge in edges:
            source, target = self.boxes[edge.source], self.boxes[edge.target]
            if _is_exec(edge):
                self._add_exit(source, target, edge)
            elif edge.pin in target.wires:
                self.fault(edge.where, f'the pin "{edge.pin}" of "{target.id}" already has a wire; remove one')
            elif wire := self._wire(edge.source, edge.handle, edge.where):
                target.wires[edge.pin] = wire
        for box in self.boxes.values():
            self._add_routes(box)
        limited = [edge for edge in edges if _is_exec(edge) and edge.data.get("loopLimit") is not None]
        limited_exits = {(edge.source, edge.handle) for edge in limited}
        for edge in limited:
            self._add_limit(edge, limited_exits)

    def _add_exit(self, source: Box, target: Box, edge: _Edge) -> None:
        exits = source.exit_names
        is_branch = "then:0" in exits and edge.handle.startswith("then:") and edge.handle[5:].isdecimal()
        if edge.pin != EXEC_IN:
            self.fault(edge.where / "targetHandle", f'an execution wire must lead to "{EXEC_IN}"')
        elif pure := [box.id for box in (source, target) if not box.is_exec]:
            self.fault(edge.where, f'"{pure[0]}" has no execution pins; wire it by its data pins alone')
        elif edge.handle not in exits and not (is_branch and len(edge.handle) < 12):
            problem = f'"{source.id}" has no exit "{edge.handle}"; {suggest(edge.handle, exits)}'
            self.fault(edge.where / "sourceHandle", problem)
        elif (first := source.exits.setdefault(edge.handle, target)) is not target:
            self.fault(edge.where, f'{source.id}.{edge.handle} already leads to "{first.id}"; use a sequence node')

    def _wire(self, source: str, handle: str, where: Where) -> Wire | None:
        """A wire from the first node upstream that is no reroute. A reroute with no source feeds nothing."""
        passed: list[str] = []
        while self.boxes[source].kind is _REROUTE:
            if (edge := self._relayed.get(source)) is None:
                return None
            if len(passed) > len(self._relayed):
                self.fault(where, f'the reroute "{source}" leads back to itself; remove a wire')
                del self._relayed[source]
                return None
            passed.append(source)
            source, handle, where = edge.source, edge.handle, edge.where
        for name in passed:  # so that a long chain is walked only once
            self._relayed[name] = replace(self._relayed[name], source=source, handle=handle, where=where)
        return Wire(self.boxes[source], handle, where)

    def _add_routes(self, box: Box) -> None:
        routes = {
            as_name(each.get("key")): _end_of(each) for each in map(as_object, as_list(box.data.get("entryRoutes")))
        }
        for pin, overrides in box.config("inputRouteOverrides").items():
            for key, override in as_object(overrides).items():
                where = box.where / "data" / "inputRouteOverrides" / pin / key
                before, _, exit_name = key.rpartition("::")
                route, (source, handle) = routes.get(key, (before, exit_name)), _end_of(as_object(override))
                self._check_node(source, where)
                if route[0] not in self.boxes or self.boxes[route[0]].exits.get(route[1]) is not box:
                    self.fault(where, f'no execution wire "{key}" leads to "{box.id}"; save it in the editor again')
                elif source in self.boxes and (wire := self._wire(source, handle, where)):
                    box.routes.setdefault(route, {})[pin] = wire

    def _add_limit(self, edge: _Edge, limited: set[Route]) -> None:
        """At its limit, a wire from an `if` goes the other way; any other ends its chain."""
        source, target = self.boxes[edge.source], self.boxes[edge.target]
        most = as_object(edge.data["loopLimit"]).get("max")
        if json_type(most) not in ("integer", "number"):
            self.fault(edge.where / "data" / "loopLimit", 'write a loop limit as {"max": 3}')
        if source.exits.get(edge.handle) is not target:
            return
        name = f"{source.id}.{edge.handle} limit"
        while name in self.boxes:
            name += "'"
        limit = self.boxes[name] = Box(name, KINDS["loop_limit"], edge.where, inputs={"max": "number"})
        limit.defaults["max"], source.exits[edge.handle], limit.exits["again"] = most, limit, target
        other = {"true": "false", "false": "true"}.get(edge.handle, "")
        if other in source.exits and (source.id, other) not in limited:
            limit.exits["limit_reached"] = source.exits[other]
        if (source.id, edge.handle) in target.routes:
            target.routes[name, "again"] = target.routes.pop((source.id, edge.handle))

    @contextlib.contextmanager
    def _python(self, where: Where, what: str) -> Iterator[None]:
        try:
            yield
        except SyntaxError as error:
            line = f" (line {error.lineno} of the code)" if error.lineno and what != "expression" else ""
            self.fault(where, f"this {what} cannot be run: {error.msg}{line}")

    def _library(self) -> python.Library:
        entries: dict[str, str] = {}
        for where, function in self._objects("functions", MAX_NODES):
            name = as_name(function.get("name"))
            if name in entries or name in ("value", "vars"):
                self.fault(where / "name", f'the name "{name}" is taken; choose another')
            entries[name] = ""
            with self._python(where / "code", "function"):
                entries[name] = python.library_entry(name, as_name(function.get("code")))
        return python.Library("".join(entries.values()), entries.keys())

    def _compile_code(self, box: Box) -> None:
        body, module, where = box.data.get("codeBody"), box.setting("code"), box.where / "data"
        if isinstance(body, str) or not module:
            with self._python(where / "codeBody", "code"):
                pins = [pin for pin in box.inputs if pin != "permissions"]
                box.code = python.code_of_body(body if isinstance(body, str) else "", pins)
        else:
            with self._python(where / "code", "code"):
                box.code = python.code_of_module(module, box.setting("functionName") or "transform")


def _is_exec(edge: _Edge) -> bool:
    return edge.pin == EXEC_IN or edge.handle == EXEC_OUT


def _end_of(record: dict[str, Any]) -> Route:
    source, handle = record.get("sourceNodeId", record.get("source")), record.get("sourceHandle", record.get("handle"))
    return as_name(source), as_name(handle) or EXEC_OUT
