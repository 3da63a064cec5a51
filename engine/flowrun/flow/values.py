"""What a pin holds: a literal, a reference, an expression, a template, or a list or object of these."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from flowrun.errors import NodeError
from flowrun.flow import simple
from flowrun.flow.data import as_text, check_size, json_type, plain, preview
from flowrun.flow.files import Where
from flowrun.flow.sandbox import Sandbox
from flowrun.hints import guess


class Names(Protocol):
    """What a value is evaluated in."""

    @property
    def sandbox(self) -> Sandbox: ...

    def lookup(self, name: str) -> Any: ...

    def hold(self, maker: object, size: int) -> None:
        """Count a newly made value towards the run's memory, in place of the last one from the same maker."""


@dataclass(frozen=True, slots=True)
class Read:
    """A name that a value reads, with the keys that follow it: `plan.data.title`."""

    path: tuple[str, ...]
    where: Where


class BadValue(NodeError):
    """An expression failed. `keys` lead to it from its pin."""

    def __init__(self, cause: str, keys: tuple[str, ...] = ()) -> None:
        super().__init__(f'under "{".".join(keys)}": {cause}' if keys else cause)
        self.cause, self.keys = cause, keys


class Value:
    """Evaluated anew on each read. Its result is data, and is never evaluated again."""

    __slots__ = ()

    async def evaluate(self, names: Names) -> Any:
        raise NotImplementedError

    def reads(self) -> Iterable[Read]:
        return ()


@dataclass(frozen=True, slots=True)
class Literal(Value):
    value: Any

    async def evaluate(self, names: Names) -> Any:
        return self.value


@dataclass(frozen=True, slots=True)
class Reference(Value):
    read: Read
    # For messages, where it is written in a file of its own: "prompts/plan.md:3:1: ".
    origin: str = ""

    async def evaluate(self, names: Names) -> Any:
        try:
            return follow(names, self.read.path)
        except BadValue as error:
            raise BadValue(f"{self.origin}{error}") from None

    def reads(self) -> Iterable[Read]:
        return (self.read,)


@dataclass(frozen=True, slots=True)
class Expression(Value):
    source: str
    on_host: simple.Evaluator
    code: str  # the same for the sandbox, which finds what it reads in `_names`
    paths: tuple[Read, ...]
    origin: str = ""

    async def evaluate(self, names: Names) -> Any:
        try:
            value, size = await self._compute(names)
        except NodeError as error:
            raise BadValue(self.origin + self._explain(error, names)) from None
        names.hold(self, size)
        return value

    async def _compute(self, names: Names) -> tuple[Any, int]:
        try:
            return plain(self.on_host(names.lookup))
        except (simple.NotSimple, RecursionError):
            paths = [read.path for read in self.paths]
            named = _only({path[0]: names.lookup(path[0]) for path in paths}, paths)
            return await names.sandbox.run(self.code, {"_names": named})

    def _explain(self, error: NodeError, names: Names) -> str:
        shown = []
        for read in self.paths[:6]:
            try:
                shown.append(f"{'.'.join(read.path)} = {preview(follow(names, read.path), 60)}")
            except BadValue as missing:
                if any(f'no "{key}"' in str(error) for key in read.path):  # the host's message is the better one
                    return str(missing)
        where = f", where {', '.join(shown)}" if shown else ""
        return f"{error}, in {{{{ {self.source[:200]} }}}}{where}"

    def reads(self) -> Iterable[Read]:
        return self.paths


@dataclass(frozen=True, slots=True)
class Template(Value):
    parts: tuple[Value, ...]

    async def evaluate(self, names: Names) -> str:
        texts, size = [], 0
        for part in self.parts:
            texts.append(as_text(await part.evaluate(names)))
            size = check_size(size + len(texts[-1]))
        names.hold(self, size)
        return "".join(texts)

    def reads(self) -> Iterable[Read]:
        return (read for part in self.parts for read in part.reads())


@dataclass(frozen=True, slots=True)
class Array(Value):
    items: tuple[Value, ...]

    async def evaluate(self, names: Names) -> list[Any]:
        return [await item.evaluate(names) for item in self.items]

    def reads(self) -> Iterable[Read]:
        return (read for item in self.items for read in item.reads())


@dataclass(frozen=True, slots=True)
class Object(Value):
    members: dict[str, Value]

    async def evaluate(self, names: Names) -> dict[str, Any]:
        result = {}
        for key, member in self.members.items():
            try:
                result[key] = await member.evaluate(names)
            except BadValue as error:
                raise BadValue(error.cause, (key, *error.keys)) from None
        return result

    def reads(self) -> Iterable[Read]:
        return (read for member in self.members.values() for read in member.reads())


def members(value: Value | None) -> dict[str, Value] | None:
    """The members of an object that is written out in the flow; None if only the run will tell them."""
    if isinstance(value, Literal) and isinstance(value.value, dict):
        return {key: Literal(member) for key, member in value.value.items()}
    return value.members if isinstance(value, Object) else None


def _only(value: Any, paths: list[tuple[str, ...]], depth: int = 0) -> Any:
    """Just the parts that the paths lead to, so that reading a loop's index does not copy its results each time."""
    if not isinstance(value, dict) or not all(len(path) > depth and path[depth] in value for path in paths):
        return value
    by_key: dict[str, list[tuple[str, ...]]] = {}
    for path in paths:
        by_key.setdefault(path[depth], []).append(path)
    return {key: _only(value[key], onward, depth + 1) for key, onward in by_key.items()}


def follow(names: Names, path: tuple[str, ...]) -> Any:
    """Dot access: anything under null is null, and a key that an object lacks is an error."""
    value = names.lookup(path[0])
    for depth, key in enumerate(path[1:], 1):
        if value is None:
            break
        if not isinstance(value, dict):
            raise BadValue(f'{".".join(path[:depth])} has no "{key}": it is the {json_type(value)} {preview(value)}')
        if key not in value:
            remedy = f'did you mean "{meant}"?' if (meant := guess(key, value)) else "if it may be absent, use .get()"
            raise BadValue(f'{".".join(path[:depth])} has no "{key}": it is {preview(value)}; {remedy}')
        value = value[key]
    return value
