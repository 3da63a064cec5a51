"""How a tool is declared, what it is given, and what it returns."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from flowrun.evidence.source import Document, Source
from flowrun.flow.declare import Pin, pins_of
from flowrun.hints import suggest

if TYPE_CHECKING:
    from flowrun.evidence.retrieval import Library
    from flowrun.flow.sandbox import Sandbox
    from flowrun.tools.web import Filters, Web


@dataclass(frozen=True)
class Reach:
    """All that the user has let one run's tools touch."""

    web: "Web"
    backends: Sequence[str]
    filters: "Filters"
    library: "Library | None"
    sandbox: "Sandbox"
    # What an earlier run read, by location, each with its type and when it was read.
    earlier: Mapping[str, tuple[Source, str, str]] = field(default_factory=dict)

    def lacks(self, need: str) -> str:
        """Why a tool with this need cannot be used, if it cannot."""
        if need == "web" and not self.backends:
            return "this run may not use the web; add --search"
        if need == "docs" and not (self.library or self.earlier):
            return "this run has no documents; add --docs"
        return ""


@dataclass(frozen=True)
class Lead:
    """Something that could be read. It is never evidence."""

    title: str
    location: str
    snippet: str = ""


@dataclass(frozen=True)
class Reading:
    """A document to store as a source."""

    document: Document
    location: str
    type: str  # "web", "file", …
    fetched_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


@dataclass(frozen=True)
class ToolResult:
    text: str = ""
    leads: Sequence[Lead] = ()
    reading: Reading | None = None
    warnings: Sequence[str] = ()


Function = Callable[..., Awaitable[ToolResult]]


@dataclass(frozen=True)
class Tool:
    """A pin with the role "address" takes only a URL that the run was given or has found."""

    name: str
    description: str
    run: Function
    pins: Mapping[str, Pin]
    needs: Literal["web", "docs", ""] = ""
    stores: bool = False  # whether a call adds a source, and so takes one of the run's slots

    @property
    def parameters(self) -> dict[str, Any]:
        properties = {name: pin.schema | {"description": pin.description} for name, pin in self.pins.items()}
        required = [name for name, pin in self.pins.items() if pin.required]
        return {"type": "object", "properties": properties, "required": required}


def tool(*, needs: Literal["web", "docs", ""] = "", stores: bool = False) -> Callable[[Function], Tool]:
    """Declare a tool from `async def name(reach, *, pins…)`. Its docstring is what a model is told."""

    def declare(run: Function) -> Tool:
        if not inspect.iscoroutinefunction(run):
            raise TypeError(f"the function of the tool {run.__name__} must be an `async def`")
        return Tool(run.__name__, inspect.getdoc(run) or "", run, pins_of(run), needs, stores)

    return declare


def misfit_arguments(pins: Mapping[str, Pin], arguments: Mapping[str, Any]) -> str:
    for name, value in arguments.items():
        if name not in pins:
            return f'it has no argument "{name[:60]}"; {suggest(name, pins)}'
        if problem := pins[name].misfit(value):
            return f'"{name}" {problem}'
    return next((f'it needs "{name}"' for name, pin in pins.items() if pin.required and name not in arguments), "")
