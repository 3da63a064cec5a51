"""What the wire formats share."""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from flowrun.models.request import Request, ToolCall, ToolSpec

Json = dict[str, Any]


@dataclass(frozen=True)
class Turn:
    """A message whose material has been fitted and rendered."""

    role: Literal["user", "assistant", "tool"]
    text: str
    material: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    state: Any = None

    @property
    def content(self) -> str:
        return "\n\n".join(filter(None, (self.material, self.text)))


@dataclass(frozen=True)
class Form:
    """How the reply is asked for."""

    tools: tuple[ToolSpec, ...] = ()
    must_call: bool = False
    schema: Json | None = None
    strict: bool = False


@dataclass(frozen=True)
class Prompt:
    """One attempt at a request."""

    model: str
    request: Request  # for the system prompt, sampling and reasoning
    turns: tuple[Turn, ...]
    form: Form
    max_tokens: int  # reasoning included
    reasoning_tokens: int


@dataclass
class RawCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Any = None

    @property
    def text(self) -> str:
        return "".join(self.arguments)


@dataclass
class Completion:
    """A reply, as it arrives."""

    pieces: list[str] = field(default_factory=list)
    calls: dict[Any, RawCall] = field(default_factory=dict)
    finish: Literal["", "stop", "length", "declined", "broken"] = ""
    characters: int = 0  # reasoning included
    reasoned: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read: int = 0
    cache_written: int = 0
    cost: float | None = None
    blocks: dict[Any, Json] = field(default_factory=dict)  # what must go back with the next turn

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def cut(self) -> bool:
        return self.finish == "length"

    def write(self, text: str, into: list[str] | None = None) -> None:
        (self.pieces if into is None else into).append(text)
        self.characters += len(text)

    def think(self, text: str) -> None:
        self.reasoned = True
        self.characters += len(text)


class Api(Protocol):
    PATH: str
    KEYWORDS: frozenset[str]  # the schema constraints that it enforces
    ALL_REQUIRED: bool  # an optional property has to be spelt as a required one that may be null
    LOOSE_SCHEMAS: bool  # it takes a schema that strict mode cannot hold

    def headers(self, key: str) -> dict[str, str]: ...

    def body(self, prompt: Prompt, refused: Set[str]) -> Json:
        """The request, without the features that the model refuses."""

    def blame(self, message: str, body: Json) -> str | None:
        """The feature of `body` that an error complains of, where its meaning is particular to this API."""

    def read(self, event: Json, into: Completion) -> None:
        """Take in one streamed event, or a whole reply."""

    def state(self, completion: Completion) -> Any:
        """What has to be sent back with this reply's tool calls."""


def state_of(turn: Turn, key: str) -> Any:
    """Part of a turn's state. A run resumed on another provider holds state that means nothing here."""
    return turn.state.get(key) if isinstance(turn.state, dict) else None
