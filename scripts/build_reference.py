"""Writes flows/flow.schema.json and docs/nodes.md from the declarations. Plug-ins are left out."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from flowrun.api.flow_schema import SCHEMA_FILE, flow_schema
from flowrun.flow.declare import NodeType, Pin, Schema
from flowrun.nodes import FAMILIES
from flowrun.tools import TOOLS

ROOT = Path(__file__).parents[1]
_INTRODUCTION = """\
# Node types and tools

<!-- Made from the declarations by scripts/build-reference. -->

[Writing flows](flows.md) explains how these fit together. Unless its row says otherwise, a pin can hold an
expression or a `$file`, and null in an optional pin means its default. Every node may also have a `description` and
a `stage`, and can leave by `error`, with the message in its output `error`."""
_ROLES = dict.fromkeys(("flow", "variable", "code"), " No expression.")


def node_reference() -> str:
    contents = [(family, ", ".join(_link(kind.name) for kind in kinds)) for family, kinds in FAMILIES.items()]
    contents.append(("Tools", ", ".join(_link(tool.name) for tool in TOOLS)))
    blocks = [_INTRODUCTION, _table(("Family", "Names"), contents)]
    for family, kinds in FAMILIES.items():
        blocks += [f"## {family}", *(block for kind in kinds for block in _describe_type(kind))]
    blocks += ["## Tools", "A `call_tool` node gives a tool its arguments in `with`. A model is told what stands here."]
    for tool in TOOLS:
        needs = {"web": " Needs the web.", "docs": " Needs `--docs`.", "": ""}[tool.needs]
        blocks += [f"### {tool.name}", tool.description + needs, _pin_table("Argument", tool.pins)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _link(name: str) -> str:
    return f"[`{name}`](#{name})"


def _describe_type(kind: NodeType) -> Iterator[str]:
    exits = [f"`{kind.body.exit}` (its body)"] if kind.body else []
    exits += [f"one for each of `{kind.exits_from}`"] if kind.exits_from else []
    exits += [f"`{name}`" for name in kind.exits]
    yield from (f"### {kind.name}", kind.description, _pin_table("Pin", kind.pins, kind.exits_from))
    yield _table(("Output", "Meaning"), [(f"`{name}`", text) for name, text in kind.outputs.items()])
    yield f"Exits: {', '.join(exits) or 'none'}."


def _pin_table(heading: str, pins: Mapping[str, Pin], written_out: str = "") -> str:
    def row(pin: Pin) -> tuple[str, ...]:
        default = "required" if pin.required else "" if pin.default is None else f"`{json.dumps(pin.default)}`"
        note = _ROLES.get("flow" if pin.name == written_out else pin.role, "")
        return f"`{pin.name}`", _type_in_words(pin.schema), default, pin.description + note

    return _table((heading, "Type", "Default", "Meaning"), [row(pin) for pin in pins.values()])


def _type_in_words(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "items" in schema:
        return f"array of {_type_in_words(schema['items'])}"
    low, high = schema.get("minimum"), schema.get("maximum")
    bounds = "" if low is None else f", from {low:,}" if high is None else f", {low:,} to {high:,}"
    return str(schema.get("type", "any")) + bounds


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    body = [line(row) for row in rows]
    return "\n".join([line(header), "|---" * len(header) + "|", *body]) if body else ""


def main(only_check: bool) -> None:
    node_types = [kind for family in FAMILIES.values() for kind in family]
    files = {f"flows/{SCHEMA_FILE}": flow_schema(node_types, TOOLS), "docs/nodes.md": node_reference()}
    for name, text in files.items():
        if not only_check:
            (ROOT / name).write_bytes(text.encode())
        elif (ROOT / name).read_bytes() != text.encode():
            sys.exit(f"{name} is out of date; run scripts/build-reference")


if __name__ == "__main__":
    main(only_check=sys.argv[1:] == ["--check"])
