"""A flow as the editor draws it: boxes of some kind, wires between their pins, and the order of execution."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, TypeVar

from flowrun.editor.python import Code, PinExpression
from flowrun.editor.values import ABSENT, as_name, as_object
from flowrun.flow.declare import Body
from flowrun.flow.files import Where

T = TypeVar("T")

EXEC_IN, EXEC_OUT = "exec-in", "exec-out"
# Either of these reads a node's whole result, unless that is an object with such a key.
WHOLE = ("result", "output")

# How execution came to a box: the box before it, and the exit that it left by.
Route = tuple[str, str]


class Manner(Enum):
    PURE = "evaluated on each read; with execution pins it is a plain step"
    PLAIN = "its result becomes the pipeline value"
    EFFECT = "it leaves the pipeline value alone"
    CONTROL = "it runs other chains or sets variables; a flow that ends on it gives the pipeline value"


@dataclass(frozen=True)
class Kind:
    """One of the editor's node types."""

    name: str
    run: Callable[..., Any]  # takes a `Visit`; may be async
    manner: Manner
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ("result",)
    own_inputs: bool = False  # whether the author adds input pins
    undeclared_inputs: bool = False  # whether it uses pins that are wired though not declared
    # The outputs that the author adds. None from it means that only the run will tell.
    own_outputs: "Callable[[Box], Collection[str] | None]" = lambda box: ()
    exits: "Callable[[Box], Collection[str]]" = lambda box: (EXEC_OUT,)
    body: Body | None = None
    bare: tuple[str, ...] = ()  # the pins that take a pipeline value that is no object, when nothing else is given
    kept: str = ""  # the output that `outputKey` stores, if not the whole result
    # The names of the variables that it reads. One that is blank or ABSENT may be any.
    variables: "Callable[[Box], Iterable[Any]]" = lambda box: ()
    is_literal: bool = False
    waits: bool = False
    needs: tuple[str, ...] = ()

    @cached_property
    def replaces_pipeline(self) -> bool:
        return self.manner in (Manner.PURE, Manner.PLAIN)


@dataclass(frozen=True, slots=True)
class Wire:
    source: "Box"
    handle: str
    where: Where

    def pick(self, result: Any) -> Any:
        if isinstance(result, dict) and self.handle in result:
            return result[self.handle]
        return result if self.handle in WHOLE else ABSENT


@dataclass(eq=False, repr=False)
class Box:
    id: str
    kind: Kind
    where: Where
    data: dict[str, Any] = field(default_factory=dict)
    is_exec: bool = True
    inputs: dict[str, Any] = field(default_factory=dict)  # the declared data pins, with their types
    outputs: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    wires: dict[str, Wire] = field(default_factory=dict)
    routes: dict[Route, dict[str, Wire]] = field(default_factory=dict)  # wires that hold for one way in
    expressions: dict[str, PinExpression] = field(default_factory=dict)
    exits: dict[str, "Box"] = field(default_factory=dict)
    code: Code | None = None

    @cached_property
    def exit_names(self) -> Collection[str]:
        return dict.fromkeys(self.kind.exits(self))

    @cached_property
    def handles(self) -> tuple[Collection[str], bool]:
        """The outputs that it is known to have, and whether the run may show it to have more."""
        own = self.kind.own_outputs(self)
        return dict.fromkeys([*self.kind.outputs, *(self.outputs if own is None else own)]), own is None

    @property
    def called_flow(self) -> str:
        return self.setting("subflowId", "flowId", "workflowId", "workflow_id")

    def config(self, key: str) -> dict[str, Any]:
        return as_object(self.data.get(key))

    def setting(self, *keys: str) -> str:
        """The first of these keys of its data that holds text."""
        return next((text for key in keys if (text := as_name(self.data.get(key)))), "")

    def all_wires(self) -> Iterator[tuple[str, Wire]]:
        for wires in (self.wires, *self.routes.values()):
            yield from wires.items()

    def is_computed(self, pin: str) -> bool:
        return pin in self.wires or pin in self.expressions or any(pin in wires for wires in self.routes.values())

    def is_fed(self, pin: str) -> bool:
        return pin in self.defaults or self.is_computed(pin)

    def written(self, pin: str) -> Any:
        """The pin's value where the flow spells it out, as a default or a wired literal; else ABSENT."""
        if not self.is_computed(pin):
            return self.defaults.get(pin, ABSENT)
        wires = [wire for name, wire in self.all_wires() if name == pin]
        if pin in self.expressions or wires != [self.wires.get(pin)]:
            return ABSENT
        source = wires[0].source
        return source.data.get("literalValue") if source.kind.is_literal else ABSENT


def reach(starts: Iterable[T], onward: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """The starts and all that can be reached from them, as an ordered set."""
    found = dict.fromkeys(starts)
    queue = list(found)
    for each in queue:
        for other in onward(each):
            if other not in found:
                found[other] = None
                queue.append(other)
    return found


def following(box: Box) -> Iterable[Box]:
    return box.exits.values()


def pure_sources(box: Box) -> Iterable[Box]:
    return (wire.source for _, wire in box.all_wires() if not wire.source.is_exec)
