"""What a pin holds: a literal, a reference, an expression, a template, or a list or object of these."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from flowrun.errors import NodeError, suggest
from flowrun.flow.data import as_text, check_size, json_type, preview
from flowrun.flow.files import Where
from flowrun.flow.sandbox import CodeError, Sandbox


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

    async def evaluate(self, names: Names) -> Any:
        return follow(names, self.read.path)

    def reads(self) -> Iterable[Read]:
        return (self.read,)


@dataclass(frozen=True, slots=True)
class Expression(Value):
    source: str
    code: str
    paths: tuple[Read, ...]

    async def evaluate(self, names: Names) -> Any:
        try:
            inputs = {read.path[0]: names.lookup(read.path[0]) for read in self.paths}
            value, size = await names.sandbox.run(self.code, inputs)
        except CodeError as error:
            # A misspelt key is the likeliest cause, and the host's message for it is the better one.
            shown = {".".join(read.path): preview(follow(names, read.path), 60) for read in self.paths}
            values = ", ".join(f"{name} = {value}" for name, value in shown.items())
            raise NodeError(f"{error}, in {{{{ {self.source} }}}}" + (values and f", where {values}")) from None
        names.hold(self, size)
        return value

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
        return {key: await member.evaluate(names) for key, member in self.members.items()}

    def reads(self) -> Iterable[Read]:
        return (read for member in self.members.values() for read in member.reads())


def members(value: Value | None) -> dict[str, Value] | None:
    """The members of an object that is written out in the flow; None if only the run will tell them."""
    if isinstance(value, Literal) and isinstance(value.value, dict):
        return {key: Literal(member) for key, member in value.value.items()}
    return value.members if isinstance(value, Object) else None


def follow(names: Names, path: tuple[str, ...]) -> Any:
    """Dot access: anything under null is null, and a key that an object lacks is an error."""
    value = names.lookup(path[0])
    for depth, key in enumerate(path[1:], 1):
        if value is None:
            break
        if not isinstance(value, dict):
            raise NodeError(f'{".".join(path[:depth])} has no "{key}": it is the {json_type(value)} {preview(value)}')
        if key not in value:
            raise NodeError(f'{".".join(path[:depth])} has no "{key}"; {suggest(key, value)} It is {preview(value)}')
        value = value[key]
    return value
