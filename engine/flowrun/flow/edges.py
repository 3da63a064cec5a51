"""Reads a compact flow's edges into its nodes' exits."""

import json
import re
from itertools import chain, pairwise
from typing import Any, NamedTuple

from flowrun.flow.declare import NO_TYPE
from flowrun.flow.expressions import UNREAD
from flowrun.flow.files import Files, Where
from flowrun.flow.model import END, Node
from flowrun.hints import guess, suggest


class _Mention(NamedTuple):
    """A node as an edge names it: `a`, or `a.exit`."""

    node: str
    dot: str
    exit: str


class Wiring:
    def __init__(self, nodes: dict[str, Node], files: Files) -> None:
        self.nodes, self.files, self.fault = nodes, files, files.fault
        # Nodes that an edge at fault may have been meant for. That they are not reached is no further fault.
        self.in_doubt: set[str] = set()
        self._exits = {name: _exits_of(node) for name, node in nodes.items()}
        self._made: set[tuple[str, str, str]] = set()

    def wire_as_written(self) -> None:
        for node in self.nodes.values():
            if node.type.body or (node.type.exits and "done" not in node.type.exits):
                example = f"{node.id}.{node.type.body.exit if node.type.body else node.type.exits[0]} -> …"
                self.fault(node.where, f'a flow with a node of type {node.type.name} needs "edges", as in "{example}"')
                self.in_doubt.update(self.nodes)
                return
        for before, after in pairwise(self.nodes.values()):
            if before.type.exits:
                self._connect(before, "done", [after.id], before.where)

    def wire(self, edge: Any, where: Where) -> None:
        links = edge.split("->") if isinstance(edge, str) else []
        steps = [[_Mention(*item.strip().partition(".")) for item in link.split(",")] for link in links]
        if len(steps) < 2 or any(each.dot for each in steps[-1]) or not all(each.node for each in chain(*steps)):
            self.fault(where, 'write an edge as "a -> b", or "a.exit -> b" to leave by a named exit')
            self.in_doubt.update(re.findall(r"\w+", json.dumps(edge)))
            return
        for step in steps:
            for each in step:
                if each.node not in self.nodes and not (each.node == END and step is steps[-1]):
                    self._unknown(each.node.strip(), where)
        for sources, targets in pairwise(steps):
            self.files.spend(where, len(sources) * len(targets))
            names = [each.node for each in targets if each.node in self.nodes]
            for source in sources:
                if source.node in self.nodes:
                    self._connect(self.nodes[source.node], source.exit.strip() or "done", names, where)
                else:
                    self.in_doubt.update(names)

    def _unknown(self, name: str, where: Where) -> None:
        self.in_doubt.update(re.findall(r"\w+", name), [guess(name, self.nodes) or ""])
        if name.lower() == "start":
            self.fault(where, f'no node "{name}"; a flow starts at the first of its "nodes", so leave this out')
        elif name == END:
            self.fault(where, 'nothing can follow "end"; start another edge')
        else:
            self.fault(where, f'no node "{name}"; {suggest(name, self.nodes)}')

    def _connect(self, node: Node, exit_name: str, targets: list[str], where: Where) -> None:
        body, exits = node.type.body, self._exits[node.id]
        if exit_name not in exits:
            if node.type is not NO_TYPE and node.pins.get(node.type.exits_from) is not UNREAD:
                self.fault(where, _no_exit(node, exit_name, [each for each in exits if each != "error"]))
            self.in_doubt.update([node.id, *targets])
            return
        wired = node.exits.setdefault(exit_name, [])
        forks = body is not None and body.exit == exit_name and body.concurrent and not body.repeats
        for target in targets:
            if (node.id, exit_name, target) in self._made:
                continue
            self._made.add((node.id, exit_name, target))
            wired.append(target)
            if len(wired) == 2 and not forks:
                source = node.id if exit_name == "done" else f"{node.id}.{exit_name}"
                self.fault(where, f'{source} already leads to "{wired[0]}"; to fork, use a parallel node')


def _exits_of(node: Node) -> dict[str, None]:
    kind = node.type
    cases, body = node.literal(kind.exits_from) or [], [kind.body.exit] if kind.body else []
    return dict.fromkeys([*cases, *body, *kind.exits, "error"])


def _no_exit(node: Node, exit_name: str, exits: list[str]) -> str:
    if not exits:
        return f'nothing can follow "{node.id}", which is of type {node.type.name}; end the edge there'
    if exit_name == "done":
        return f'"{node.id}" leaves by {" or ".join(exits[:8])}; say which, as in "{node.id}.{exits[0]} -> …"'
    return f'"{node.id}" has no exit "{exit_name}"; {suggest(exit_name, [*exits, "error"])}'
