"""JSON and JSON Lines: keys become headings and labels, and lists of short records become tables."""

import json
import re
from collections.abc import Iterator
from typing import Any

from flowrun.evidence.readers.blocks import Block, Content, Unreadable, table
from flowrun.evidence.readers.file import File

MAX_DEPTH = 100
_LONGEST_CELL = 200
_MOST_COLUMNS = 30
_VALUE_START = re.compile(r"\S")
# Numbers stay as they were written: 1.50 is not to be quoted as 1.5.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def read(file: File) -> Content:
    text, values, at = file.text(), [], 0
    while start := _VALUE_START.search(text, at):
        value, at = _DECODER.raw_decode(text, start.start())
        values.append(value)
    root = values[0] if len(values) == 1 else values
    return Content(_blocks(root, 1), _name(root) or file.path.stem)


def _blocks(value: Any, depth: int) -> Iterator[Block]:
    if depth > MAX_DEPTH:
        raise Unreadable(f"too deep: it is nested over {MAX_DEPTH} levels")
    if isinstance(value, dict):
        for key, inner in value.items():
            if _is_flat(inner) and (text := _flat(inner)):
                yield Block("item", f"{key}: {text}")
        for key, inner in value.items():
            if not _is_flat(inner):
                yield Block("heading", key, depth)
                yield from _blocks(inner, depth + 1)
    elif _is_flat(value):
        yield Block("paragraph", _flat(value))
    elif columns := _columns(value):
        yield from table([columns, *([_flat(record.get(column)) for column in columns] for record in value)])
    else:
        for number, inner in enumerate(value, 1):
            if not _is_flat(inner):
                yield Block("heading", _name(inner) or f"item {number}", depth)
            yield from _blocks(inner, depth + 1)


def _columns(records: list[Any]) -> list[str]:
    """The keys of a list that reads well as a table, or none."""
    if not all(isinstance(record, dict) for record in records):
        return []
    fit = all(_is_flat(cell) and len(_flat(cell)) <= _LONGEST_CELL for record in records for cell in record.values())
    columns = list(dict.fromkeys(key for record in records for key in record))
    return columns if fit and 1 < len(columns) <= _MOST_COLUMNS else []


def _name(value: Any) -> str:
    names = (value.get(key) for key in ("title", "name")) if isinstance(value, dict) else ()
    return next((name for name in names if isinstance(name, str)), "")


def _is_flat(value: Any) -> bool:
    if isinstance(value, list):
        return not any(isinstance(inner, dict | list) or len(str(inner)) > _LONGEST_CELL for inner in value)
    return not isinstance(value, dict)


def _flat(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_flat, value))
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else str(value)
