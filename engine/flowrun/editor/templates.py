"""The editor's two kinds of template: `{{ path | filter }}` and Python's `{name}`."""

import re
import string
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from flowrun.editor.values import ABSENT, joined, keys_of, look_up, text, to_json
from flowrun.errors import NodeError
from flowrun.flow.data import check_size, preview
from flowrun.hints import suggest

_FILTERS: dict[str, Callable[[str], str]] = {"trim": str.strip, "lower": str.lower, "upper": str.upper}
_MAX_FILTERS = 16
_MAX_PLACEHOLDERS = 100_000


def _pieces(template: str) -> Iterator[tuple[str, list[str]]]:
    """Each piece of text, with the path and filters that follow it, if any. Braces around several lines are text."""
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
    return joined(each for before, parts in _pieces(template) for each in (before, _show(scope, *parts)))


def _check_placeholders(count: int) -> None:
    if count > _MAX_PLACEHOLDERS:
        raise NodeError(f"the template has over {_MAX_PLACEHOLDERS:,} placeholders")


def _show(scope: Mapping[str, Any], path: str = "", *filters: str) -> str:
    value = look_up(scope, keys_of(path))
    if value is None:
        return ""
    if not filters and isinstance(value, dict | list):
        return to_json(value)
    for name in filters:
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


def _format_field(
    values: Mapping[str, Any], nested: bool, name: str | None, specification: str | None, conversion: str | None
) -> str:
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
