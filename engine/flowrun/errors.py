"""Every error that flowrun raises on purpose. A message says where, what, and how to mend it.

FlowrunError
├── UsageError       bad input, settings or flow; nothing was spent (exit 2)
│   └── InvalidFlow
├── NodeError        one step failed; a flow may go on through the node's `error` exit
└── Halt             the run cannot go on for now, whatever the flow says; resume it once the cause is mended
"""

from collections.abc import Sequence
from dataclasses import dataclass


class FlowrunError(Exception):
    """The base of all flowrun's errors."""


class UsageError(FlowrunError):
    """Bad input, settings or flow."""


@dataclass(frozen=True, order=True)
class Fault:
    """One thing wrong in a flow's files."""

    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"


class InvalidFlow(UsageError):
    """A flow that must not run, with all of its faults."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self.faults = sorted(set(faults))
        super().__init__("\n".join(map(str, self.faults)))


class NodeError(FlowrunError):
    """One step failed."""


class Halt(FlowrunError):
    """A refused key, a spent quota, a full disk: no `error` exit is taken, and the run can be resumed."""
