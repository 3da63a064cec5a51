"""Reads the compact spelling, the one that people write."""

import keyword
import re
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any

from flowrun.errors import suggest
from flowrun.flow.data import json_type, preview
from flowrun.flow.declare import NO_TYPE
from flowrun.flow.expressions import parse_text
from flowrun.flow.files import MAX_NESTING, BadFile, Files, Unparsed, Where, check_name
from flowrun.flow.model import END, Catalog, Flow, Node, Requirement
from flowrun.flow.schemas import schema_fault, violations
from flowrun.flow.values import Array, Literal, Object, Template, Value

MAX_NODES = 20_000
MAX_VALUES = 1_000_000

# The keys of a flow: their JSON types, and what they are for.
FLOW_KEYS = {
    "$schema": ("string", "Lets an editor complete and check the flow."),
    "id": ("string", "The flow's name: letters, digits, _ and -. A subflow's file is ID.json."),
    "version": ("string", "The version that it packs as, such as 1.0.0."),
    "description": ("string", "What the flow does."),
    "interfaces": ("array", "The interfaces whose inputs and outputs it has."),
    "tools": ("array", "The only tools that it and its subflows may call."),
    "inputs": ("object", "A JSON Schema for each input. One without a default must be given."),
    "requires": ("array", 'Conditions on the inputs, each {"that": "{{ … }}", "else": "the message"}.'),
    "vars": ("object", "Variables and their first values."),
    "nodes": ("array", "The steps. The first one is where the flow starts."),
    "edges": ("array", 'The order: "a -> b -> c", or "a.exit -> b". Without edges, nodes run as written.'),
    "outputs": ("object", "What the flow returns."),
}
NODE_KEYS = {
    "id": "The name that edges and expressions call it by.",
    "type": "The node type.",
    "stage": "A word for this part of the run, which progress events carry.",
    "description": "A note for readers.",
}
ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
VERSION = r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}(-[0-9A-Za-z.-]{1,40})?"
_RESERVED = frozenset({END, "vars", "true", "false", "null"})
# Stands for a value whose fault is already noted, so that no second fault follows from it.
UNREAD = Template(())


class CompactReader:
    """Reads one flow, noting every fault and going on."""

    def __init__(self, where: Where, files: Files, catalog: Catalog) -> None:
        self.where, self.files, self.catalog, self.fault = where, files, catalog, files.fault
        self.known: Collection[str] = ()
        self.values_left = MAX_VALUES

    def read(self, document: dict[str, Any]) -> Flow:
        where, top = self.where, self._top_level(document)
        inputs = self._inputs(top.get("inputs", {}))
        declared = self._declared_nodes(top.get("nodes", []), inputs)
        self.known = inputs
        requirements = tuple(self._requirements(top.get("requires", [])))
        self.known = {*inputs, *declared, "vars"}
        nodes = {name: self._node(name, data, place) for name, (data, place) in declared.items()}
        self._wire(nodes, top.get("edges"))
        outputs = {name: self.value(data, where / "outputs" / name) for name, data in top.get("outputs", {}).items()}
        return Flow(
            id=top.get("id", ""),
            where=where,
            nodes=nodes,
            entry=next(iter(nodes), None),
            result=Object(outputs),
            outputs=tuple(outputs),
            inputs=inputs,
            required=tuple(name for name, schema in inputs.items() if "default" not in schema),
            requirements=requirements,
            variables={name: self._data(data, where / "vars" / name) for name, data in top.get("vars", {}).items()},
            version=top.get("version", "0.0.0"),
            description=top.get("description", ""),
            interfaces=self._names(top, "interfaces"),
            tools=self._names(top, "tools") if "tools" in top else None,
        )

    def _top_level(self, document: dict[str, Any]) -> dict[str, Any]:
        top = {}
        for key, data in document.items():
            if key not in FLOW_KEYS:
                self.fault(self.where / key, f'a flow has no key "{key}"; {suggest(key, FLOW_KEYS)}')
            elif json_type(data) != FLOW_KEYS[key][0]:
                self.fault(self.where / key, f'"{key}" must be a JSON {FLOW_KEYS[key][0]}, not {preview(data)}')
            else:
                top[key] = data
        if not re.fullmatch(ID, top.get("id", "")):
            self.fault(self.where / "id", 'a flow needs an "id" of letters, digits, _ and -, such as "my-flow"')
        if not re.fullmatch(VERSION, top.get("version", "0.0.0")):
            self.fault(self.where / "version", 'write the version as three numbers, such as "1.0.0" or "1.0.0-rc.1"')
        if "nodes" not in document:
            self.fault(self.where, 'a flow needs "nodes", a list of its steps')
        return top

    def _names(self, top: dict[str, Any], key: str) -> tuple[str, ...]:
        names = top.get(key, [])
        if not all(isinstance(name, str) for name in names):
            self.fault(self.where / key, f'"{key}" must be a list of names')
        return tuple(name for name in names if isinstance(name, str))

    def _check_name(self, name: str, where: Where) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            self.fault(where, f'expressions could not read "{name}"; use a letter, then letters, digits and _')
        elif keyword.iskeyword(name) or name in _RESERVED:
            self.fault(where, f'"{name}" is a reserved word; choose another name')

    def _inputs(self, declared: dict[str, Any]) -> dict[str, Any]:
        inputs = {}
        for name, data in declared.items():
            where = self.where / "inputs" / name
            self._check_name(name, where)
            schema = self._data(data, where)
            if problem := schema_fault(schema) if isinstance(schema, dict) else "it must be an object":
                self.fault(where, f'this is not a JSON Schema, such as {{"type": "string"}}: {problem}')
                schema = {"default": None}
            elif schema.get("default") is not None and (problems := violations(schema["default"], schema)):
                self.fault(where / "default", f"the default does not fit the input: {problems[0]}")
            inputs[name] = schema
        return inputs

    def _requirements(self, declared: list[Any]) -> list[Requirement]:
        requirements = []
        for index, data in enumerate(declared):
            where = self.where / "requires" / index
            if isinstance(data, dict) and data.keys() == {"that", "else"} and isinstance(data["else"], str):
                requirements.append(Requirement(self.value(data["that"], where / "that"), data["else"]))
            else:
                self.fault(where, 'write a requirement as {"that": "{{ condition }}", "else": "the message"}')
        return requirements

    def _declared_nodes(self, nodes: list[Any], inputs: Collection[str]) -> dict[str, tuple[dict[str, Any], Where]]:
        if len(nodes) > MAX_NODES:
            self.fault(self.where / "nodes", f"a flow may have {MAX_NODES:,} nodes; split it into subflows")
            raise Unparsed
        declared = {}
        for index, data in enumerate(nodes):
            where = self.where / "nodes" / index
            if not isinstance(data, dict) or not isinstance(name := data.get("id"), str):
                self.fault(where, 'a node is an object with an "id" and a "type"')
            elif name in declared or name in inputs:
                other = "an input" if name in inputs else "an earlier node"
                self.fault(where / "id", f'"{name}" is already the name of {other}; choose another')
            else:
                self._check_name(name, where / "id")
                declared[name] = data, where
        return declared

    def _node(self, name: str, data: dict[str, Any], where: Where) -> Node:
        types, type_name = self.catalog.node_types, str(data.get("type", ""))
        kind = types.get(type_name, NO_TYPE)
        if kind is NO_TYPE:
            lack = f'no node type "{type_name}"' if type_name else f'"{name}" needs a "type"'
            self.fault(where / "type", f"{lack}; {suggest(type_name, types)}")
        node = Node(name, kind, where, stage=str(data.get("stage", "")), description=str(data.get("description", "")))
        misspelt = False
        for key, item in data.items():
            if pin := kind.pins.get(key):
                value = node.pins[key] = self.value(item, where / key, templates=pin.role != "code")
                if isinstance(value, Literal) and (problem := pin.misfit(value.value)):
                    hint = "; an expression goes in {{ }}" if isinstance(item, str) and "enum" not in pin.schema else ""
                    self.fault(where / key, f'"{key}" {problem}{hint}')
                    node.pins[key] = UNREAD
            elif key not in NODE_KEYS and kind is not NO_TYPE:
                misspelt = True
                self.fault(where / key, f'{kind.name} has no pin "{key}"; {suggest(key, [*kind.pins, *NODE_KEYS])}')
        for pin in kind.pins.values():
            if pin.required and pin.name not in data and not misspelt:
                self.fault(where, f'"{name}" needs the pin "{pin.name}": {pin.description}')
        return node

    def _wire(self, nodes: dict[str, Node], edges: list[Any] | None) -> None:
        if edges is None:
            for before, after in pairwise(nodes.values()):
                self._connect(before, "done", [after.id], before.where)
        for index, edge in enumerate(edges or ()):
            where = self.where / "edges" / index
            links = [link.strip() for link in edge.split("->")] if isinstance(edge, str) else []
            if len(links) < 2 or "." in links[-1]:
                self.fault(where, 'write an edge as "a -> b", or "a.exit -> b" to leave by a named exit')
                continue
            steps = [[name.strip() for name in link.partition(".")[0].split(",")] for link in links]
            for position, names in enumerate(steps):
                for name in names:
                    if name not in nodes and (name != END or position < len(steps) - 1):
                        self.fault(where, f'no node "{name}"; {suggest(name, nodes)}')
            for link, (sources, targets) in zip(links, pairwise(steps), strict=False):
                for source in filter(nodes.__contains__, sources):
                    exit_name = link.partition(".")[2].strip() or "done"
                    self._connect(nodes[source], exit_name, [name for name in targets if name in nodes], where)

    def _connect(self, node: Node, exit_name: str, targets: list[str], where: Where) -> None:
        kind, body = node.type, node.type.body
        exits = [*kind.exits, *([body.exit] if body else []), *(node.literal(kind.exits_from) or []), "error"]
        wired = node.exits.setdefault(exit_name, [])
        wired += [target for target in targets if target not in wired]
        forks = body is not None and body.exit == exit_name and body.concurrent and not body.repeats
        if kind is NO_TYPE:
            return
        if exit_name not in exits:
            self.fault(where, f'"{node.id}" has no exit "{exit_name}"; {suggest(exit_name, exits)}')
        elif len(wired) > 1 and not forks:
            self.fault(where, f'{node.id}.{exit_name} already leads to "{wired[0]}"; to fork, use a parallel node')

    def _data(self, data: Any, where: Where) -> Any:
        value = self.value(data, where, templates=False)
        return value.value if isinstance(value, Literal) else None

    def value(self, data: Any, where: Where, templates: bool = True, depth: int = 0) -> Value:
        self.values_left -= 1 + (len(data) // 200 if isinstance(data, str) else 0)
        if self.values_left < 0 or depth > MAX_NESTING:
            self.fault(where, "this grows without end once its files are brought in; does a $file include itself?")
            raise Unparsed
        if isinstance(data, str):
            return parse_text(data, where, self.known, self.fault) if templates else Literal(data)
        if isinstance(data, dict) and "$file" in data:
            return self._include(data, where, templates, depth + 1)
        if not isinstance(data, dict | list):
            return Literal(data)
        items: Iterable[tuple[Any, Any]] = data.items() if isinstance(data, dict) else enumerate(data)
        values = {key: self.value(item, where / key, templates, depth + 1) for key, item in items}
        literals = {key: value.value for key, value in values.items() if isinstance(value, Literal)}
        if isinstance(data, list):
            return Literal(list(literals.values())) if len(literals) == len(data) else Array(tuple(values.values()))
        return Literal(literals) if len(literals) == len(data) else Object(values)

    def _include(self, data: dict[str, Any], where: Where, templates: bool, depth: int) -> Value:
        """A file reads as if it were written in place. Several are joined as paragraphs of one text."""
        names = data["$file"] if isinstance(data["$file"], list) else [data["$file"]]
        if len(data) > 1 or not names or not all(isinstance(name, str) for name in names):
            self.fault(where, 'write {"$file": "prompts/name.md"}, or a list of such names, and no other key')
            return UNREAD
        parts: list[Value] = []
        for name in names:
            try:
                if name.lower().endswith(".json"):
                    content, place = self.files.json(name), Where(check_name(name))
                else:
                    content, place = self.files.text(name).rstrip(), Where(check_name(name), offset=0)
            except BadFile as error:
                self.fault(where / "$file", str(error))
                return UNREAD
            except Unparsed:
                return UNREAD
            parts += [Literal("\n\n"), self.value(content, place, templates, depth)]
        return parts[1] if len(names) == 1 else Template(tuple(parts[1:]))
