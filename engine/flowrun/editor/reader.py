"""Makes a `Flow` of an editor document: a `Node` for each box that execution reaches."""

import re
from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import Any

from flowrun.editor import checks
from flowrun.editor.document import Document
from flowrun.editor.drawing import Box, Wire, following, pure_sources, reach
from flowrun.editor.kinds import models
from flowrun.editor.steps import Ending, execute
from flowrun.editor.values import ABSENT, as_list, as_name, as_object
from flowrun.flow.compact import VERSION
from flowrun.flow.declare import NodeType, Pin, Schema
from flowrun.flow.files import Files, Where
from flowrun.flow.model import NO_VERSION, Catalog, Flow, Node
from flowrun.flow.values import Literal, Value

# The editor checks no types. These are declared so that the command line knows what to make of typed text.
_TEXT_TYPES = ("string", "provider", "provider_text", "model", "workspace_file")
_TYPES = {"boolean": "boolean", **dict.fromkeys(_TEXT_TYPES, "string")}
# A box reads its own pins. These only tell the loader, the allowlist and the validator what it names.
_PINS = {role: Pin(role, role, f"The {role} that it names.", {}, None, role) for role in ("flow", "tool", "schema")}


def read_flow(document: dict[str, Any], where: Where, files: Files, catalog: Catalog) -> Flow:
    flow_id = next(filter(None, (as_name(document.get(key)) for key in ("id", "flow_id", "workflow_id"))), "")
    if not flow_id:
        files.fault(where / "id", 'a flow needs an "id", such as "my-flow"')
    drawing = Document(document, where, files)
    entry = drawing.entry()
    steps = reach([entry], following)
    boxes = reach(steps, pure_sources)
    drawing.compile(boxes)
    for place, problem in checks.problems(steps, boxes):
        files.fault(place, problem)

    inputs = {name: each for box in steps if box.kind.name == "on_flow_start" for name, each in _inputs(box).items()}
    ends = [box.inputs for box in steps if box.kind.name == "on_flow_end"]
    outputs = [*(pin for end in ends for pin in end), "success"] if ends and all(ends) else []
    ways_in = Counter([entry, *(target for box in steps for target in following(box))])
    readers: dict[Box, list[Wire]] = {box: [] for box in steps}
    for box in boxes:
        for _, wire in box.all_wires():
            readers.get(wire.source, []).append(wire)
    version = as_name(document.get("version"))  # the editor writes none, but one who packs the flow again needs one
    return Flow(
        id=flow_id,
        where=where,
        nodes={box.id: _node(box, ways_in[box] > 1, readers[box], _named(box, inputs, catalog)) for box in steps},
        entry=entry.id,
        result=Ending(),
        outputs=tuple(dict.fromkeys(outputs)),
        inputs=inputs,
        open_inputs=True,
        version=version if re.fullmatch(VERSION, version) else NO_VERSION,
        description=as_name(document.get("description")) or as_name(document.get("name")),
        interfaces=tuple(filter(None, map(as_name, as_list(document.get("interfaces"))))),
    )


def _inputs(start: Box) -> dict[str, Schema]:
    inputs: dict[str, Schema] = {}
    for name in start.outputs or start.defaults:
        json_type = _TYPES.get(as_name(start.outputs.get(name)))
        inputs[name] = {"default": start.defaults.get(name)} | ({"type": json_type} if json_type else {})
    return inputs


def _named(box: Box, inputs: dict[str, Schema], catalog: Catalog) -> dict[str, Any]:
    """The values of its `_PINS`."""
    if box.kind.name == "subflow":
        return {"flow": box.called_flow or None}
    if box.kind.name not in ("llm_call", "agent"):
        return {}
    schema = next((each for pin in models.SCHEMA_PINS if (each := box.written(pin)) is not ABSENT), None)
    return {"tool": _tools(box, inputs, catalog.tools), "schema": models.reply_schema(schema)}


def _tools(box: Box, inputs: dict[str, Schema], installed: Collection[str]) -> list[str]:
    """Where only the run will tell the list, it may hold any of the host's tools."""
    if (written := box.written("tools")) is not ABSENT:
        return models.tool_names(written)
    named = models.tool_names(models.config_of(box).get("tools"))
    wire = box.wires.get("tools")
    if wire and wire.source.kind.name == "on_flow_start":
        named += models.tool_names(as_object(inputs.get(wire.handle)).get("default"))
    return list(dict.fromkeys([*named, *installed])) if box.is_computed("tools") or "tools" in inputs else named


def _node(box: Box, may_repeat: bool, readers: list[Wire], named: dict[str, Any]) -> Node:
    kind = box.kind
    node_type = NodeType(
        kind.name,
        f"The editor's {kind.name} node.",
        partial(execute, box, may_repeat),
        _PINS,
        exits=tuple(dict.fromkeys([*box.exit_names, *box.exits])),
        body=kind.body,
        shape=lambda *_: None,
        check=(lambda _, program: checks.subflow_problems(box, readers, program)) if "flow" in named else None,
        needs=kind.needs,
    )
    pins: dict[str, Value] = {role: Literal(value) for role, value in named.items() if value}
    exits = {name: [target.id] for name, target in box.exits.items()}
    return Node(box.id, node_type, box.where, pins, exits, description=box.setting("label"))
