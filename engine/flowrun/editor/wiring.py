"""Reads the editor's edges into its boxes, and lowers its sugar: reroutes, loop limits and wires for one way in."""

import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from flowrun.editor.drawing import EXEC_IN, EXEC_OUT, Box, Kind, Manner, Route, Wire
from flowrun.editor.kinds import KINDS
from flowrun.editor.values import as_list, as_name, as_object
from flowrun.flow.data import json_type
from flowrun.flow.files import Files, Where
from flowrun.hints import suggest

REROUTE = Kind("reroute", lambda visit: None, Manner.PURE)
_ENDS = ("source", "sourceHandle", "target", "targetHandle")


@dataclass
class Edge:
    source: str
    handle: str
    target: str
    pin: str
    where: Where
    data: dict[str, Any]

    @property
    def is_exec(self) -> bool:
        return self.pin == EXEC_IN or self.handle == EXEC_OUT


class Wiring:
    def __init__(self, boxes: dict[str, Box], unknown: Container[str], files: Files) -> None:
        self.boxes, self._unknown, self.fault = boxes, unknown, files.fault
        self._relayed: dict[str, Edge] = {}  # the edge into each reroute

    def read_edge(self, item: dict[str, Any], where: Where) -> Edge | None:
        ends = {key: as_name(item.get(key)) for key in _ENDS}
        if blank := [key for key, name in ends.items() if not name]:
            self.fault(where, f'this edge has no "{blank[0]}"; complete it or remove it')
            return None
        for key in ("source", "target"):
            self._check_node(ends[key], where / key)
        source, handle, target, pin = ends.values()
        return Edge(source, handle, target, pin, where, as_object(item.get("data")))

    def _check_node(self, name: str, where: Where) -> None:
        if name not in self.boxes and name not in self._unknown:
            self.fault(where, f'no node "{name}"; {suggest(name, self.boxes)}')

    def connect(self, edges: list[Edge]) -> None:
        edges = [edge for edge in edges if edge.source in self.boxes and edge.target in self.boxes]
        for edge in edges:
            if REROUTE in (self.boxes[edge.source].kind, self.boxes[edge.target].kind) and edge.is_exec:
                self.fault(edge.where, "a reroute carries data only; wire the execution pins directly")
            elif self.boxes[edge.target].kind is REROUTE and self._relayed.setdefault(edge.target, edge) is not edge:
                self.fault(edge.where, f'the reroute "{edge.target}" already has a source; remove one wire')
        edges = [edge for edge in edges if self.boxes[edge.target].kind is not REROUTE]
        for edge in edges:
            source, target = self.boxes[edge.source], self.boxes[edge.target]
            if edge.is_exec:
                self._add_exit(source, target, edge)
            elif edge.pin in target.wires:
                self.fault(edge.where, f'the pin "{edge.pin}" of "{target.id}" already has a wire; remove one')
            elif wire := self._wire(edge.source, edge.handle, edge.where):
                target.wires[edge.pin] = wire
        for box in self.boxes.values():
            self._add_routes(box)
        limited = [edge for edge in edges if edge.is_exec and edge.data.get("loopLimit") is not None]
        limited_exits = {(edge.source, edge.handle) for edge in limited}
        for edge in limited:
            self._add_limit(edge, limited_exits)

    def _add_exit(self, source: Box, target: Box, edge: Edge) -> None:
        exits = source.exit_names
        is_branch = "then:0" in exits and re.fullmatch(r"then:\d{1,6}", edge.handle)  # the author adds any number
        if edge.pin != EXEC_IN:
            self.fault(edge.where / "targetHandle", f'an execution wire must lead to "{EXEC_IN}"')
        elif pure := [box.id for box in (source, target) if not box.is_exec]:
            self.fault(edge.where, f'"{pure[0]}" has no execution pins; wire it by its data pins alone')
        elif edge.handle not in exits and not is_branch:
            problem = f'"{source.id}" has no exit "{edge.handle}"; {suggest(edge.handle, exits)}'
            self.fault(edge.where / "sourceHandle", problem)
        elif (first := source.exits.setdefault(edge.handle, target)) is not target:
            self.fault(edge.where, f'{source.id}.{edge.handle} already leads to "{first.id}"; use a sequence node')

    def _wire(self, source: str, handle: str, where: Where) -> Wire | None:
        """A wire from the first node upstream that is no reroute. A reroute with no source feeds nothing."""
        passed: list[str] = []
        while self.boxes[source].kind is REROUTE:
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
                before, exit_name = routes.get(key, (before, exit_name))
                source, handle = _end_of(as_object(override))
                self._check_node(source, where)
                if before not in self.boxes or self.boxes[before].exits.get(exit_name) is not box:
                    self.fault(where, f'no execution wire "{key}" leads to "{box.id}"; save it in the editor again')
                elif source in self.boxes and (wire := self._wire(source, handle, where)):
                    box.routes.setdefault((before, exit_name), {})[pin] = wire

    def _add_limit(self, edge: Edge, limited: set[Route]) -> None:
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
        limit.defaults["max"] = most
        source.exits[edge.handle], limit.exits["again"] = limit, target
        other = {"true": "false", "false": "true"}.get(edge.handle, "")
        if other in source.exits and (source.id, other) not in limited:
            limit.exits["limit_reached"] = source.exits[other]
        if (source.id, edge.handle) in target.routes:
            target.routes[name, "again"] = target.routes.pop((source.id, edge.handle))


def _end_of(record: dict[str, Any]) -> Route:
    source, handle = record.get("sourceNodeId", record.get("source")), record.get("sourceHandle", record.get("handle"))
    return as_name(source), as_name(handle) or EXEC_OUT
