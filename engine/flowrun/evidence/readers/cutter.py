"""Lay blocks out as one text, and cut it into passages that follow its structure."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from flowrun.evidence.readers.blocks import MAX_CHARACTERS, Block, Content, Kind, Unreadable, indented, one_line
from flowrun.evidence.readers.sentences import sentence_spans
from flowrun.evidence.source import Document, Span

SHORT = 400  # a passage goes on until it is this long, unless a heading or a page ends it
LONG = 1200  # and stops here, unless that would strand a fragment, or part a list from its lead-in
LONGEST = 1600
_FRAGMENT = 160
_LABEL = 200  # the most that is kept of a title or heading
_FIRST_SECTION = re.compile(r"[1I]\.? |(?:introduction|abstract|summary|overview|(?:table of )?contents)$", re.I)
_ON_THE_NEXT_LINE = {("item", "item"), ("header", "row"), ("row", "row")}


class _Piece(NamedTuple):
    """A block, or a part of a long one, in its place in the text."""

    span: Span
    starts_section: bool
    kind: Kind
    leads_in: bool


def cut(content: Content, default_title: str) -> Document:
    blocks = list(_cleaned(content.blocks))
    if all(block.kind == "heading" for block in blocks):
        blocks = [block._replace(kind="paragraph") for block in blocks if block.text]
    opening = next((block.text for block in blocks[:1] if block.kind == "heading"), "")
    if _FIRST_SECTION.match(opening):
        opening = ""
    title = (one_line(content.title) or opening or one_line(default_title))[:_LABEL]
    text, pieces = _lay_out(blocks, title)
    links = tuple(dict.fromkeys(content.links))
    return Document(title, text, tuple(_passages(pieces)), links, content.published, content.lost)


def _cleaned(blocks: Iterable[Block]) -> Iterator[Block]:
    size = 0
    for kind, raw, level, place in blocks:
        text = indented(raw) if kind == "code" else one_line(raw)
        if text or kind == "heading":  # an empty heading still ends the section before it
            size += len(text)
            if size > MAX_CHARACTERS:
                raise Unreadable(f"too large: it holds over {MAX_CHARACTERS:,} characters; split it")
            yield Block("paragraph" if kind == "heading" and len(text) > _LABEL else kind, text, level, one_line(place))


def _lay_out(blocks: list[Block], title: str) -> tuple[str, list[_Piece]]:
    parts: list[str] = []
    pieces: list[_Piece] = []
    headings: list[Block] = []
    position, path, header = 0, "", ""
    for previous, block in zip([Block("heading", ""), *blocks], blocks, strict=False):
        gap = _gap(previous, block) if position and block.text else ""
        parts += (gap, block.text)
        start = position + len(gap)
        position = start + len(block.text)
        if block.kind == "heading":
            headings = [*(outer for outer in headings if outer.level < block.level), block]
            path = " › ".join(heading.text for heading in headings if heading.text not in ("", title))
            continue
        if block.kind != "row":
            header = block.text[:LONG] if block.kind == "header" else ""
        new_section = previous.kind == "heading" or previous.place != block.place
        for begin, end in _parts(block):
            span = Span(start + begin, start + end, path, block.place, header if block.kind == "row" else "")
            leads_in = block.kind == "header" or block.text[end - 1] in ":："
            pieces.append(_Piece(span, new_section and not begin, block.kind, leads_in))
    return "".join(parts), pieces


def _gap(previous: Block, block: Block) -> str:
    return "\n" if (previous.kind, block.kind) in _ON_THE_NEXT_LINE else "\n\n"


def _parts(block: Block) -> Iterator[tuple[int, int]]:
    """A long block in parts of about one size, cut at sentence ends, or failing that between words."""
    text = block.text
    if len(text) <= LONG:
        yield 0, len(text)
        return
    size = len(text) / (len(text) // (LONG - 2 * _FRAGMENT) + 1)
    start = end = 0
    for sentence in sentence_spans(text):
        for first, last in _bounded(text, *sentence):
            if end > start and (end - start >= size or last - start > LONG):
                yield start, end
                start = text.rfind("\n", end, first) + 1 or first  # code keeps its indent
            end = last
    yield start, end


def _bounded(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > LONG:
        space = text.rfind(" ", start + SHORT, start + LONG)
        stop, resume = (space, space + 1) if space > 0 else (start + LONG, start + LONG)
        yield start, stop
        start = resume
    yield start, end


def _passages(pieces: list[_Piece]) -> Iterator[Span]:
    starts = [0] if pieces else []
    for number in range(1, len(pieces)):
        if pieces[number].starts_section or not _joins(pieces, starts[-1], number):
            starts.append(number)
    for first, following in pairwise([*starts, len(pieces)]):
        yield replace(pieces[first].span, end=pieces[following - 1].span.end)


def _joins(pieces: list[_Piece], first: int, number: int) -> bool:
    """Whether a piece goes on with the passage that began at `first`."""
    piece, previous, start = pieces[number], pieces[number - 1], pieces[first].span.start
    size, joined = previous.span.end - start, piece.span.end - start
    is_last = number + 1 == len(pieces) or pieces[number + 1].starts_section
    if previous.leads_in or size < _FRAGMENT or (is_last and joined - size < _FRAGMENT):
        return joined <= LONGEST
    if piece.kind == "item" and pieces[first].kind == "paragraph":
        return joined <= LONGEST
    return joined <= LONG and (size < SHORT or piece.kind != "paragraph")
