"""JSON as people type it: what is wrong with it in plain words, and where each value stands in the text."""

import json
import math
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from flowrun.flow.data import MAX_INTEGER_BITS

JsonPath = tuple[str | int, ...]
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+')
_TOO_LARGE = "a number has over a thousand digits; write it as text"


class BadJson(Exception):
    """A problem at a character of the text, or else at a path in its value."""

    def __init__(self, problem: str, offset: int | None = None, path: JsonPath = ()) -> None:
        super().__init__(problem)
        self.offset, self.path = offset, path


def parse_json(text: str, max_nesting: int) -> tuple[Any, bool]:
    """The value, and whether any object in it has a key twice."""
    too_deep, repeats_keys = f"the JSON is nested over {max_nesting} deep; flatten it", False

    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats_keys
        built = dict(pairs)
        repeats_keys |= len(built) < len(pairs)
        return built

    def check(value: Any, path: JsonPath) -> None:
        if len(path) > max_nesting:
            raise BadJson(too_deep, path=path)
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if problem := _unstorable(key):
                    raise BadJson(problem, path=(*path, key))
                check(item, (*path, key))
        elif problem := _unstorable(value):
            raise BadJson(problem, path=path)

    try:
        value = json.loads(text, object_pairs_hook=build)
    except json.JSONDecodeError as error:
        offset, problem = _explain(error)
        raise BadJson(f"not valid JSON: {problem}", offset) from None
    except RecursionError:
        raise BadJson(too_deep, 0) from None
    except ValueError:
        raise BadJson(_TOO_LARGE, 0) from None
    check(value, ())
    return value, repeats_keys


def member_starts(text: str) -> Iterator[tuple[int, str | int, int]]:
    """For each member and item of valid JSON: where its parent starts, its key or index, and where it starts."""
    parents: list[tuple[int, Iterator[int] | None]] = []  # the start of each, and for an array its next indexes
    start, previous = 0, ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token in ("}", "]"):
            parents.pop()
        elif previous in ("{", "[", ","):
            (parent, indexes), start = parents[-1], match.start()
            yield parent, next(indexes) if indexes else json.loads(token), start
        if token in ("{", "["):
            parents.append((start, count() if token == "[" else None))
        previous = token


def _unstorable(scalar: Any) -> str | None:
    """Python's JSON reader takes these, and a run could not store them."""
    if isinstance(scalar, float) and not math.isfinite(scalar):
        return "JSON has no NaN or infinite numbers; use null"
    if isinstance(scalar, int) and scalar.bit_length() >= MAX_INTEGER_BITS:
        return _TOO_LARGE
    if isinstance(scalar, str) and not scalar.isascii() and re.search(r"[\ud800-\udfff]", scalar):
        return "this holds half of a \\u surrogate pair; type the character itself"
    return None


def trailing_comma(error: json.JSONDecodeError) -> int | None:
    """Where it is, if that is the fault. Python 3.13 points at the comma, and earlier ones at the bracket after it."""
    if "trailing comma" in error.msg:
        return error.pos
    if error.doc.startswith(("}", "]"), error.pos) and (before := error.doc[: error.pos].rstrip()).endswith(","):
        return len(before) - 1
    return None


def _explain(error: json.JSONDecodeError) -> tuple[int, str]:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return 0, "the file is empty"
    if (comma := trailing_comma(error)) is not None:
        return comma, "remove this comma; the last item takes none"
    remedies = [
        (rest.startswith(("//", "/*", "#")), 'JSON has no comments; use a "description" key'),
        (rest.startswith(("'", "“", "”", "‘")), 'use straight double quotes (")'),
        (rest.startswith("```"), "remove the ``` lines around the JSON"),
        (rest.startswith(("True", "False", "None")), "write true, false or null"),
        (rest.startswith("{{"), 'an expression goes inside a string: "{{ … }}"'),
        (before.endswith("{") and rest.startswith("{"), 'an expression goes inside a string: "{{ … }}"'),
        (rest[:1] in ("\xa0", "\u3000", "\u200b", "\ufeff"), "this is an invisible character; delete it"),
        (rest.startswith("\t"), "write a tab inside a string as \\t"),
        (rest.startswith("\n"), 'a string must end on its own line; close it with ", or write \\n'),
        (not rest.strip(), "the file ends too soon; close every { and ["),
        ("Unterminated" in error.msg, 'this string is never closed; add a "'),
        ("Extra data" in error.msg, "there is more after the closing brace; remove it"),
        (rest.startswith(("}", "]")) and "','" in error.msg, f"this {rest[:1]} does not close what is open here"),
        ("','" in error.msg, 'a comma is missing before this, or a " inside a string needs a backslash'),
        ("escape" in error.msg, "write a backslash as \\\\"),
        ("':'" in error.msg, "a colon is missing after the key"),
        (rest[:1].isalpha(), 'put text and keys in double quotes (")'),
    ]
    return error.pos, next((remedy for applies, remedy in remedies if applies), error.msg.lower().removesuffix(" at"))
