"""Pure nodes for text and JSON."""

from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import Any

from flowrun.editor.drawing import Box
from flowrun.editor.kinds.declare import PURE, kind
from flowrun.editor.templates import fill, format_braces, placeholders
from flowrun.editor.values import ABSENT, ITEM_SIZE, as_list, as_name, as_object, joined, parse_leniently, text, to_json
from flowrun.editor.visit import Visit
from flowrun.errors import NodeError
from flowrun.flow.data import check_size, preview

_ON_TEXT: dict[str, Callable[[str], Any]] = {
    "trim": str.strip,
    "lowercase": str.lower,
    "uppercase": str.upper,
    "length": len,
}
_MAX_INDENT = 32


def _unescaped(separator: str) -> str:
    """The editor's fields are one line high, so a line break is typed as backslash-n."""
    return separator.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\r", "\r")


@kind("concat", PURE, own_inputs=True)
def concat(visit: Visit) -> str:
    separator = visit.box.config("concatConfig").get("separator")
    return joined(map(text, visit.in_order()), _unescaped(separator) if isinstance(separator, str) else " ")


@kind("join", PURE, "items delimiter")
def join(visit: Visit) -> str:
    return joined(map(text, as_list(visit.get("items"))), _unescaped(visit.text("delimiter", ",")))


@kind("split", PURE, "text delimiter trim drop_empty maxsplit", bare=("text",))
def split(visit: Visit) -> Any:
    whole, delimiter = visit.text("text"), _unescaped(visit.text("delimiter", ","))
    parts = [whole] if whole else []
    if delimiter:
        check_size(len(whole) + ITEM_SIZE * whole.count(delimiter))
        parts = whole.split(delimiter, visit.whole("maxsplit", -1))
    parts = [part.strip() for part in parts] if visit.get("trim", True) else parts
    return visit.built([part for part in parts if part] if visit.get("drop_empty", True) else parts)


@kind("replace", PURE, "text pattern replacement mode", bare=("text",))
def replace(visit: Visit) -> str:
    whole, pattern, replacement = visit.text("text"), visit.text("pattern"), visit.text("replacement")
    most = 1 if as_name(visit.get("mode")).lower() in ("first", "once") else visit.whole("mode", -1)
    count = whole.count(pattern) if pattern else 0
    count = count if most < 0 else min(count, most)
    check_size(len(whole) + count * (len(replacement) - len(pattern)))
    return whole.replace(pattern, replacement, count)


@kind("contains", PURE, "text pattern", bare=("text",))
def contains(visit: Visit) -> bool:
    pattern = visit.text("pattern")
    return bool(pattern) and pattern in visit.text("text")


@kind(" ".join(_ON_TEXT), PURE, "text", bare=("text",))
def on_text(visit: Visit) -> Any:
    return _ON_TEXT[visit.box.kind.name](visit.text("text", null="None"))


def _placeholders(box: Box) -> Iterable[Any]:
    template = box.written("template")
    return placeholders(template) if isinstance(template, str) else [ABSENT]


@kind("string_template", PURE, "template vars", own_inputs=True, undeclared_inputs=True, variables=_placeholders)
def string_template(visit: Visit) -> str:
    pins = {pin: value for pin, value in visit.pins.items() if pin not in ("template", "vars") and pin[:1] != "_"}
    return fill(visit.text("template"), ChainMap(pins, as_object(visit.get("vars")), visit.variables))


@kind("format", PURE, "template values")
def format_(visit: Visit) -> str:
    template, values = visit.text("template"), visit.get("values", {})
    return format_braces(template, values) if isinstance(values, dict) else template


@kind("stringify_json", PURE, "value mode indent sort_keys", bare=("value",))
def stringify_json(visit: Visit) -> str:
    value, indent = visit.get("value"), visit.whole("indent", 2)
    if isinstance(value, str) and (parsed := parse_leniently(value)) is not None:
        value = parsed
    styles: dict[str, dict[str, Any]] = {"minified": {"separators": (",", ":")}, "none": {}}
    mode = as_name(visit.get("mode")).lower() or ("minified" if indent <= 0 else "")
    style = styles.get(mode, {"indent": min(indent, _MAX_INDENT) if indent > 0 else 2})
    return to_json(value, sort_keys=visit.get("sort_keys") is True, **style)


@kind("parse_json", PURE, "text wrap_scalar", bare=("text",), own_outputs=lambda box: None)
def parse_json(visit: Visit) -> Any:
    value = visit.get("text")
    if isinstance(value, dict | list):
        return value
    parsed = parse_leniently(text(value))
    if parsed is None and text(value).strip() not in ("null", "None"):
        raise NodeError(f'its pin "text" holds no JSON: {preview(value)}')
    is_scalar = not isinstance(parsed, dict | list)
    return visit.built({"value": parsed} if is_scalar and visit.get("wrap_scalar", True) else parsed)
