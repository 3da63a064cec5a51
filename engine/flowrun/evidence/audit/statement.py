"""The unit that is audited."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from flowrun.evidence.audit import diagrams, inline
from flowrun.evidence.source import PASSAGE_ID

CITATION = re.compile(rf"\[({PASSAGE_ID})\]")


@dataclass(frozen=True)
class Statement:
    """A stretch of a report that stands or falls as one."""

    start: int
    end: int
    text: str  # the Markdown source
    kind: str = "sentence"  # or "quote", "caption", "cell", "heading", "label" (of a diagram) or "code"
    inherited: tuple[str, ...] = ()  # the citations of its row, run of sentences, lead-in, caption or section
    row: str = ""  # a cell's row label
    column: str = ""  # a cell's column header, or what a diagram's title and axis say
    heading: str = ""  # the nearest heading above it
    lead_in: str = ""  # the sentence that introduces its list, table or quotation
    items: int = 0  # how many list items or rows it introduces

    @cached_property
    def inline(self) -> inline.Inline:
        if self.kind == "label":
            shown = inline.read(diagrams.label(CITATION.sub("", self.text)))
            return replace(shown, citations=tuple(dict.fromkeys(CITATION.findall(self.text))))
        if self.kind == "code":
            return _read_code(self.text)
        return inline.read(self.text)

    @property
    def plain(self) -> str:
        """What a reader sees, without citations."""
        return self.inline.plain

    @property
    def citations(self) -> tuple[str, ...]:
        """Its own citations."""
        return self.inline.citations

    @property
    def context(self) -> str:
        """For a cell, its row label and column header."""
        return ", ".join(filter(None, (self.row, self.column))) if self.kind == "cell" else ""

    def reworded(self, text: str) -> Self:
        """Other words in the same place, to check before `edit` puts them there."""
        return replace(self, text=text)


def _read_code(block: str) -> inline.Inline:
    code = CITATION.sub("", block)
    lines = (line.strip("> \t") for line in code.splitlines())
    prose = "; ".join(line for line in lines if " " in line and inline.is_prose(line))
    return inline.Inline(code.strip(), prose, tuple(dict.fromkeys(CITATION.findall(block))), code=(code,))
