"""How the editor's nodes take values: as objects, lists, numbers or text, by paths, and out of JSON."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from flowrun.errors import NodeError
from flowrun.flow.data import MAX_DEPTH, check_size, plain
from flowrun.flow.expressions import parse_python

# A pin with no value. It is not the same as one that holds null.
ABSENT: Any = object()
ITEM_SIZE = 8
_KEY = re.compile(r"[^.\[\]]+")
_MAX_PYTHON_LITERAL = 100_000


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """Null is no items, and anything but a list is one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_name(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def keys_of(path: str) -> list[str]:
    """The keys of `a.b[0].c`, or of `a.b.0.c`."""
    return [key for match in islice(_KEY.finditer(path), MAX_DEPTH + 1) if (key := match[0].strip())]


def look_up(value: Any, keys: Sequence[str], missing: Any = None) -> Any:
    for key in keys:
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and len(key) < 12 and int(key) < len(value):
            value = value[int(key)]
        else:
            return missing
    return value if keys else missing


def bounded(value: Any) -> Any:
    """A value that is safe to walk: shared parts can make a small one stand for a vast one."""
    return plain(value)[0] if isinstance(value, dict | list) else value


def text(value: Any, null: str = "") -> str:
    """A value as the editor's nodes write it, which is as Python does."""
    return null if value is None else str(bounded(value))


def joined(parts: Iterable[str], separator: str = "") -> str:
    """`str.join`, refused before it grows too large."""
    kept, size = [], 0
    for part in parts:
        size = check_size(size + (len(part) + len(separator) or 1))
        kept.append(part)
    return separator.join(kept)


def to_json(value: Any, **style: Any) -> str:
    return joined(json.JSONEncoder(ensure_ascii=False, **style).iterencode(bounded(value)))


def parse_strictly(source: str) -> Any:
    """Raises ValueError if the text is not JSON."""
    return _parsed(source, partial(json.loads, source))


def parse_leniently(source: str) -> Any:
    """The JSON in what a model wrote, or null if there is none."""
    source = source.strip()
    if source.startswith("```"):
        _, newline, rest = source.partition("\n")
        source = (rest.rsplit("```", 1)[0] if newline else source.strip("`")).strip()
    for read in _readings(source):
        with contextlib.suppress(ValueError):
            return _parsed(source, read)
    return None


def _readings(source: str) -> Iterator[Callable[[], Any]]:
    def embedded(start: int) -> Any:
        return json.JSONDecoder().raw_decode(source, start)[0]

    yield partial(json.loads, source)
    for opening in islice(re.finditer(r"[{\[]", source), 64):
        yield partial(embedded, opening.start())
    if len(source) <= _MAX_PYTHON_LITERAL:
        yield lambda: ast.literal_eval(parse_python(source, "eval"))


def _parsed(source: str, read: Callable[[], Any]) -> Any:
    check_size(ITEM_SIZE * (source.count(",") + source.count("[")))
    try:
        value = plain(read())[0]
        json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair could be neither stored nor shown
    except (SyntaxError, TypeError, RecursionError, OverflowError, NodeError) as error:
        raise ValueError(str(error)) from None
    return value
