"""The one model that both spellings of a flow are read into."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flowrun.flow.declare import NodeType, Pin, Schema
from flowrun.flow.files import Files, Where
from flowrun.flow.values import Literal, Value

END = "end"
NO_VERSION = "0.0.0"


@dataclass(slots=True, eq=False)
class Node:
    id: str
    type: NodeType
    where: Where
    pins: dict[str, Value] = field(default_factory=dict)
    # The nodes that each wired exit leads to. An exit wired to `end` leads to none.
    exits: dict[str, list[str]] = field(default_factory=dict)
    stage: str = ""
    description: str = ""
    # Those of its outputs that are read while it is still running: by its body, or by its own pins.
    read_inside: set[str] = field(default_factory=set)

    def literal(self, pin: str) -> Any:
        """The pin's value if it is written out in the flow, else None."""
        value = self.pins.get(pin)
        return value.value if isinstance(value, Literal) else None

    def with_role(self, role: str) -> Iterator[tuple[Where, str]]:
        """The flows, tools or variables that this node names in so many words."""
        for pin in self.type.pins.values():
            if pin.role == role:
                value = self.literal(pin.name)
                for name in value if isinstance(value, list) else [value]:
                    if isinstance(name, str):
                        yield self.where / pin.name, name


@dataclass(frozen=True)
class Requirement:
    """A condition on a flow's inputs, checked before a run is made."""

    condition: Value
    message: str


@dataclass(eq=False)
class Flow:
    id: str
    where: Where
    nodes: dict[str, Node]
    entry: str | None
    result: Value  # evaluated when the entry's chain has ended; gives the outputs
    outputs: tuple[str, ...]
    inputs: dict[str, Schema] = field(default_factory=dict)
    required: tuple[str, ...] = ()  # the inputs that must be given
    open_inputs: bool = False  # whether inputs that it does not declare are taken too
    requirements: tuple[Requirement, ...] = ()
    variables: dict[str, Any] = field(default_factory=dict)
    version: str = NO_VERSION
    description: str = ""
    interfaces: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None  # None: whatever the flow that calls it allows


class Finish(Exception):
    """Raised by a node to end its flow at once, from any depth, with these outputs."""

    def __init__(self, outputs: dict[str, Any]) -> None:
        self.outputs = outputs


@dataclass(frozen=True)
class Catalog:
    """What the host has for flows to use."""

    node_types: Mapping[str, NodeType]
    tools: Mapping[str, Mapping[str, Pin]]
    read_editor_form: "Callable[[dict[str, Any], Where, Files, Catalog], Flow]"


@dataclass(frozen=True, eq=False)
class Program:
    """A flow and every flow that it calls."""

    root: Flow
    flows: dict[str, Flow]
    files: Files
    catalog: Catalog

    @cached_property
    def tools(self) -> tuple[str, ...]:
        """The allowlist: the root's, or if it states none, every tool that a node names."""
        if self.root.tools is not None:
            return self.root.tools
        return tuple(dict.fromkeys(name for node in self.nodes() for _, name in node.with_role("tool")))

    def nodes(self) -> Iterator[Node]:
        return (node for flow in self.flows.values() for node in flow.nodes.values())
