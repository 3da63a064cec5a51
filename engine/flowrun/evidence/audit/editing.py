"""Replace statements or leave them out, and keep the Markdown around them whole."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby, islice

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, lines_of
from flowrun.evidence.audit.checker import Verdict
from flowrun.evidence.audit.cutting import by_block, is_caption, leads_in
from flowrun.evidence.audit.presenting import within_line
from flowrun.evidence.audit.splicing import Splice, spliced
from flowrun.evidence.audit.statement import Statement

EMPTY_CELL = "–"
_MARKER = re.compile(r"(?:[-+*]|(?P<number>\d{1,9})(?P<stop>[.)]))(?:[ \t]{1,4}(?![ \t])|[ \t]|$)")
# A removed block leaves a line that starts with one of these, which no text can hold: _BREAK if its neighbours must be
# kept apart, else _GAP.
_GAP, _BREAK = "\ud800", "\ud801"
_BLANK = re.compile(rf"[{_GAP}{_BREAK}]?[ \t>]*\s*")


def edit(
    markdown: str, changes: Mapping[Statement, str | None], verdicts: Mapping[Statement, Verdict] | None = None
) -> str:
    """The Markdown with each statement replaced by its new text, or left out for None.

    Given the `verdicts`, a statement that rested on a changed neighbour's citations gets them as its own.
    """
    if not changes:
        return markdown
    return _Editor(markdown, changes, verdicts or {}).result()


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
        return _close_gaps(spliced(self._markdown, splices))

    def _is_left_out(self, statement: Statement) -> bool:
        return self._changes.get(statement.start, "") is None

    def _prune(self, block: Block) -> None:
        """From the end back, as a lead-in or a heading goes with what it introduced."""
        for child in reversed(block.children):
            self._prune(child)
        found = self._found.get(block, [])
        if block.kind == "paragraph" and found and block.next and block.next in self._gone:
            if leads_in(found[-1]) and block.next.kind != "heading" and not self._goes_on(block.next):
                self._changes[found[-1].start] = None
            elif is_caption(found) and block.next.kind == "diagram":
                self._gone.add(block)
        if block.kind in ("diagram", "code"):
            is_gone = any(statement.start in self._changes for statement in found)
            if is_gone and block.next and is_caption(self._found.get(block.next, [])):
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

    def _splices(self, block: Block) -> Iterator[Splice]:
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

    def _removal(self, block: Block) -> Iterator[Splice]:
        start, end = self._offsets[block.lines.start], self._offsets[block.lines.stop]
        line = self._lines[block.lines.start]
        margin = line.removesuffix(line.lstrip(" \t>"))
        depth = sum(outer.kind == "quote" for outer in block.ancestors())
        quote_marks = "".join(re.findall("[ \t]*>", margin)[:depth]) or (">" if depth else "")
        yield start, end, f"{_BREAK if _keeps_apart(block) else _GAP}{quote_marks}\n"
        # An item that loses its first line loses its marker: what it held moves out to take its place.
        for item in block.ancestors():
            if item.kind == "item" and item.lines.start == block.lines.start and (marker := self._marker(item)):
                for number in range(block.lines.stop, item.lines.stop):
                    at = self._offsets[number] + marker.start()
                    if self._lines[number][marker.start() : marker.end()] == " " * len(marker[0]):
                        yield at, at + len(marker[0]), ""

    def _marker(self, item: Block) -> re.Match[str] | None:
        """One line may open several items, as in "1. - text"."""
        outer = sum(block.kind == "item" and block.lines.start == item.lines.start for block in item.ancestors())
        return next(islice(_MARKER.finditer(self._lines[item.lines.start]), outer, None), None)

    def _renumbering(self, block: Block) -> Iterator[Splice]:
        kept = [
            item for item in block.children if item not in self._gone and not self._gone.intersection(item.children[:1])
        ]
        first = self._marker(block.children[0])
        if first and first["number"] and len(kept) < len(block.children):
            for number, item in enumerate(kept, int(first["number"])):
                if (marker := self._marker(item)) and marker["number"]:
                    at, text = self._offsets[item.lines.start], f"{number}{marker['stop']}"
                    if len(text) < len(marker[0]):
                        yield at + marker.start(), at + marker.end(), text.ljust(len(marker[0]))

    def _paragraph(self, found: list[Statement]) -> str:
        """Emphasis that spans sentences is closed before a sentence that changes, and opened again after it."""
        open_at = self._open_emphasis(found)
        parts: list[str] = []
        still_open: list[str] = []
        gap = ""  # the space that goes before the next sentence that is kept
        for number, statement in enumerate(found):
            text, is_new = self._changes.get(statement.start, statement.text), statement.start in self._changes
            if text is not None:
                text, needed = (_self_contained(text), []) if is_new else (text, open_at[number])
                follows_change = number > 0 and found[number - 1].start in self._changes
                if (is_new or follows_change) and (not parts or "\n" in gap):
                    text = within_line(text)
                parts += [gap, text] if needed == still_open else [*reversed(still_open), gap, *needed, text]
                still_open, gap = [] if is_new else open_at[number + 1], ""
            if parts and number + 1 < len(found):
                following = self._markdown[statement.end : found[number + 1].start]
                gap = following if "\n" in following or not gap else gap
        return "".join([*parts, *reversed(still_open)])

    def _open_emphasis(self, found: list[Statement]) -> list[list[str]]:
        """The marks that are open where each sentence starts, and where the last one ends."""
        offset = found[0].start
        starts = [statement.start - offset for statement in found]
        open_at: list[list[str]] = [[] for _ in range(len(found) + 1)]
        pairs, _ = inline.emphasis(self._markdown[offset : found[-1].end])
        for opens, closes, mark in pairs:
            for number in range(bisect_right(starts, opens), bisect_right(starts, closes)):
                open_at[number].append(mark)
        return open_at


def _keeps_apart(block: Block) -> bool:
    """Whether its neighbours could run together without it. List items cannot."""
    in_item = block.parent is not None and block.parent.kind == "item"
    return not (
        block.kind == "item" or (in_item and (not block.next or (not block.previous and block.next.kind == "list")))
    )


def _self_contained(text: str) -> str:
    """On one line, with no emphasis or code left open to run into its neighbours."""
    text = re.sub(r"\\?(?:\r\n?|\n)[\s>]*", " ", text).strip()
    _, unpaired = inline.emphasis(text)
    text = spliced(text, ((start, end, "") for start, end in unpaired))
    pieces = list(inline.pieces(text))
    if text[pieces[-1].end() if pieces else 0 :].endswith("\\"):  # it would escape whatever follows
        text += "\\"
    return inline.change_between(text, pieces, lambda prose: prose.replace("`", r"\`")).strip() or EMPTY_CELL


def _close_gaps(markdown: str) -> str:
    """Where blocks went, one blank line is left at most: the least deeply quoted."""
    runs = [list(run) for _, run in groupby(lines_of(markdown), lambda line: bool(_BLANK.fullmatch(line)))]
    kept = []
    for number, run in enumerate(runs):
        if not any(line.startswith((_GAP, _BREAK)) for line in run):
            kept += run
        elif 0 < number < len(runs) - 1:
            blanks = [line.removeprefix(_BREAK) for line in run if not line.startswith(_GAP)]
            kept.append(min(blanks, key=lambda line: line.count(">"), default=""))
    text = "".join(kept)
    return text if markdown.endswith(("\n", "\r")) else text.rstrip("\r\n")
