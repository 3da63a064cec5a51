"""Paths into values, and the editor's two kinds of template."""

import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from flowrun.editor.drawing import ABSENT
from flowrun.editor.limits import joined, text, to_json
from flowrun.errors import NodeError
from flowrun.flow.data import MAX_DEPTH, check_size, preview
from flowrun.flow.hints import suggest

_KEY = re.compile(r"[^.\[\]]+")
_FILTERS: dict[str, Callable[[str], str]] = {"trim": str.strip, "lower": str.lower, "upper": str.upper}
_MAX_FILTERS = 16
_MAX_PLACEHOLDERS = 100_000


def keys_of(path: str) -> list[str]:
    """The keys of `a.b[0].c`, or of `a.b.0.c`."""
    found = zip(range(MAX_DEPTH + 1), _KEY.finditer(path), strict=False)
    return [key for _, match in found if (key := match[0].strip())]


def first_key(path: str) -> str:
    return next(iter(keys_of(path)), "")


def look_up(value: Any, keys: Sequence[str], missing: Any = None) -> Any:
    for key in keys:
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and len(key) < 12 and int(key) < len(value):
            value = value[int(key)]
        else:
            return missing
    return value if keys else missing


def _pieces(template: str) -> Iterator[tuple[str, list[str]]]:
    """Text, each piece with the `{{ path | filter }}` that follows it, if any. Braces around several lines are text."""
    position = 0
    while (start := template.find("{{", position)) >= 0 and (end := template.find("}}", start + 2)) >= 0:
        inside = template[start + 2 : end]
        if "\n" in inside.strip():
            start = template.rfind("{{", start + 2, end) if "{{" in inside else end
            yield template[position:start], []
            position = start
        else:
            yield template[position:start], [part.strip() for part in inside.split("|", _MAX_FILTERS)]
            position = end + 2
    yield template[position:], []


def placeholders(template: str) -> set[str]:
    return {parts[0] for _, parts in _pieces(template) if parts}


def fill(template: str, scope: Mapping[str, Any]) -> str:
    _check_placeholders(template.count("{{"))
    return joined(each for before, parts in _pieces(template) for each in (before, _show(parts, scope)))


def _check_placeholders(count: int) -> None:
    if count > _MAX_PLACEHOLDERS:
        raise NodeError(f"the template has over {_MAX_PLACEHOLDERS:,} placeholders")


def _show(parts: list[str], scope: Mapping[str, Any]) -> str:
    value = look_up(scope, keys_of(parts[0])) if parts else None
    if value is None:
        return ""
    if len(parts) == 1 and isinstance(value, dict | list):
        return to_json(value)
    for name in parts[1:]:
        if name == "json":
            value = to_json(value, sort_keys=True)
        elif name.startswith("join"):
            value = joined(map(text, value), _separator(name)) if isinstance(value, list) else text(value)
        elif name in _FILTERS:
            value = _FILTERS[name](text(value))
    return text(value)


def _separator(call: str) -> str:
    if not (call.startswith("join(") and call.endswith(")")):
        return ", "
    given = call[5:-1].strip()
    return given[1:-1] if given[:1] in "\"'" and given[-1:] == given[:1] else given


def format_braces(template: str, values: Mapping[str, Any], nested: bool = False) -> str:
    """`str.format`, save that it reaches keys and items only, never attributes, and that its size is bounded."""
    _check_placeholders(template.count("{"))
    try:
        fields = string.Formatter().parse(template)
        return joined(each for before, *field in fields for each in (before, _format_field(values, nested, *field)))
    except (ValueError, TypeError, OverflowError) as error:
        raise NodeError(f"the template {preview(template, 60)} cannot be filled: {error}") from None


def _format_field(values: Mapping[str, Any], nested: bool, *field: str | None) -> str:
    name, specification, conversion = field
    if name is None:
        return ""
    if "." in name:
        raise ValueError(f"{{{name[:60]}}} reads an attribute; write a key as {{name[key]}}")
    if (value := look_up(values, keys_of(name), ABSENT)) is ABSENT:
        raise ValueError(f'there is no value "{name[:60]}"; {suggest(name, values)}')
    specification = specification or ""
    if "{" in specification and not nested:
        specification = format_braces(specification, values, nested=True)
    for width in re.findall(r"\d+", specification):
        check_size(int(width))
    if isinstance(value, dict | list):
        value, conversion = text(value), None if conversion in ("s", "r") else conversion
    return format(string.Formatter().convert_field(value, conversion), specification)
