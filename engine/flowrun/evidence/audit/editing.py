"""Replace statements or leave them out, and keep the Markdown around them whole."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby
from types import MappingProxyType

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, lines_of
from flowrun.evidence.audit.checker import Verdict
from flowrun.evidence.audit.cutting import by_block, leads_in
from flowrun.evidence.audit.presenting import within_line
from flowrun.evidence.audit.statement import Statement

EMPTY_CELL = "–"
_BLANK = re.compile(r"[ \t>]*\s*")
_MARKER = re.compile(r"(?:[-+*]|(\d{1,9})[.)])(?:[ \t]{1,4}(?![ \t])|[ \t]|$)")
_NO_VERDICTS: Mapping[Statement, Verdict] = MappingProxyType({})


def edit(
    markdown: str, changes: Mapping[Statement, str | None], verdicts: Mapping[Statement, Verdict] = _NO_VERDICTS
) -> str:
    """The Markdown with each statement replaced by its new text, or left out for None.

    Given the `verdicts`, a statement that rested on a changed neighbour's citations gets them as its own.
    """
    if not changes:
        return markdown
    return _Editor(markdown, changes, verdicts).result()


class _Editor:
    def __init__(
        self, markdown: str, changes: Mapping[Statement, str | None], verdicts: Mapping[Statement, Verdict]
    ) -> None:
        self._markdown = markdown
        self._document, self._found = by_block(markdown)
        self._lines = lines_of(markdown)
        self._offsets = [0, *accumulate(map(len, self._lines))]
        self._changes = {old.start: (new or "").strip() or None for old, new in changes.items() if new != old.text}
        self._gone: set[Block] = set()
        self._prune(self._document)
        self._hand_over_citations(verdicts)

    def result(self) -> str:
        splices = sorted(splice for block in self._document.walk() for splice in self._splices(block))
        parts, position = list[str](), 0
        for start, end, text in [*splices, (len(self._markdown), 0, "")]:
            if start >= position:
                parts += (self._markdown[position:start], text)
                position = end
        return _close_gaps("".join(parts))

    def _is_left_out(self, statement: Statement) -> bool:
        return self._changes.get(statement.start, "") is None

    def _prune(self, block: Block) -> None:
        """From the end back, as a lead-in or a heading goes with what it introduced."""
        for child in reversed(block.children):
            self._prune(child)
        found = self._found.get(block, [])
        if block.kind == "paragraph" and found and block.next in self._gone:
            assert block.next
            if leads_in(found[-1]) and block.next.kind != "heading" and not self._goes_on(block.next):
                self._changes[found[-1].start] = None
            elif found[0].kind == "caption" and block.next.kind == "diagram":
                self._gone.add(block)
        if block.kind in ("diagram", "code"):
            is_gone = any(statement.start in self._changes for statement in found)
            if is_gone and block.next and any(s.kind == "caption" for s in self._found.get(block.next, [])[:1]):
                self._gone.add(block.next)
        elif block.kind == "heading":
            is_gone = any(map(self._is_left_out, found)) or self._is_emptied(list(block.section()))
        elif block.kind == "paragraph":
            is_gone = bool(found) and all(map(self._is_left_out, found))
        else:
            is_gone = block.kind in ("list", "item", "quote") and self._is_emptied(block.children)
        if is_gone:
            self._gone.add(block)

    def _goes_on(self, block: Block) -> bool:
        """Whether a list of another sort follows the one that went."""
        return block.kind == "list" and bool(block.next and block.next.kind == "list" and block.next not in self._gone)

    def _is_emptied(self, blocks: list[Block]) -> bool:
        blocks = [block for block in blocks if block.kind != "rule"]
        return bool(blocks) and all(block in self._gone for block in blocks)

    def _hand_over_citations(self, verdicts: Mapping[Statement, Verdict]) -> None:
        changed = {
            citation
            for block, found in self._found.items()
            for statement in found
            if statement.start in self._changes or block in self._gone
            for citation in statement.citations
            if citation not in (self._changes.get(statement.start) or "")
        }
        for statement, verdict in verdicts.items():
            is_orphan = not statement.citations and changed.intersection(verdict.citations)
            if is_orphan and statement.start not in self._changes and statement.kind not in ("label", "code"):
                self._changes[statement.start] = inline.cite(statement.text, verdict.citations)

    def _splices(self, block: Block) -> Iterator[tuple[int, int, str]]:
        """Changes as (start, end, text). Of two that overlap, the first wins."""
        found = self._found.get(block, [])
        if block in self._gone:
            if block.parent not in self._gone:
                yield from self._removal(block)
        elif any(outer in self._gone for outer in block.ancestors()):
            return
        elif block.kind == "list":
            yield from self._renumbering(block)
        elif any(statement.start in self._changes for statement in found):
            if block.kind == "paragraph":
                yield found[0].start, found[-1].end, self._paragraph(found)
                return
            text = _self_contained(self._changes[found[0].start] or EMPTY_CELL)
            if block.kind == "cell":
                text = re.sub(r"(?<!\\)\|", r"\|", text)
            may_start_line = not block.previous if block.kind == "cell" else len(block.lines) > 1
            yield found[0].start, found[0].end, within_line(text) if may_start_line else text

    def _removal(self, block: Block) -> Iterator[tuple[int, int, str]]:
        start, end = self._offsets[block.lines.start], self._offsets[block.lines.stop]
        prefix = re.match(r"[ \t>]*", self._lines[block.lines.start])
        assert prefix
        depth = sum(outer.kind == "quote" for outer in block.ancestors())
        quotes = ">".join(prefix[0].split(">")[: depth + 1][:-1]) + ">" * bool(depth)
        yield start, end, f"{_GAP}{_BREAK * _keeps_apart(block)}{quotes}\n"
        # An item that loses its first line loses its marker: what it held moves out to take its place.
        for item in block.ancestors():
            if item.kind == "item" and item.lines.start == block.lines.start and (marker := self._marker(item)):
                for number in range(block.lines.stop, item.lines.stop):
                    at = self._offsets[number] + marker.start()
                    if self._lines[number][marker.start() : marker.end()] == " " * len(marker[0]):
                        yield at, at + len(marker[0]), ""

    def _marker(self, item: Block) -> re.Match[str] | None:
        outer = sum(block.kind == "item" and block.lines.start == item.lines.start for block in item.ancestors())
        return next((m for n, m in enumerate(_MARKER.finditer(self._lines[item.lines.start])) if n == outer), None)

    def _renumbering(self, block: Block) -> Iterator[tuple[int, int, str]]:
        kept = [
            item for item in block.children if item not in self._gone and not self._gone.intersection(item.children[:1])
        ]
        first = self._marker(block.children[0])
        if first and first[1] and len(kept) < len(block.children):
            for number, item in enumerate(kept, int(first[1])):
                if (marker := self._marker(item)) and marker[1]:
                    at, text = self._offsets[item.lines.start], f"{number}{marker[0][len(marker[1])]}"
                    if len(text) < len(marker[0]):
                        yield at + marker.start(), at + marker.end(), text.ljust(len(marker[0]))

    def _paragraph(self, found: list[Statement]) -> str:
        """Emphasis that spans sentences is closed before a sentence that changes, and opened again after it."""
        offset = found[0].start
        pairs = inline.emphasis(self._markdown[offset : found[-1].end])[0]
        starts = [statement.start - offset for statement in found]
        spanning: list[list[str]] = [[] for _ in range(len(found) + 1)]  # the marks open where each sentence starts
        for opens, closes, mark in pairs:
            for number in range(bisect_right(starts, opens), bisect_right(starts, closes)):
                spanning[number].append(mark)
        parts: list[str] = []
        still_open: list[str] = []
        gap = ""
        for number, statement in enumerate(found):
            if (text := self._changes.get(statement.start, statement.text)) is not None:
                is_new = statement.start in self._changes
                text, needed = (_self_contained(text), []) if is_new else (text, spanning[number])
                if (not parts and number) or is_new or ("\n" in gap and found[number - 1].start in self._changes):
                    text = within_line(text) if not parts or "\n" in gap else text
                parts += [gap, text] if needed == still_open else [*still_open[::-1], gap, *needed, text]
                still_open, gap = [] if is_new else spanning[number + 1], ""
            if parts and number + 1 < len(found):
                following = self._markdown[statement.end : found[number + 1].start]
                gap = following if text is not None or "\n" in following or not gap else gap
        return "".join([*parts, *still_open[::-1]])


def _keeps_apart(block: Block) -> bool:
    """Whether its neighbours could run together without it. List items cannot."""
    in_item = block.parent is not None and block.parent.kind == "item"
    return not (
        block.kind == "item" or (in_item and (not block.next or (not block.previous and block.next.kind == "list")))
    )


def _self_contained(text: str) -> str:
    """On one line, with no emphasis or code left open to run into its neighbours."""
    text = re.sub(r"\\?(?:\r\n?|\n)[\s>]*", " ", text).strip()
    for start, end in reversed(inline.emphasis(text)[1]):
        text = text[:start] + text[end:]
    parts, position = list[str](), 0
    for piece in inline.pieces(text):
        parts += (text[position : piece.start()].replace("`", r"\`"), piece[0])
        position = piece.end()
    rest = text[position:].replace("`", r"\`")
    return "".join([*parts, rest + "\\" * rest.endswith("\\")]).strip() or EMPTY_CELL


# A removed block leaves a line that starts with _GAP, and _BREAK if its neighbours must be kept apart.
_GAP, _BREAK = "\ud800", "\ud801"


def _close_gaps(markdown: str) -> str:
    """Where blocks went, one blank line is left at most: the least deeply quoted."""
    runs = [
        list(run)
        for _, run in groupby(lines_of(markdown), lambda line: line[0] == _GAP or bool(_BLANK.fullmatch(line)))
    ]
    kept = []
    for number, run in enumerate(runs):
        if not any(line[0] == _GAP for line in run):
            kept += run
        elif 0 < number < len(runs) - 1:
            blanks = [line.lstrip(_GAP + _BREAK) for line in run if line[0] != _GAP or line[1] == _BREAK]
            kept += sorted(blanks, key=lambda line: line.count(">"))[:1]
    text = "".join(kept)
    return text if markdown.endswith(("\n", "\r")) else text.rstrip("\r\n")
