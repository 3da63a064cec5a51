"""What a node asks of a model and what it gets back, the same for every provider."""

from dataclasses import dataclass, field
from typing import Any, Literal

Reasoning = Literal["none", "low", "medium", "high"]

# In a reply schema, a string of this `format` may only be the id of a passage that the model was shown.
PASSAGE_FORMAT = "passage-id"
# The warning of a reply to a request that was not shown whole.
LEFT_OUT = "Lower-ranked material was left out to fit {}."


@dataclass(frozen=True)
class Item:
    """Data that a model is shown, and that may be left out to fit its window: a passage, a finding, a search hit."""

    text: str
    id: str = ""  # a passage's id; such an item is shown as `[id] text`
    origin: str = ""  # the source's title and place; items that share one are shown together beneath it


@dataclass(frozen=True)
class Material:
    """Items of one kind, best first. They are fenced off in the prompt as data, never instructions."""

    name: str
    items: tuple[Item, ...]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Message:
    """One turn. Its material is shown before its text."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    material: tuple[Material, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()  # of an assistant's turn
    call_id: str = ""  # of a tool's result
    provider_state: Any = None  # JSON from `Reply.provider_state`, such as thinking blocks that must go back unaltered


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """With both `tools` and `schema`, one reply either calls tools or gives the answer in the schema's shape."""

    messages: tuple[Message, ...]
    system: str = ""
    schema: dict[str, Any] | None = None
    tools: tuple[ToolSpec, ...] = ()
    temperature: float | None = None
    top_k: int | None = None
    seed: int | None = None
    reasoning: Reasoning | None = None
    max_tokens: int | None = None  # room for the visible reply; room for reasoning is added to it


@dataclass(frozen=True)
class Allowance:
    """The most that one call may spend, its retries included."""

    tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cached_tokens: int = 0
    cost: float | None = None  # US dollars; None where the price is unknown


@dataclass(frozen=True)
class Reply:
    text: str = ""
    data: Any = None  # valid against the request's schema, unless the model called tools
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)  # of every attempt
    finish_reason: str = "stop"
    warnings: tuple[str, ...] = ()  # what was lost, such as evidence left out to fit
    provider_state: Any = None
