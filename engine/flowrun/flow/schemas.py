"""JSON Schema checks that are safe on a stranger's schema: nothing is fetched, and nothing runs for long."""

import json
import math
import re
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from flowrun.flow.data import json_type, preview
from flowrun.hints import guess, suggest

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_SECONDS = 3
MAX_VIOLATIONS = 100
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_deadline: ContextVar[float] = ContextVar("deadline")


class _Unusable(Exception):
    """Why a schema cannot be applied."""


def violations(value: Any, schema: dict[str, Any]) -> list[str]:
    """How `value` breaks `schema`, each as `path: what`; empty if it fits."""
    if _plainly_fits(value, schema):
        return []
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    _deadline.set(time.thread_time() + MAX_SECONDS)
    try:
        errors = _validator()(_one_dialect(schema), registry=Registry()).iter_errors(value)
        return [_describe(best_match([error])) for error in islice(errors, MAX_VIOLATIONS)]
    except Unresolvable as error:
        return [f'the schema refers to "{error.ref}", which is not inside it']
    except RecursionError:
        return ["the schema refers to itself without end"]
    except TimeoutError:
        return [f"the schema takes over {MAX_SECONDS} s to check; simplify its patterns and references"]
    except _Unusable as error:
        return [str(error)]
    except Exception as error:  # noqa: BLE001 (a $ref can lead to any value, and jsonschema trusts it to be a schema)
        return [f"the schema cannot be applied: {str(error)[:200]}"]


def _plainly_fits(value: Any, schema: Any) -> bool:
    """Most inputs have only a type or choices. Those need no jsonschema, which is slow to import and to call."""
    if not isinstance(schema, dict) or schema.keys() - {"type", "enum", "maxLength", "default", "description"}:
        return False
    choices, length = schema.get("enum", [value]), schema.get("maxLength", math.inf)
    if not isinstance(value, str):
        return "enum" not in schema and schema.get("type", json_type(value)) == json_type(value)
    is_text = schema.get("type", "string") == "string"
    return is_text and isinstance(choices, list) and value in choices and _is_number(length) and len(value) <= length


def schema_fault(schema: Any) -> str | None:
    """Why `schema` is not a JSON Schema that can be used, if it is not."""
    return _fault_in(json.dumps(schema))


@lru_cache(256)
def _fault_in(text: str) -> str | None:
    schema = json.loads(text)
    try:
        return next(_faults(schema, schema, ""), None)
    except RecursionError:
        return "it is nested too deeply"


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


# Keywords that hold one schema, an object of them, or a list of them.
_LEFTOVERS = ("additionalProperties", "unevaluatedItems", "unevaluatedProperties")
_HOLD_ONE = ("items", "propertyNames", "contains", "not", "if", "then", "else", *_LEFTOVERS)
_HOLD_NAMED = ("properties", "$defs", "definitions", "dependentSchemas")
_HOLD_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_SIZES = tuple(end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains"))
# What each keyword takes. jsonschema's own check is several times slower, and its messages give no remedy.
_TAKES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    **dict.fromkeys(_HOLD_NAMED, ("an object of schemas", lambda value: isinstance(value, dict))),
    **dict.fromkeys((*_HOLD_LIST, "enum"), ("a list that is not empty", lambda v: v and isinstance(v, list))),
    **dict.fromkeys(_BOUNDS, ("a number", _is_number)),
    **dict.fromkeys(_SIZES, ("a whole number", lambda value: _is_number(value) and value >= 0 and value % 1 == 0)),
    **dict.fromkeys(("description", "title", "pattern", "format", "$ref"), ("text", lambda v: isinstance(v, str))),
    "required": ("a list of keys; an input with no default is required already", _is_names),
    "uniqueItems": ("true or false", lambda value: isinstance(value, bool)),
    "type": ("a type's name, or a list of them", lambda value: isinstance(value, str) or _is_names(value)),
}


def _faults(schema: Any, root: Any, path: str) -> Iterator[str]:
    at = f"{path[1:]}: " if path else ""
    if isinstance(schema, bool):
        return
    if not isinstance(schema, dict):
        yield f'{at}write a schema as an object, such as {{"type": "string"}}, not {preview(schema, 40)}'
        return
    for key, value in schema.items():
        wanted, fits = _TAKES.get(key, ("anything", lambda _: True))
        if not fits(value):
            yield f'{at}"{key}" must be {wanted}'
        elif key in _HOLD_ONE:
            yield from _faults(value, root, f"{path}.{key}")
        elif key in _HOLD_NAMED or key in _HOLD_LIST:
            for name, member in value.items() if key in _HOLD_NAMED else enumerate(value):
                yield from _faults(member, root, f"{path}.{key}.{name}")
        elif problem := _keyword_fault(key, value, root):
            yield at + problem


def _keyword_fault(key: str, value: Any, root: Any) -> str | None:
    if key == "type":
        unknown = [name for name in ([value] if isinstance(value, str) else value) if name not in _TYPES]
        return f'no type "{unknown[0]}"; {suggest(unknown[0], _TYPES)}' if unknown else None
    if key == "$ref":
        return None if _leads_inside(value, root) else f'"{value}" is not inside the schema; put it in "$defs"'
    try:
        if key == "pattern":
            _compile(value)
        _refuse_unbounded({key})
    except _Unusable as error:
        return str(error)
    # Other keys are allowed and ignored, so only one that is nearly a keyword is taken for a slip.
    keywords = (*_TAKES, *_HOLD_ONE, "const", "default", "examples")
    meant = None if key in keywords or key.startswith(("x-", "$")) else guess(key, keywords, 0.8)
    return meant and f'no keyword "{key}"; did you mean "{meant}"?'


def _leads_inside(reference: str, root: Any) -> bool:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        found = Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (Unresolvable, AttributeError, TypeError, ValueError):
        return False
    return isinstance(found, dict | bool)


def _refuse_unbounded(keywords: Any) -> None:
    if "patternProperties" in keywords:  # jsonschema matches these itself, with no limit on time
        raise _Unusable('"patternProperties" is not supported; use "propertyNames" with a "pattern"')


@lru_cache(256)
def _compile(pattern: str) -> Any:
    import regex

    # Counted repeats are written out in full when a pattern is compiled.
    repeats = [(group, int(count) or 1) for group, count in re.findall(r"(\)?)\{0*(\d{1,18})", pattern[:100_000])]
    groups = math.prod(count for group, count in repeats if group)
    try:
        if groups * (len(pattern) + sum(count for group, count in repeats if not group)) > 100_000:
            raise regex.error("it is too long, or repeats too much")
        if re.search(r"\(\?[\w-]*x", pattern):
            raise regex.error("the x flag is not part of JSON Schema")
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise _Unusable(f"the pattern {preview(pattern, 60)} cannot be used: {error}") from None


def _one_dialect(schema: Any) -> Any:
    """A "$schema" anywhere would switch to jsonschema's own validator for that draft, which has no limits."""
    if isinstance(schema, list):
        return [_one_dialect(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    _refuse_unbounded(schema)
    return {key: _one_dialect(item) for key, item in schema.items() if key != "$schema" or not isinstance(item, str)}


def _describe(error: Any) -> str:
    message = error.message if len(error.message) < 300 else f"{error.message[:150]} … {error.message[-120:]}"
    return f"{error.json_path.removeprefix('$').removeprefix('.')}: {message}".removeprefix(": ")


def _time_left() -> float:
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise TimeoutError
    return left


def _pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator["ValidationError"]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _compile(wanted).search(value, timeout=_time_left()):
        yield ValidationError(f"{value!r} does not match {wanted!r}")


def _unique_items(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator["ValidationError"]:
    """jsonschema compares every pair of objects."""
    from jsonschema import ValidationError

    if wanted and isinstance(value, list) and len({json.dumps(item, sort_keys=True) for item in value}) < len(value):
        yield ValidationError(f"{preview(value)} has non-unique elements")


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator, validators

    def limited(check: Callable[..., Any]) -> Callable[..., Any]:
        def check_in_time(validator: Any, wanted: Any, value: Any, schema: Any) -> Any:
            _time_left()
            return check(validator, wanted, value, schema)

        return check_in_time

    checks = {**Draft202012Validator.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique_items}
    return validators.extend(  # type: ignore[no-untyped-call]
        Draft202012Validator, {keyword: limited(check) for keyword, check in checks.items()}
    )
