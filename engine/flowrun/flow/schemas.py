"""JSON Schema checks that are safe on a stranger's schema: nothing is fetched, and no pattern runs for ever."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema import ValidationError


def violations(value: Any, schema: dict[str, Any]) -> list[str]:
    """How `value` breaks `schema`, each as `path: what`; empty if it fits."""
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        errors = [best_match([error]) for error in _validator()(schema, registry=Registry()).iter_errors(value)]
    except Unresolvable as error:
        return [f'the schema refers to "{error.ref}", which is not inside it']
    except (RecursionError, TimeoutError):
        return ["the schema refers to itself without end, or one of its patterns is too slow"]
    return [_describe(error) for error in errors if error]


def schema_fault(schema: Any) -> str | None:
    """Why `schema` is not a JSON Schema, if it is not."""
    from jsonschema import SchemaError

    try:
        _validator().check_schema(schema)
    except SchemaError as error:
        return _describe(error)
    return None


def _describe(error: Any) -> str:
    message = error.message if len(error.message) < 300 else f"{error.message[:150]} … {error.message[-120:]}"
    return f"{error.json_path.removeprefix('$').removeprefix('.')}: {message}".removeprefix(": ")


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator["ValidationError"]:
        import regex

        if isinstance(value, str) and not regex.search(wanted, value, timeout=1):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    return validators.extend(Draft202012Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]
