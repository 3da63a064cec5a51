"""The JSON values that pass between nodes: their limits, and how they read as text."""

import json
import math
from typing import Any

from flowrun.errors import NodeError

MAX_VALUE_SIZE = 32 * 2**20
MAX_DEPTH = 100
MAX_INTEGER_BITS = 4096
_ITEM_SIZE = 8


def plain(value: Any) -> tuple[Any, int]:
    """`value` as JSON types alone, and about how many characters it takes to write.

    A part that is shared is visited once and counted each time, so `s = [s, s]` forty times is refused at once.
    """
    result, size, _ = _visit(value, 0, {})
    return result, check_size(size)


def _visit(value: Any, depth: int, seen: dict[int, tuple[Any, int, int]]) -> tuple[Any, int, int]:
    """Also gives how deep the value goes."""
    if isinstance(value, str):
        return value, len(value) + _ITEM_SIZE, 0
    if value is None or (isinstance(value, float) and value - value == 0):
        return value, _ITEM_SIZE, 0
    if isinstance(value, int) and (bits := value.bit_length()) < MAX_INTEGER_BITS:
        return value, _ITEM_SIZE + bits // 32 * 10, 0
    if id(value) in seen and depth + seen[id(value)][2] <= MAX_DEPTH:
        return seen[id(value)]
    if not isinstance(value, dict | list | tuple | set | frozenset):
        kind = "a number this large" if isinstance(value, int) else f"a {type(value).__name__}"
        kind = str(value) if isinstance(value, float) else kind
        raise NodeError(f"{kind} is not a JSON value; give text, a finite number, a list or an object")
    if depth > MAX_DEPTH:
        raise NodeError(f"the value is nested over {MAX_DEPTH} deep")
    visited = [_visit(item, depth + 1, seen) for item in (value.values() if isinstance(value, dict) else value)]
    # A set's order would differ between processes, and with it the run.
    if isinstance(value, set | frozenset):
        visited.sort(key=_in_order)
    result: Any = [item for item, _, _ in visited]
    size = _ITEM_SIZE + sum(size for _, size, _ in visited)
    if isinstance(value, dict):
        result = dict(zip(map(as_text, value), result, strict=True))
        size += sum(map(len, result))
    seen[id(value)] = result, check_size(size), 1 + max((height for _, _, height in visited), default=0)
    return seen[id(value)]


def _in_order(visited: tuple[Any, int, int]) -> tuple[float, str]:
    item = visited[0]
    return (item, "") if isinstance(item, int | float) else (math.inf, repr(item))


def check_size(size: int) -> int:
    if size > MAX_VALUE_SIZE:
        raise NodeError(f"the value is over the limit of {MAX_VALUE_SIZE // 2**20} MB")
    return size


def as_text(value: Any) -> str:
    """How a value reads inside a template: text as it is, null as nothing, the rest as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(plain(value)[0], ensure_ascii=False)


def preview(value: Any, width: int = 120) -> str:
    """The start of a value, for a message."""
    text = ""
    for chunk in json.JSONEncoder(ensure_ascii=False, default=repr).iterencode(value):
        text += chunk[: width + 1]
        if len(text) > width:
            return text[:width] + "…"
    return text


def json_type(value: Any) -> str:
    names = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null" if value is None else type(value).__name__)
