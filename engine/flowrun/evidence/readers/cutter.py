"""Lay blocks out as one text, and cut it into passages that follow its structure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from flowrun.evidence.readers.blocks import MAX_CHARACTERS, Block, Content, Unreadable, indented, one_line
from flowrun.evidence.readers.sentences import sentence_spans
from flowrun.evidence.source import Document, Span

SHORT = 400  # a passage goes on until it is this long, unless a heading or a page ends it
LONG = 1200  # and stops here, unless that would strand a fragment or a lead-in
LONGEST = 1600
_FRAGMENT = 160
_LABEL = 200  # the most that is kept of a title or heading
_ON_THE_NEXT_LINE = {("item", "item"), ("header", "row"), ("row", "row")}


class _Piece(NamedTuple):
    """A block, or a part of a long one, in its place in the text."""

    span: Span
    starts_section: bool
    belongs_to_previous: bool
    leads_in: bool


def cut(content: Content, default_title: str) -> Document:
    blocks = list(_cleaned(content.blocks))
    if all(block.kind == "heading" for block in blocks):
        blocks = [block._replace(kind="paragraph") for block in blocks]
    first_heading = next((block.text for block in blocks[:1] if block.kind == "heading"), "")
    title = (one_line(content.title) or first_heading or one_line(default_title))[:_LABEL]
    text, pieces = _lay_out(blocks, title)
    return Document(title, text, tuple(_passages(pieces)), tuple(dict.fromkeys(content.links)), content.published)


def _cleaned(blocks: Iterable[Block]) -> Iterator[Block]:
    size = 0
    for kind, raw, level, place in blocks:
        if text := indented(raw) if kind == "code" else one_line(raw):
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
        gap = "" if not parts else "\n" if (previous.kind, block.kind) in _ON_THE_NEXT_LINE else "\n\n"
        parts += (gap, block.text)
        start, position = position + len(gap), position + len(gap) + len(block.text)
        if block.kind == "heading":
            headings = [*(outer for outer in headings if outer.level < block.level), block]
            path = " › ".join(heading.text for heading in headings if heading.text != title)
            continue
        header = block.text[:LONG] if block.kind == "header" else header if block.kind == "row" else ""
        new_section = previous.kind == "heading" or previous.place != block.place
        for begin, end in _parts(block):
            span = Span(start + begin, start + end, path, block.place, header if block.kind == "row" else "")
            leads_in = block.kind == "header" or block.text[end - 1] in ":："
            pieces.append(_Piece(span, new_section and not begin, block.kind != "paragraph", leads_in))
    return "".join(parts), pieces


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
                start = max(end, text.rfind("\n", end, first) + 1) if "\n" in text[end:first] else first
            end = last
    yield start, end


def _bounded(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > LONG:
        space = text.rfind(" ", start + SHORT, start + LONG)
        yield start, space if space > 0 else start + LONG
        start = space + 1 if space > 0 else start + LONG
    yield start, end


def _passages(pieces: list[_Piece]) -> list[Span]:
    spans: list[Span] = []
    for number, piece in enumerate(pieces):
        if spans and not piece.starts_section and _joins(spans[-1], pieces, number):
            spans[-1] = replace(spans[-1], end=piece.span.end)
        else:
            spans.append(piece.span)
    return spans


def _joins(passage: Span, pieces: list[_Piece], number: int) -> bool:
    piece = pieces[number]
    size, joined = passage.end - passage.start, piece.span.end - passage.start
    ends_section = number + 1 == len(pieces) or pieces[number + 1].starts_section
    if pieces[number - 1].leads_in or size < _FRAGMENT or (ends_section and joined - size < _FRAGMENT):
        return joined <= LONGEST
    return joined <= LONG and (size < SHORT or piece.belongs_to_previous)
