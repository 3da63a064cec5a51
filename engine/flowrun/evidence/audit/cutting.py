"""Cut Markdown into statements, and work out whose citations each one may rest on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, parse
from flowrun.evidence.audit.quotations import quoted_spans
from flowrun.evidence.audit.statement import Statement
from flowrun.evidence.readers.sentences import sentence_spans

CAPTION = re.compile(
    r"\W*(?:\[?illustration\]|(?:figure|fig\.|table|chart|diagram|[图表図]) ?\d* ?[:.：]|[图表図] ?\d"
    r"|(?:data )?sources? ?[:：]|(?:数据|资料)?来源[:：]|出典[:：])|\W*$",
    re.I,
)
_SPEAKS = re.compile(
    r"\b(?:said|says|wrote|writes|states?|stated|puts? it|told|words|quot\w+)\b|[说道称]|表示|指出|原文", re.I
)
_ATTRIBUTION = re.compile(r"[—–―]|--")
_NEW_THOUGHT = re.compile(r"[—–―]|--|\*\*[^*\n]{1,60}(?:[:：]\*\*|\*\*[:：])")  # a signature or a label, on its line
_CALLOUT = re.compile(r"\*\*[^*]{1,60}\*\*[^.。]|\[!|[^:：.。]{1,24}[:：]")
_ABBREVIATION = re.compile(
    r"\b(?:(?:c|b|d|est|ver|ch|sec|art|Mar|Apr|Jun|Jul|Rs|Nr)\.(?= [\d$€£¥])|v\.(?= [A-Z])"
    r"|\d\d?\.(?= (?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember|Jahrhundert)\b| (?:April|August"
    r"|September|November) \d{4}))"
)
_STOPS = str.maketrans("।؟։።", "....")
_NO_STOPS = str.maketrans(".!?…。！？\n", "xxxxxxx ")


def statements(markdown: str) -> list[Statement]:
    """Every sentence, table cell, heading, caption, diagram label and code block, in reading order."""
    return [statement for found in by_block(markdown)[1].values() for statement in found]


@lru_cache(maxsize=16)
def by_block(markdown: str) -> tuple[Block, dict[Block, list[Statement]]]:
    document = parse(markdown)
    own = {block: found for block in document.walk() if (found := list(_cut(block, markdown)))}
    surroundings = _Surroundings(own)
    placed, heading = {}, ""
    for block, found in own.items():
        placed[block] = list(surroundings.place(block, found, heading))
        heading = found[0].plain if block.kind == "heading" else heading
    return document, placed


def _cut(block: Block, markdown: str) -> Iterator[Statement]:
    text = markdown[block.start : block.end]
    if block.kind == "paragraph":
        spans, kind = _sentences(text), "caption" if CAPTION.match(inline.read(text[:80]).plain) else "sentence"
    elif block.kind == "diagram":
        spans, kind = [line.span() for line in re.finditer(r"[^\s>](?:[^\r\n]*\S)?", text)], "label"
    else:
        spans, kind = [(len(text) - len(text.lstrip()), len(text.rstrip()))] if text.strip() else [], block.kind
    for start, end in spans:
        statement = Statement(block.start + start, block.start + end, text[start:end], kind)
        if kind != "label" or statement.plain or statement.citations:
            yield statement


def _sentences(text: str) -> list[tuple[int, int]]:
    """Split a copy of the same length, in which markup looks like the brackets and words that it acts as."""
    parts, position, label = list[str](), 0, None
    links = []
    for piece in inline.pieces(text):
        before, size = text[position : piece.start()], len(piece[0])
        match piece.lastgroup:
            case "citation" | "stray" | "original" | "formula":
                before, filler = before.rstrip(" ").ljust(len(before), "”"), "”" * size
            case "emphasis":
                opens, closes = inline.flanks(piece)
                follows_stop = text[piece.start() - 1] in '.!?。！？”")' and text.count(piece[0], 0, piece.start()) % 2
                filler = ("”" if closes and (not opens or follows_stop) else "(") * size
            case "newline":
                hard = piece[0][0] == "\\" or before.endswith("  ") or _NEW_THOUGHT.match(text, piece.end())
                filler = ("\n" if hard else " ").ljust(size)
            case "label":
                label, filler = piece.start(), "(" * size
            case "target":
                links.append((piece.start() if label is None else label, piece.end()))
                label, filler = None, "X" * size
            case _:
                filler = "X" * size
        parts += (before, filler)
        position = piece.end()
    copy = list(
        _ABBREVIATION.sub(lambda word: word[0][:-1] + "x", "".join([*parts, text[position:]])).translate(_STOPS)
    )
    visible = "".join(new if new == "X" else old for old, new in zip(text, copy, strict=True))
    for start, end in [*links, *((start, end - 1) for start, end in quoted_spans(visible))]:
        copy[start:end] = "".join(copy[start:end]).translate(_NO_STOPS)
    return sentence_spans("".join(copy))


def _cited(found: Iterable[Statement]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage for statement in found for passage in statement.citations))


def leads_in(statement: Statement) -> bool:
    return statement.plain.endswith((":", "："))


class _Surroundings:
    """What stands around each block."""

    def __init__(self, own: dict[Block, list[Statement]]) -> None:
        self._own = own
        self._within: dict[Block, tuple[str, ...]] = {}
        self._columns: dict[Block, int] = {}

    def place(self, block: Block, found: list[Statement], heading: str) -> Iterator[Statement]:
        lead_in, around = self._introduction(block)
        if block.kind == "cell":
            yield self._cell(block, replace(found[0], heading=heading, lead_in=lead_in), around)
        elif block.kind == "heading":
            under = (passage for below in block.section() for passage in self._cited_within(below))
            yield replace(found[0], inherited=tuple(dict.fromkeys(under)))
        elif block.kind == "paragraph":
            yield from reversed(list(self._run(block, found, heading, lead_in, around)))
        else:
            title = " ".join(label.plain for label in found if re.match(r"(?:pie .*)?title|y-axis", label.text))
            inherited = _cited(found) or around
            for statement in found:
                yield replace(statement, inherited=inherited, column=title[:300], heading=heading, lead_in=lead_in)

    def _run(
        self, block: Block, found: list[Statement], heading: str, lead_in: str, around: tuple[str, ...]
    ) -> Iterator[Statement]:
        """From the last sentence back: one that cites nothing rests on the next that does."""
        below = block.next if block.next and block.next.kind in ("list", "table", "quote", "diagram") else None
        items = len(below.children) - (below.kind == "table") if below else 0
        closing = self._cited_within(below) if below and (leads_in(found[-1]) or found[0].kind == "caption") else ()
        if not closing and found[0].kind == "caption" and block.previous:
            closing = self._cited_within(block.previous)
        quoted = self._is_quotation(block, found, lead_in)
        for statement in reversed(found):
            kind = "quote" if quoted and not _ATTRIBUTION.match(statement.text) else statement.kind
            inherited = closing or around
            yield replace(statement, kind=kind, inherited=inherited, heading=heading, lead_in=lead_in, items=items)
            closing = statement.citations or closing

    def _is_quotation(self, block: Block, found: list[Statement], lead_in: str) -> bool:
        """A block quote gives someone's words if it is cited, signed or introduced as such, and is no call-out."""
        quote = block.parent
        if not quote or quote.kind != "quote" or found[0].kind == "caption" or _CALLOUT.match(found[0].text):
            return False
        if any(quoted_spans(statement.inline.prose) for statement in found[:1]):
            return False
        last = self._own.get(quote.children[-1], found)[-1]
        return bool(self._cited_within(quote) or _ATTRIBUTION.match(last.text) or _SPEAKS.search(lead_in))

    def _cell(self, cell: Block, statement: Statement, around: tuple[str, ...]) -> Statement:
        row, table, *_ = cell.ancestors()
        if cell not in self._columns:
            self._columns.update((other, number) for number, other in enumerate(row.children))
        header, number = table.children[0], self._columns[cell]
        if row is header:
            return replace(statement, inherited=(*self._cited_within(table), *around))
        above = [found for block in header.children[number : number + 1] for found in self._own.get(block, ())]
        label = self._own.get(row.children[0], []) if number else []
        inherited = tuple(dict.fromkeys((*self._cited_within(row), *_cited(above), *around)))
        return replace(
            statement,
            inherited=inherited,
            row=label[0].plain if label else "",
            column=above[0].plain if above else "",
        )

    def _introduction(self, block: Block) -> tuple[str, tuple[str, ...]]:
        """The lead-in of the list, table or quote that holds a block, and the citations of lead-ins and captions."""
        lead_in, cited = "", list[Statement]()
        for outer in (block, *block.ancestors()):
            if outer.kind not in ("list", "table", "quote", "diagram", "code"):
                continue
            before, after = self._paragraph(outer.previous), self._paragraph(outer.next)
            nested = outer.parent is not None and outer.parent.kind == "item"
            if before and (leads_in(before[-1]) or nested or outer.kind != "list" or before[0].kind == "caption"):
                lead_in = lead_in or before[-1].plain
                cited += before if before[0].kind == "caption" else before[-1:]
            if after and after[0].kind == "caption":
                cited += after
            if outer.kind == "quote":
                cited += self._paragraph(outer.children[-1])[-1:]
        return lead_in, _cited(cited)

    def _paragraph(self, block: Block | None) -> list[Statement]:
        return self._own.get(block, []) if block and block.kind == "paragraph" else []

    def _cited_within(self, block: Block) -> tuple[str, ...]:
        if block not in self._within:
            self._within[block] = _cited(found for inner in block.walk() for found in self._own.get(inner, ()))
        return self._within[block]
