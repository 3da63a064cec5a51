"""flowrun runs declarative JSON flows. `run_flow` blocks; `Engine` is the same thing, async and with events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowrun.api.blocking import resume_run, run_flow
    from flowrun.api.engine import Engine
    from flowrun.api.results import Result, RunFailed
    from flowrun.api.running import Run
    from flowrun.errors import FlowrunError, Halt, InvalidFlow, NodeError, UsageError
    from flowrun.evidence.source import Document, Span
    from flowrun.flow.declare import Between, Exit, node_type
    from flowrun.run.events import Event
    from flowrun.run.interpreter import Step
    from flowrun.tools import Lead, Reach, Reading, ToolResult, tool

__version__ = "0.1.1"

__all__ = [
    "Between",
    "Document",
    "Engine",
    "Event",
    "Exit",
    "FlowrunError",
    "Halt",
    "InvalidFlow",
    "Lead",
    "NodeError",
    "Reach",
    "Reading",
    "Result",
    "Run",
    "RunFailed",
    "Span",
    "Step",
    "ToolResult",
    "UsageError",
    "node_type",
    "resume_run",
    "run_flow",
    "tool",
]

# Imported on first use, so that the command line and worker processes start quickly.
_HOMES = {
    "errors": ("FlowrunError", "Halt", "InvalidFlow", "NodeError", "UsageError"),
    "api.blocking": ("resume_run", "run_flow"),
    "api.engine": ("Engine",),
    "api.results": ("Result", "RunFailed"),
    "api.running": ("Run",),
    "evidence.source": ("Document", "Span"),
    "flow.declare": ("Between", "Exit", "node_type"),
    "run.events": ("Event",),
    "run.interpreter": ("Step",),
    "tools": ("Lead", "Reach", "Reading", "ToolResult", "tool"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"flowrun.{module}"), name)
    raise AttributeError(f"module 'flowrun' has no attribute {name!r}")
