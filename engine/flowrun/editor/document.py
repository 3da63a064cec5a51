"""Reads the editor's JSON into boxes, and makes the Python in them ready to run."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from flowrun.editor import python
from flowrun.editor.drawing import Box, Manner
from flowrun.editor.kinds import KINDS
from flowrun.editor.values import as_name, as_object
from flowrun.editor.wiring import REROUTE, Edge, Wiring
from flowrun.flow.data import json_type, preview
from flowrun.flow.files import Files, Unparsed, Where
from flowrun.hints import guess

MAX_NODES = 2_000
MAX_EDGES = 20_000

# With no pins declared, the editor's runtime takes these for steps.
_STEPS_UNLESS_PINNED = ("code", "make_array")


class Document:
    """Reads one flow, noting every fault and going on."""

    def __init__(self, document: dict[str, Any], where: Where, files: Files) -> None:
        self.document, self.where, self.fault = document, where, files.fault
        self.boxes: dict[str, Box] = {}
        self._unknown: dict[str, tuple[str, Where]] = {}  # the nodes of a type that flowrun lacks, with that type
        for place, node in self._objects("nodes", MAX_NODES):
            self._add_box(node, place)
        wiring = Wiring(self.boxes, self._unknown, files)
        edges = [edge for place, item in self._objects("edges", MAX_EDGES) if (edge := wiring.read_edge(item, place))]
        self._refuse_unknown(edges)
        wiring.connect(edges)

    def entry(self) -> Box:
        steps = [box for box in self.boxes.values() if box.is_exec]
        if not steps:
            if not self._unknown:
                self.fault(self.where / "nodes", "there is nothing to run; add an on_flow_start node")
            raise Unparsed
        named = self.boxes.get(as_name(self.document.get("entryNode")))
        led_to = {target for box in steps for target in box.exits.values()}
        return named if named and named.is_exec else next((box for box in steps if box not in led_to), steps[0])

    def compile(self, boxes: Iterable[Box]) -> None:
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
        """The member, or `empty` if it is missing or of another type than that."""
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
        kind = REROUTE if type_name == "reroute" else KINDS.get(type_name)
        if not name or not type_name:
            self.fault(where, 'a node needs an "id" and a "type"')
        elif name in self.boxes or name in self._unknown:
            self.fault(where / "id", f'"{name}" is already the id of an earlier node; choose another')
        elif kind is None:
            self._unknown[name] = type_name, where / "type"
        else:
            box = self.boxes[name] = Box(name, kind, where, self._typed(node, "data", {}, where))
            box.defaults = self._typed(box.data, "pinDefaults", {}, where / "data")
            self._declare_pins(box)

    def _declare_pins(self, box: Box) -> None:
        types = []
        for side, declared in (("inputs", box.inputs), ("outputs", box.outputs)):
            for pin in map(as_object, self._typed(box.data, side, [], box.where / "data")):
                types.append(pin_type := pin.get("type"))
                if (name := as_name(pin.get("id"))) and pin_type != "execution":
                    declared[name] = pin_type
        if box.kind.manner is Manner.PURE:
            box.is_exec = "execution" in types if types else box.kind.name in _STEPS_UNLESS_PINNED

    def _refuse_unknown(self, edges: list[Edge]) -> None:
        """One that nothing is wired to, such as a comment, could never have an effect."""
        used = {as_name(self.document.get("entryNode")), *(end for edge in edges for end in (edge.source, edge.target))}
        has_steps = any(box.is_exec for box in self.boxes.values())
        for name, (type_name, where) in self._unknown.items():
            if name in used or not has_steps:
                remedy = "remove the node, or replace it with one that docs/editor-flows.md lists"
                remedy += f' (did you mean "{meant}"?)' if (meant := guess(type_name, KINDS)) else ""
                self.fault(where, f'flowrun has no editor node type "{type_name}" (node "{name}"); {remedy}')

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
