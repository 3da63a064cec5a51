"""What the store holds."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["queued", "running", "interrupted", "waiting", "paused", "completed", "failed", "cancelled"]
# An accepted run in one of these states will go on without anyone's help.
GOING: tuple[Status, ...] = ("queued", "running", "interrupted")


@dataclass(slots=True)
class Entry:
    """One effect of a run, as the journal records it."""

    place: str
    kind: str
    node: str  # FLOW/NODE
    label: str
    request_hash: str
    result: Any
    at: float = 0  # seconds of the run's own time, which stands still while no process runs it
    seconds: float = 0
    usage: dict[str, Any] | None = None
    setback: bool = False  # it failed, and the run went on
    superseded: bool = False  # a later attempt went back to before it
    seq: int = 0


@dataclass(frozen=True)
class RunRecord:
    id: str
    flow: str
    version: str
    bundle_sha256: str
    title: str
    status: Status
    created: float
    updated: float
    inputs: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    # What the last attempt ended with: outputs, an error, or a question.
    outcome: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Lease:
    """The right to write one run. Taking it raises the fence, which shuts out every earlier holder."""

    run_id: str
    fence: int
