"""The state of a run, and of each chain of nodes in it."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from flowrun.errors import FlowrunError, NodeError
from flowrun.flow.model import Flow, Program
from flowrun.flow.sandbox import Sandbox
from flowrun.run.budget import Budget, Limit
from flowrun.run.events import Events
from flowrun.run.journal import Journal, Trail
from flowrun.run.turns import Turns

MAX_STEPS = 1_000_000
MAX_BRANCHES = 20_000
MAX_HELD = 512 * 2**20


class StepError(NodeError):
    """A failure, with the place in the flow where it happened. One that is no fault of the flow's has no place."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}" if place else cause)
        self.cause = cause


class Runaway(FlowrunError):
    """The run broke one of the engine's limits. No `error` exit catches this, or it could go on for ever."""


class Waiting(Exception):
    """The run needs an answer from a person."""

    def __init__(self, question: dict[str, Any]) -> None:
        self.question = question


@dataclass(eq=False)
class Attempt:
    """One process's go at a run."""

    program: Program
    journal: Journal
    events: Events
    budget: Budget
    sandbox: Sandbox
    turns: Turns
    services: Mapping[type, Any]  # what the host lends to nodes, by class
    answers: dict[str, Any] = field(default_factory=dict)  # by the place that asked
    review: frozenset[str] = frozenset()  # the nodes to pause after, as FLOW/NODE
    steps: int = 0
    branches: int = 0
    _held: dict[tuple[int, int], int] = field(default_factory=dict)
    _held_in_all: int = 0

    def hold(self, maker: tuple[int, int], size: int) -> None:
        self._held_in_all += size - self._held.get(maker, 0)
        self._held[maker] = size
        if self._held_in_all > MAX_HELD:
            raise Runaway(f"the run holds over {MAX_HELD // 2**20} MB of values")


@dataclass(slots=True, eq=False)
class Scope:
    flow: Flow
    place: str
    names: ChainMap[str, Any]  # inputs, and the outputs of nodes
    variables: ChainMap[str, Any]
    trail: Trail
    tools: frozenset[str]
    # What a node has set for the rest of its chain, and the bodies and subflows in it.
    context: Mapping[str, Any] = field(default_factory=dict)
    limit: Limit | None = None
    passes: tuple[str, ...] = ()  # "pass 2 of rounds", outermost first
    depth: int = 0
    width: int = 1  # how many branches like this one may be running

    def fork(self, branches: int = 1) -> Self:
        """Sees everything as it is now, and keeps its own changes to itself."""
        names, variables = self.names.new_child(), self.variables.new_child()
        return replace(self, names=names, variables=variables, trail=Trail(self.trail), width=self.width * branches)

    def join(self, branch: Self, values: bool) -> None:
        self.trail.own += branch.trail.own
        if values:
            self.names.update(branch.names.maps[0])
            self.variables.update(branch.variables.maps[0])
