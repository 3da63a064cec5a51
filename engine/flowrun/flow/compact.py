"""Reads the compact spelling, the one that people write."""

import keyword
import re
from collections.abc import Collection, Mapping
from typing import Any

from flowrun.flow.data import json_type, preview
from flowrun.flow.declare import NO_TYPE, NODE_KEYS, NodeType
from flowrun.flow.edges import Wiring
from flowrun.flow.expressions import UNREAD
from flowrun.flow.files import Files, Unparsed, Where
from flowrun.flow.model import END, NO_VERSION, Catalog, Flow, Node, Requirement
from flowrun.flow.pins import ValueReader
from flowrun.flow.schemas import schema_fault, violations
from flowrun.flow.values import Literal, Object
from flowrun.hints import guess, suggest

MAX_NODES = 20_000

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
ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
NAME = r"[A-Za-z][A-Za-z0-9_]{0,99}"
VERSION = r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}(-[0-9A-Za-z.-]{1,40})?"
_RESERVED = frozenset({END, "vars", "true", "false", "null"})
# Other flow languages' words for our keys and node types.
_SYNONYMS = {
    **dict.fromkeys(("steps", "tasks"), "nodes"),
    "name": "id",
    "variables": "vars",
    **dict.fromkeys(("inputs", "args", "arguments", "params"), "with"),
    **dict.fromkeys(("for", "foreach", "for_each"), "loop"),
    **dict.fromkeys(("llm", "chat"), "llm_call"),
    **dict.fromkeys(("python", "script"), "code"),
}
_ORDER_WORDS = ("next", "then", "after", "depends_on", "body", "nodes")


def _meant(name: str, known: Collection[str]) -> tuple[str | None, str]:
    """What was probably meant, and the remedy that says so."""
    meant = _SYNONYMS[name] if _SYNONYMS.get(name) in known else guess(name, known)
    return meant, f'did you mean "{meant}"?' if meant else suggest(name, known)


class CompactReader:
    """Reads one flow, noting every fault and going on."""

    def __init__(self, where: Where, files: Files, catalog: Catalog) -> None:
        self.where, self.files, self.catalog, self.fault = where, files, catalog, files.fault
        self.values = ValueReader(files)
        # Names that a fault touches, of which no more is to be said.
        self.in_doubt: set[str] = set()
        self.unplaced: set[str] = set()  # nodes that an edge at fault may have been meant for

    def read(self, document: dict[str, Any]) -> Flow:
        where, top = self.where, self._top_level(document)
        inputs, variables = self._inputs(top.get("inputs", {})), self._variables(top.get("vars", {}))
        declared = self._declared_nodes(top.get("nodes", []), inputs)
        # Requirements can read only the inputs.
        self.values.known = dict.fromkeys([*inputs, *sorted(self.in_doubt)])
        requirements = tuple(self._requirements(top.get("requires", [])))
        self.values.known = dict.fromkeys([*self.values.known, *declared, "vars", *_dotted(variables, declared)])
        nodes = {name: self._node(name, data, place) for name, (data, place) in declared.items()}
        self._wire(nodes, top.get("edges"))
        outputs = {
            name: self.values.value(data, where / "outputs" / name) for name, data in top.get("outputs", {}).items()
        }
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
            variables=variables,
            version=top.get("version", NO_VERSION),
            description=top.get("description", ""),
            interfaces=self._names(top, "interfaces"),
            tools=self._names(top, "tools") if "tools" in top else None,
        )

    def _top_level(self, document: dict[str, Any]) -> dict[str, Any]:
        """The keys that can be read, a misspelt one as what it meant."""
        top, mistyped = {}, set()
        for key, data in document.items():
            meant = key if key in FLOW_KEYS else self._unknown_key(key, document)
            if meant is None:
                continue
            wanted, _ = FLOW_KEYS[meant]
            if json_type(data) == wanted:
                top[meant] = data
            else:
                mistyped.add(meant)
                self.fault(self.where / key, f'"{key}" must be a JSON {wanted}, not {preview(data, 60)}')
        if "id" not in mistyped and not re.fullmatch(ID, top.get("id", "")):
            self.fault(self.where / "id", 'a flow needs an "id" of letters, digits, _ and -, such as "my-flow"')
        if not re.fullmatch(VERSION, top.get("version", NO_VERSION)):
            self.fault(self.where / "version", 'write the version as three numbers, such as "1.0.0" or "1.0.0-rc.1"')
        if "nodes" not in top and "nodes" not in mistyped:
            self.fault(self.where, 'a flow needs "nodes", a list of its steps')
        if "nodes" not in top or mistyped & {"inputs", "vars", "edges"}:
            raise Unparsed  # whatever reads them would seem at fault too
        return top

    def _unknown_key(self, key: str, document: dict[str, Any]) -> str | None:
        meant, remedy = _meant(key, FLOW_KEYS)
        self.fault(self.where / key, f'a flow has no key "{key}"; {remedy}')
        if meant is None or meant in document:
            return None
        self.files.alias(self.where.file, meant, key)
        return meant

    def _names(self, top: dict[str, Any], key: str) -> tuple[str, ...]:
        names = top.get(key, [])
        if not all(isinstance(name, str) for name in names):
            self.fault(self.where / key, f'"{key}" must be a list of names')
        return tuple(name for name in names if isinstance(name, str))

    def _check_name(self, name: str, where: Where) -> None:
        if not re.fullmatch(NAME, name):
            self.fault(where, f'expressions could not read "{name}"; use a letter, then letters, digits and _')
            self.in_doubt.update(re.findall(r"\w+", name))
        elif keyword.iskeyword(name) or name in _RESERVED:
            self.fault(where, f'"{name}" is a reserved word; choose another name')
            self.in_doubt.add(name)

    def _inputs(self, declared: dict[str, Any]) -> dict[str, Any]:
        inputs = {}
        for name, data in declared.items():
            where = self.where / "inputs" / name
            self._check_name(name, where)
            schema = self.values.data(data, where)
            if schema is UNREAD:
                schema = {"default": None}
            elif problem := schema_fault(None if isinstance(schema, bool) else schema):
                self.fault(where, f"this is not a JSON Schema: {problem}")
                schema = {"default": None}
            elif schema.get("default") is not None and (problems := violations(schema["default"], schema)):
                self.fault(where / "default", f"the default does not fit the input: {problems[0]}")
            inputs[name] = schema
        return inputs

    def _variables(self, declared: dict[str, Any]) -> dict[str, Any]:
        for name, data in declared.items():
            if isinstance(data, str) and "{{" in data:
                self.fault(self.where / "vars" / name, "a first value cannot be an expression; use a set_var node")
        return {name: self.values.data(data, self.where / "vars" / name) for name, data in declared.items()}

    def _requirements(self, declared: list[Any]) -> list[Requirement]:
        requirements = []
        for index, data in enumerate(declared):
            where = self.where / "requires" / index
            if isinstance(data, dict) and data.keys() == {"that", "else"} and isinstance(data["else"], str):
                condition = self.values.condition(self.values.value(data["that"], where / "that"), where / "that")
                requirements.append(Requirement(condition, data["else"]))
            else:
                self.fault(where, 'write a requirement as {"that": "{{ condition }}", "else": "the message"}')
        return requirements

    def _declared_nodes(self, nodes: list[Any], inputs: Collection[str]) -> dict[str, tuple[dict[str, Any], Where]]:
        if len(nodes) > MAX_NODES:
            self.files.stop(self.where / "nodes", f"a flow may have {MAX_NODES:,} nodes; split it into subflows")
        declared: dict[str, tuple[dict[str, Any], Where]] = {}
        for index, data in enumerate(nodes):
            where = self.where / "nodes" / index
            if isinstance(data, dict) and "id" not in data and isinstance(data.get("name"), str):
                self.fault(where / "name", 'a node is named by its "id"; change this key')
                data = {"id" if key == "name" else key: item for key, item in data.items()}
            if not isinstance(data, dict) or not isinstance(name := data.get("id"), str):
                self.fault(where, 'write a node as an object, such as {"id": "greet", "type": "say", …}')
                continue
            self._check_name(name, where / "id")
            if name in declared or name in inputs:
                other = "an input" if name in inputs else "an earlier node"
                self.fault(where / "id", f'"{name}" is already the name of {other}; choose another')
                self.in_doubt.add(name)
            declared.setdefault(name, (data, where))
        return declared

    def _type(self, name: str, data: dict[str, Any], where: Where) -> NodeType:
        types, type_name = self.catalog.node_types, data.get("type")
        if isinstance(type_name, str) and type_name in types:
            return types[type_name]
        if not isinstance(type_name, str):
            self.fault(where / "type", f'"{name}" needs a "type"; {suggest("", types)}')
        elif type_name in self.catalog.tools:
            remedy = f'write "type": "call_tool", "tool": "{type_name}"'
            self.fault(where / "type", f'"{type_name}" is a tool, and no node type; {remedy}')
        else:
            self.fault(where / "type", f'no node type "{type_name}"; {_meant(type_name, types)[1]}')
        return NO_TYPE

    def _node(self, name: str, data: dict[str, Any], where: Where) -> Node:
        kind = self._type(name, data, where)
        node = Node(name, kind, where, stage=str(data.get("stage", "")), description=str(data.get("description", "")))
        missing = [pin for pin in kind.pins.values() if pin.required and pin.name not in data]
        for key, item in data.items():
            if pin := kind.pins.get(key):
                value = self.values.pin(pin, item, where / key, written_out=key == kind.exits_from)
                if pin.required or value != Literal(None):
                    node.pins[key] = value
            elif key in ("stage", "description") and not isinstance(item, str):
                self.fault(where / key, f'"{key}" must be a string, not {preview(item, 60)}')
            elif key not in NODE_KEYS and kind is not NO_TYPE:
                meant, remedy = _meant(key, [each for each in (*kind.pins, *NODE_KEYS) if each not in data])
                if key in _ORDER_WORDS:
                    meant, remedy = None, 'what runs when is written in the flow\'s "edges"'
                elif meant is None and missing:
                    meant = missing[0].name
                    remedy = f'did you mean "{meant}"?'
                self.fault(where / key, f'{kind.name} has no pin "{key}"; {remedy}')
                if meant and meant in kind.pins:
                    node.pins[meant] = UNREAD
        for pin in missing:
            if pin.name not in node.pins:
                self.fault(where, f'"{name}" needs the pin "{pin.name}": {pin.description}')
                node.pins[pin.name] = UNREAD
        return node

    def _wire(self, nodes: dict[str, Node], edges: list[Any] | None) -> None:
        wiring = Wiring(nodes, self.files)
        if edges is None:
            wiring.wire_as_written()
        for index, edge in enumerate(edges or ()):
            wiring.wire(edge, self.where / "edges" / index)
        self.unplaced = wiring.in_doubt


def _dotted(variables: Collection[str], declared: Mapping[str, tuple[dict[str, Any], Where]]) -> list[str]:
    """What people write without the name before the dot: variables, and what a loop gives its body."""
    names = [f"vars.{name}" for name in variables]
    for name, (data, _) in declared.items():
        if "items" in data or "max" in data:
            names += [f"{name}.index", f"{name}.item"]
        elif "value" in data and isinstance(data.get("name"), str):
            names.append(f"vars.{data['name']}")
    return names
