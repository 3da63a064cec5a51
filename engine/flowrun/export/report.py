"""A report as both writers see it: blocks of styled spans, with every link already resolved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntFlag, auto
from typing import Literal, NamedTuple

from flowrun.export.languages import Language


class Mark(IntFlag):
    BOLD = auto()
    ITALIC = auto()
    STRIKE = auto()
    CODE = auto()
    SUB = auto()
    SUP = auto()
    CITATION = auto()
    """The text is `[n]`, or a part of `[n, m]`."""
    FORMULA = auto()
    """The text is LaTeX."""
    WRAP = auto()
    """A line of the source ended here."""


HTML_TAGS = {Mark.CODE: "code", Mark.BOLD: "b", Mark.ITALIC: "i", Mark.STRIKE: "s", Mark.SUB: "sub", Mark.SUP: "sup"}


PLAIN = Mark(0)


class Span(NamedTuple):
    text: str
    """A newline is a forced break."""
    marks: Mark = PLAIN
    link: str = ""
    """A web or mail address, or `#` and an anchor."""


Spans = list[Span]


@dataclass
class Heading:
    spans: Spans
    level: int
    """1 for the sections directly under the title."""
    anchor: str = ""
    new_page: bool = False


@dataclass
class Paragraph:
    spans: Spans
    role: Literal["body", "source"] = "body"
    """A source line says where the quote above it is from."""

    @property
    def introduces(self) -> bool:
        """It ends with a colon or is a bold line, so it belongs on the page of what follows."""
        return plain(self.spans[-1:]).endswith((":", "：")) or [span.marks for span in self.spans] == [Mark.BOLD]


@dataclass
class Quote:
    blocks: list["Block"]
    role: Literal["quote", "notice", "illustration"] = "quote"


@dataclass
class Item:
    blocks: list["Block"]
    number: int = 0
    anchor: str = ""


@dataclass
class List:
    items: list[Item]
    role: Literal["bullets", "numbers", "references"]


@dataclass
class Table:
    rows: list[list[Spans]]
    """The first is the header."""
    aligns: list[str]
    """For each column: left, center, right or blank."""


@dataclass
class Code:
    text: str


@dataclass
class Diagram:
    source: str
    caption: str = ""


@dataclass
class Formula:
    latex: str


@dataclass
class Rule:
    pass


Block = Heading | Paragraph | Quote | List | Table | Code | Diagram | Formula | Rule


@dataclass
class Report:
    language: Language
    title: Spans
    question: str
    date: datetime | None
    facts: list[tuple[str, str]]
    notices: list[Block]
    contents: list[Heading]
    """Empty for a short report."""
    body: list[Block]
    warnings: list[str] = field(default_factory=list)


def plain(spans: Spans) -> str:
    """The text alone, on one line."""
    return "".join(span.text for span in spans).replace("\n", " ")


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """These blocks and all those inside them, in reading order."""
    for block in blocks:
        yield block
        if isinstance(block, Quote):
            yield from walk(block.blocks)
        elif isinstance(block, List):
            for item in block.items:
                yield from walk(item.blocks)


def all_spans(blocks: Iterable[Block]) -> Iterator[Spans]:
    """The text of every heading, paragraph and cell."""
    for block in walk(blocks):
        if isinstance(block, Heading | Paragraph):
            yield block.spans
        elif isinstance(block, Table):
            yield from (cell for row in block.rows for cell in row)
