"""Cut Markdown into statements, and work out whose citations each one may rest on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, parse
from flowrun.evidence.audit.quotations import quoted_spans
from flowrun.evidence.audit.splicing import Splice, spliced
from flowrun.evidence.audit.statement import Statement
from flowrun.evidence.readers.sentences import sentence_spans

_CAPTION = re.compile(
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
# Stops that end no sentence, beside those that `sentence_spans` knows: "c. 1900", "Roe v. Wade", "5. März".
_ABBREVIATION = re.compile(
    r"\b(?:(?:c|b|d|est|ver|ch|sec|art|Mar|Apr|Jun|Jul|Rs|Nr)\.(?= [\d$€£¥])|v\.(?= [A-Z])"
    r"|\d\d?\.(?= (?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember|Jahrhundert)\b| (?:April|August"
    r"|September|November) \d{4}))"
)
_STOPS = str.maketrans("।؟։።", "....")  # of Hindi, Arabic, Armenian and Amharic
_NO_STOPS = str.maketrans(".!?…。！？\n", "xxxxxxx ")
_OPENER, _WORD, _CLOSER = "(", "X", "”"


def statements(markdown: str) -> list[Statement]:
    """Every sentence, table cell, heading, caption, diagram label and code block, in reading order."""
    _, placed = by_block(markdown)
    return [statement for found in placed.values() for statement in found]


@lru_cache(maxsize=16)
def by_block(markdown: str) -> tuple[Block, dict[Block, list[Statement]]]:
    """The document, and the statements of each block that has any."""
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
        spans, kind = _sentences(text), "caption" if _CAPTION.match(inline.read(text[:80]).plain) else "sentence"
    elif block.kind == "diagram":
        spans, kind = [line.span() for line in re.finditer(r"[^\s>](?:[^\r\n]*\S)?", text)], "label"
    else:
        spans, kind = [(len(text) - len(text.lstrip()), len(text.rstrip()))] if text.strip() else [], block.kind
    for start, end in spans:
        statement = Statement(block.start + start, block.start + end, text[start:end], kind)
        if kind != "label" or statement.plain or statement.citations:
            yield statement


def _sentences(text: str) -> list[tuple[int, int]]:
    """Split a copy of the same length, which has no stop inside a link, a quotation or an abbreviation."""
    masked = spliced(text, _masks(text))
    copy = list(_ABBREVIATION.sub(lambda word: word[0][:-1] + "x", masked).translate(_STOPS))
    outside_code = "".join(new if new == _WORD else old for old, new in zip(text, copy, strict=True))
    quotations = ((start, end - 1) for start, end in quoted_spans(outside_code))  # its last stop may end the sentence
    for start, end in (*_links(text), *quotations):
        copy[start:end] = "".join(copy[start:end]).translate(_NO_STOPS)
    return sentence_spans("".join(copy))


def _masks(text: str) -> Iterator[Splice]:
    """Each piece of markup as what it acts like: a word, or a mark that clings to the text before or after it."""
    for piece in inline.pieces(text):
        start, end = piece.span()
        match piece.lastgroup:
            case "citation" | "stray" | "original" | "formula":
                start = inline.space_before(piece)
                yield start, end, _CLOSER * (end - start)
            case "emphasis":
                opens, closes = inline.flanks(piece)
                follows_stop = text[start - 1] in '.!?。！？”")' and text.count(piece[0], 0, start) % 2
                yield start, end, (_CLOSER if closes and (not opens or follows_stop) else _OPENER) * (end - start)
            case "newline":
                is_hard = piece[0][0] == "\\" or text.endswith("  ", 0, start) or _NEW_THOUGHT.match(text, end)
                yield start, end, ("\n" if is_hard else " ").ljust(end - start)
            case kind:
                yield start, end, (_OPENER if kind == "label" else _WORD) * (end - start)


def _links(text: str) -> Iterator[tuple[int, int]]:
    opened = None
    for piece in inline.pieces(text):
        if piece.lastgroup == "label":
            opened = piece.start()
        elif piece.lastgroup == "target":
            yield piece.start() if opened is None else opened, piece.end()
            opened = None


def _cited(found: Iterable[Statement]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage for statement in found for passage in statement.citations))


def leads_in(statement: Statement) -> bool:
    return statement.plain.endswith((":", "："))


def is_caption(paragraph: list[Statement]) -> bool:
    return bool(paragraph) and paragraph[0].kind == "caption"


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
        items = len(below.children[1:] if below.kind == "table" else below.children) if below else 0
        closing = self._cited_within(below) if below and (leads_in(found[-1]) or is_caption(found)) else ()
        if not closing and is_caption(found) and block.previous:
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
        if not quote or quote.kind != "quote" or is_caption(found) or _CALLOUT.match(found[0].text):
            return False
        if quoted_spans(found[0].inline.prose):  # then only what is in the marks is quoted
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
            if before and (leads_in(before[-1]) or nested or outer.kind != "list" or is_caption(before)):
                lead_in = lead_in or before[-1].plain
                cited += before if is_caption(before) else before[-1:]
            if is_caption(after):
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
