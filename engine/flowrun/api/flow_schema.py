"""The JSON Schema of a flow, for editors to complete from. It is made from the declarations."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from flowrun.flow.compact import FLOW_KEYS, ID, NAME, VERSION
from flowrun.flow.declare import NODE_KEYS, NodeType, Pin, Schema
from flowrun.flow.validate import INTERFACES
from flowrun.tools import Tool

SCHEMA_FILE = "flow.schema.json"
_COMPUTED, _FILE = {"$ref": "#/$defs/computed"}, {"$ref": "#/$defs/file"}


def flow_schema(node_types: Iterable[NodeType], tools: Iterable[Tool]) -> str:
    kinds, by_name = list(node_types), {tool.name: tool for tool in tools}
    properties: dict[str, Schema] = {
        key: {"type": kind, "description": text} for key, (kind, text) in FLOW_KEYS.items()
    }
    names = {"propertyNames": {"pattern": f"^{NAME}$"}}
    requirement = _closed({"that": _COMPUTED, "else": {"type": "string"}}, ["that", "else"])
    details: dict[str, Schema] = {
        "id": {"pattern": f"^{ID}$"},
        "version": {"pattern": f"^{VERSION}$"},
        "interfaces": {"items": {"type": "string", "examples": list(INTERFACES)}},
        "tools": {"items": {"$ref": "#/$defs/tool"}},
        "inputs": names | {"additionalProperties": {"$ref": "#/$defs/schema"}},
        "requires": {"items": requirement},
        "nodes": {"items": _node_schema(kinds)},
        "edges": {"items": {"type": "string", "pattern": "->"}},
    }
    for key, more in details.items():
        properties[key] |= more
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A flowrun flow",
        **_closed(properties, ["id", "nodes"]),
        "$defs": _shared_schemas(by_name) | {f"node.{kind.name}": _type_schema(kind, by_name) for kind in kinds},
    }
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"


def _closed(properties: Mapping[str, Any], required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _choices(described: Iterable[NodeType | Tool]) -> Schema:
    return {"anyOf": [{"const": each.name, "description": _summary(each.description)} for each in described]}


def _summary(description: str) -> str:
    return " ".join(description.partition("\n\n")[0].split())


def _when(key: str, value: str, then: Schema) -> Schema:
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": then}


def _shared_schemas(tools: Mapping[str, Tool]) -> dict[str, Schema]:
    name = {"type": "string", "description": "A file in the flow's folder or below. Several are joined as one text."}
    types = {"enum": ["string", "number", "integer", "boolean", "array", "object", "null"]}
    usual = {"type": {"anyOf": [types, {"type": "array"}]}, "enum": {"type": "array"}, "default": {}, "description": {}}
    return {
        "file": _closed({"$file": name | {"type": ["string", "array"], "items": name}}, ["$file"]),
        "computed": {"anyOf": [{"type": "string", "pattern": r"\{\{"}, _FILE]},
        "tool": _choices(tools.values()),
        "schema": {"type": "object", "properties": usual, "description": "A JSON Schema."},
    }


def _node_schema(kinds: list[NodeType]) -> Schema:
    properties: dict[str, Schema] = {key: {"type": "string", "description": text} for key, text in NODE_KEYS.items()}
    properties["id"]["pattern"] = f"^{NAME}$"
    properties["type"] |= _choices(kinds)
    cases = [_when("type", kind.name, {"$ref": f"#/$defs/node.{kind.name}"}) for kind in kinds]
    return {"type": "object", "properties": properties, "required": ["id", "type"], "allOf": cases}


def _type_schema(kind: NodeType, tools: Mapping[str, Tool]) -> Schema:
    schema = {"description": _summary(kind.description), **_pins_schema(kind.pins, NODE_KEYS)}
    if "with" in kind.pins and "tool" in kind.pins:
        arguments = {name: {"anyOf": [_pins_schema(tool.pins), _COMPUTED]} for name, tool in tools.items()}
        schema["allOf"] = [_when("tool", name, {"properties": {"with": each}}) for name, each in arguments.items()]
    return schema


def _pins_schema(pins: Mapping[str, Pin], others: Iterable[str] = ()) -> Schema:
    properties = dict.fromkeys(others, True) | {name: _pin_schema(pin) for name, pin in pins.items()}
    return _closed(properties, [name for name, pin in pins.items() if pin.required])


def _pin_schema(pin: Pin) -> Schema:
    written, tool = pin.schema, {"$ref": "#/$defs/tool"}
    if "items" in written:
        written = written | {"items": {"anyOf": [tool if pin.role == "tool" else written["items"], _COMPUTED]}}
    elif pin.role == "tool":
        written = tool
    default = {} if pin.required or pin.default is None else {"default": pin.default}
    # Null is the default. A pin that takes anything still offers "$file" to complete.
    choices = [written, _COMPUTED, *([] if pin.required or not written else [{"type": "null"}])]
    return {"description": pin.description, **default, "anyOf": choices}
