"""Documents, and the sources and passages that they become when a run stores them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

PASSAGE_ID = r"src_[0-9a-f]{8,64}\.[0-9]+"


@dataclass(frozen=True)
class Span:
    """Where one passage stands in a document's text."""

    start: int
    end: int
    heading: str = ""  # the headings above it, outermost first, joined by " › "
    place: str = ""  # "p. 3", "slide 2" or "sheet Costs", where the format has such a thing
    table_header: str = ""  # the header row, for a passage that continues a table


@dataclass(frozen=True)
class Document:
    """The text of a page or a file, cut into passages."""

    title: str
    text: str
    spans: tuple[Span, ...]
    links: tuple[str, ...] = ()
    published: str = ""  # an ISO date, where the document states one
    lost: str = ""  # what of it could not be read

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def to_json(self) -> dict[str, Any]:
        spans = [[span.start, span.end, span.heading, span.place, span.table_header] for span in self.spans]
        return {
            "title": self.title,
            "text": self.text,
            "spans": spans,
            "links": list(self.links),
            "published": self.published,
            "lost": self.lost,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "spans": tuple(Span(*span) for span in data["spans"]), "links": tuple(data["links"])})


@dataclass(frozen=True)
class Passage:
    """A span of a source: the unit that prompts show and reports cite."""

    id: str
    source_id: str
    title: str
    location: str  # the source's URL or path
    text: str
    span: Span
    published: str = ""  # the source's date

    @property
    def where(self) -> str:
        """The page, sheet, slide or heading, for a reader who wants to look it up."""
        return ", ".join(part for part in (self.span.place, self.span.heading) if part)


@dataclass(frozen=True)
class Source:
    """A snapshot of a document, under the name that a run calls it by."""

    id: str
    location: str
    document: Document

    @cached_property
    def passages(self) -> list[Passage]:
        title, text, date = self.document.title, self.document.text, self.document.published
        return [
            Passage(f"{self.id}.{number}", self.id, title, self.location, text[span.start : span.end], span, date)
            for number, span in enumerate(self.document.spans, 1)
        ]
