"""Finds each claim in the finished report, where `[1]` names a source but no longer a passage.

Claims are matched by their letters and digits alone, which markup does not change. Where that leaves any doubt, a
citation is tied to no claim, and the page says so: it must never show another sentence's passage as this one's.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby

from pydantic import BaseModel

from flowrun.export.report import Code, Diagram, Heading, Mark, Paragraph, Report, Span, Spans, Table, walk

_LETTER = re.compile(r"[^\W_]")
_APART = "\0"  # stands for a citation, and for letters that are taken
_SIGN = re.compile(r"[^\w\s\0]")
_TAIL = re.compile(r"(?:\W*\0)?[^\w\s]*")
_OPENING_SIZES = (32, 16, 8, 4, 2, 1)


class Quote(BaseModel):
    source_id: str
    quote: str
    start: int
    end: int
    where: str


class Claim(BaseModel):
    """A row of the claims file."""

    claim_id: str
    claim: str
    status: str
    checks: list[str]
    evidence: list[Quote]
    reason: str = ""
    single_source: bool = False

    @property
    def grounds(self) -> tuple[str, tuple[tuple[str, int, int], ...]]:
        return self.status, tuple((each.source_id, each.start, each.end) for each in self.evidence)


class _Text:
    """A heading, paragraph or cell, and the claim that each of its characters belongs to."""

    def __init__(self, spans: Spans, context: Spans | None = None) -> None:
        self.spans, self.text = spans, _without_citations(spans)
        # A cell's claim begins with its row's label and its column's header, which stand elsewhere.
        self.context = _letters(_without_citations(context or []))
        self.owners: list[Claim | None] = [None] * len(self.text)
        self.places = [letter.start() for letter in _LETTER.finditer(self.text)]
        self.letters = self.context + _letters(self.text)

    def give(self, first: int, last: int, claim: Claim) -> None:
        """From one of its letters to another, with the signs, stops and citations that cling to them."""
        start = self.places[first - len(self.context)] if first > len(self.context) else 0
        end = self.places[last - len(self.context)] + 1
        while start and not self.owners[start - 1] and _SIGN.match(self.text, start - 1):
            start -= 1
        if tail := _TAIL.match(self.text, end):
            end = tail.end()
        self.owners[start:end] = [claim] * (end - start)

    def take(self, letters: str) -> Iterator[int]:
        """Each place that has these letters. No other claim can have it afterwards."""
        first = -1
        while (first := self.letters.find(letters, first + 1)) >= 0:
            end = first + len(letters)
            if not self.context or (first == 0 and end > len(self.context)):
                self.letters = self.letters[:first] + _APART * len(letters) + self.letters[end:]
                yield first


class Ties:
    def __init__(self, report: Report, claims: Sequence[Claim], references: Mapping[int, str]) -> None:
        self.references = references
        self._texts = {id(text.spans): text for text in _texts(report)} if claims else {}
        self._tie_excerpts(report, [claim for claim in claims if claim.status == "quoted"])
        self._tie_statements([claim for claim in claims if claim.status in ("supported", "checked", "analysis")])

    def runs(self, spans: Spans) -> Iterator[tuple[Claim | None, Spans]]:
        """The spans, cut where one claim ends and another begins."""
        if not (text := self._texts.get(id(spans))):
            yield None, spans
            return
        pieces = []
        for span, end in zip(spans, accumulate(len(span.text) for span in spans), strict=True):
            start = end - len(span.text)
            if span.marks & (Mark.CITATION | Mark.FORMULA):
                pieces.append((next(filter(None, text.owners[start:end]), None), span))
                continue
            for _, run in groupby(range(start, end), lambda at: id(text.owners[at])):
                places = list(run)
                pieces.append((text.owners[places[0]], span._replace(text=text.text[places[0] : places[-1] + 1])))
        for _, group in groupby(pieces, lambda piece: id(piece[0])):
            owners, parts = zip(*group, strict=True)
            yield owners[0], list(parts)

    def source(self, citation: Span) -> str | None:
        return self.references.get(int(re.sub(r"\D", "", citation.text)))

    def _tie_excerpts(self, report: Report, claims: list[Claim]) -> None:
        """A brief cites on the line under each excerpt, and nowhere else."""
        lines = [
            self._texts[id(block.spans)]
            for block in (report.body if claims else ())
            if isinstance(block, Paragraph) and any(Mark.CITATION in span.marks for span in block.spans)
        ]
        if len(lines) == len(claims):
            for line, claim in zip(lines, claims, strict=True):
                line.owners = [claim] * len(line.text)

    def _tie_statements(self, claims: list[Claim]) -> None:
        """The longest first, so that a sentence is not found inside a longer one."""
        alike: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            alike[_letters(claim.claim.replace("[original:", ""))].append(claim)
        statements = sorted(filter(None, alike), key=len, reverse=True)
        holders = _texts_holding({_opening(letters) for letters in statements}, self._texts.values())
        for letters in statements:
            owners = alike[letters]
            found = [(text, first) for text in holders[_opening(letters)] for first in text.take(letters)]
            if len({claim.grounds for claim in owners}) == 1 and len(found) < len(owners):
                owners = owners[: len(found)]  # they rest on the same passages, so any of them will do
            if len(found) > len(owners):  # its words also stand where they are no claim, as in a heading
                found = [(text, first) for text, first in found if _APART in text.text]
            if len(found) == len(owners):
                for (text, first), claim in zip(found, owners, strict=True):
                    text.give(first, first + len(letters) - 1, claim)


def _opening(letters: str) -> str:
    """The first letters. Openings have few sizes, since each size takes a pass over the report."""
    return letters[: next(size for size in _OPENING_SIZES if size <= len(letters))]


def _texts_holding(openings: set[str], texts: Iterable[_Text]) -> dict[str, list[_Text]]:
    """An index, so that each claim is not looked for in every text."""
    holders: dict[str, list[_Text]] = defaultdict(list)
    sizes = set(map(len, openings))
    for text in texts:
        pieces = (text.letters[at : at + size] for size in sizes for at in range(len(text.letters)))
        for opening in openings.intersection(pieces):
            holders[opening].append(text)
    return holders


def _texts(report: Report) -> Iterator[_Text]:
    yield _Text(report.title)
    for block in walk([*report.notices, *report.body]):
        if isinstance(block, Heading | Paragraph):
            yield _Text(block.spans)
        elif isinstance(block, Code | Diagram):
            yield _Text([Span(block.text if isinstance(block, Code) else block.source)])
        elif isinstance(block, Table):
            header, *rows = block.rows
            yield from map(_Text, header)
            for row in rows:
                for column, cell in enumerate(row):
                    yield _Text(cell, [*(row[0] if column else ()), *header[column]])


def _without_citations(spans: Spans) -> str:
    return "".join(_APART * len(span.text) if Mark.CITATION in span.marks else span.text for span in spans)


def _letters(text: str) -> str:
    return "".join(_LETTER.findall(text))
