"""How node types and tools are declared: once, by a function's signature.

The validator, the interpreter, `flow.schema.json` and the node reference all read these declarations.
"""

import inspect
import keyword
import types
import typing
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from flowrun.flow.data import as_text, json_type, preview
from flowrun.hints import suggest

if TYPE_CHECKING:
    from flowrun.flow.files import Where
    from flowrun.flow.model import Node, Program

Schema: TypeAlias = dict[str, Any]
Outputs: TypeAlias = dict[str, Any]
Problems: TypeAlias = Iterable[tuple["Where", str]]
# The keys that a value is known to have, and theirs in turn. None means that only the run will tell.
Shape: TypeAlias = Mapping[str, "Shape"] | None
# Evaluates a pin when the node asks, and as often.
Lazy: TypeAlias = Callable[..., Awaitable[Any]]

# The keys that every node may have, beside its pins.
NODE_KEYS = {
    "id": "The name that edges and expressions call it by.",
    "type": "The node type.",
    "stage": "A word for this part of the run, which progress events carry.",
    "description": "A note for readers.",
}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


@dataclass(frozen=True)
class Role:
    """What a pin's text stands for: "flow", "tool", "variable", "schema", "code" or "address"."""

    name: str


@dataclass(frozen=True)
class Between:
    low: float
    high: float | None = None


@dataclass(frozen=True)
class Pin:
    name: str
    parameter: str
    description: str
    schema: Schema
    default: Any
    role: str = ""
    lazy: bool = False

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    def misfit(self, value: Any) -> str | None:
        """Why `value` does not suit this pin, if it does not. Null suits an optional pin, and means its default."""
        return None if value is None and not self.required else _misfit(value, self.schema)


def with_article(type_name: str) -> str:
    return f"{'an' if type_name[0] in 'aio' else 'a'} {type_name}"


def _misfit(value: Any, schema: Schema) -> str | None:
    wanted, found = schema.get("type"), json_type(value)
    if "enum" in schema and value not in schema["enum"]:
        written = preview(value).strip('"')
        return f"cannot be {preview(value)}; {suggest(written, map(as_text, schema['enum']))}"
    if wanted and wanted != found and (wanted, found) != ("number", "integer"):
        return f"must be {with_article(wanted)}, not {preview(value)}"
    if found in ("integer", "number"):
        if value < schema.get("minimum", value):
            return f"must be at least {schema['minimum']}, not {value}"
        if value > schema.get("maximum", value):
            return f"must be at most {schema['maximum']}, not {value}"
    if "items" in schema:
        problems = (_misfit(item, schema["items"]) for item in value)
        return next((f"has an item that {problem}" for problem in problems if problem), None)
    return None


def _schema(annotation: Any) -> Schema:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (list, Sequence):
        items = _schema(arguments[0]) if arguments else {}
        return {"type": "array", "items": items} if items else {"type": "array"}
    return {"type": name} if (name := _JSON_TYPES.get(origin or annotation)) else {}


def _without_none(annotation: Any) -> Any:
    """The `X` of `X | None`."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    others = [each for each in typing.get_args(annotation) if each is not types.NoneType]
    return others[0] if is_union and len(others) == 1 else annotation


def _pin(parameter: inspect.Parameter) -> Pin:
    annotation = _without_none(parameter.annotation)
    kind, *notes = typing.get_args(annotation) if typing.get_origin(annotation) is Annotated else (annotation,)
    kind = _without_none(kind)
    schema, description, role = _schema(kind), "", ""
    for note in notes:
        if isinstance(note, Between):
            schema |= {"minimum": note.low} | ({} if note.high is None else {"maximum": note.high})
        elif isinstance(note, Role):
            role = note.name
        elif isinstance(note, str):
            description = note
    stem = parameter.name.removesuffix("_")
    name = stem if keyword.iskeyword(stem) else parameter.name
    return Pin(name, parameter.name, description, schema, parameter.default, role, lazy=kind == Lazy)


def pins_of(function: Callable[..., Any]) -> dict[str, Pin]:
    """A pin for each keyword-only parameter: `name: Annotated[type, "description", Role(…), Between(…)] = default`."""
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    pins = [_pin(parameter) for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    return {pin.name: pin for pin in pins}


@dataclass(frozen=True)
class Body:
    """An exit whose chain the node runs itself, and that returns to the node when it ends."""

    exit: str
    repeats: bool = False
    concurrent: bool = False


@dataclass(frozen=True)
class Exit:
    """What a node returns to leave by an exit other than `done`."""

    name: str
    outputs: dict[str, Any] = field(default_factory=dict)


Run: TypeAlias = Callable[..., Awaitable[dict[str, Any] | Exit]]


@dataclass(frozen=True)
class NodeType:
    name: str
    description: str
    run: Run
    pins: Mapping[str, Pin]
    outputs: Mapping[str, str] = field(default_factory=dict)
    exits: tuple[str, ...] = ("done",)
    body: Body | None = None
    # The pin whose literal items are further exits.
    exits_from: str = ""
    # The outputs, where they depend on the pins.
    shape: "Callable[[Node, Program], Shape] | None" = None
    # Faults that the pins' types do not catch.
    check: "Callable[[Node, Program], Problems] | None" = None
    # What it will need of the host: "model", "pdf", "docx" or "out". These are checked before anything is spent.
    needs: tuple[str, ...] = ()


def node_type(name: str, **declared: Any) -> Callable[[Run], NodeType]:
    """Declare a node type from `async def run(step, *, pins…)`; the keywords are those of `NodeType`."""

    def declare(run: Run) -> NodeType:
        pins = pins_of(run)
        if not inspect.iscoroutinefunction(run):
            raise TypeError(f"the function of the node type {name} must be an `async def`")
        if taken := [pin for pin in pins if pin in NODE_KEYS]:
            raise TypeError(f'every node has the key "{taken[0]}", so {name} must call that pin something else')

        async def checked(step: Any, /, **arguments: Any) -> dict[str, Any] | Exit:
            result = await run(step, **arguments)
            # No edge can leave such an exit, so the run would end here as if all were well.
            if isinstance(result, Exit) and result.name not in (*kind.exits, "error") and not kind.exits_from:
                raise TypeError(f'the node type {name} left by "{result.name}", which is not among its exits')
            return result

        kind = NodeType(name, inspect.getdoc(run) or "", checked, pins, **declared)
        return kind

    return declare


async def _do_nothing(*_: Any) -> dict[str, Any]:
    return {}


# For a node whose type is unknown, and for a flow's start and end, which are no nodes.
NO_TYPE = NodeType("", "", _do_nothing, {}, shape=lambda *_: None)
