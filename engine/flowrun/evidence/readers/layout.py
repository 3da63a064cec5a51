"""Recover paragraphs, headings, lists and tables from lines that know only where they stand on a page."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from flowrun.evidence.readers.blocks import CJK, Block, table
from flowrun.evidence.readers.plain import BULLET, FIELD, item_or_paragraph
from flowrun.evidence.readers.sentences import sentence_spans

_PAGE_NUMBER = re.compile(r"\W*(?:page |第 ?)?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:/|of) ?\d+| ?页)?\W*", re.I)
_SENTENCE_END = re.compile(r"[.!?:。！？：][\"'”’)」]*$")
_GOES_ON = re.compile(f"[a-z{CJK}]")
_BROKEN_WORD = re.compile(r"(?<!\w)(\w+)\ufffe\n(\w+)")
_PRINTERS_FORMS = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\uf0b7": "•", "\uf0a7": "•"})


class Cell(NamedTuple):
    text: str
    left: float
    right: float


class Line(NamedTuple):
    text: str
    left: float
    right: float
    y: float  # down from the top of the page
    size: float
    bold: bool
    in_margin: bool
    cells: tuple[Cell, ...]  # its parts, where wide gaps divide it

    @property
    def is_row(self) -> bool:
        return len(self.cells) > 1 and not BULLET.fullmatch(self.cells[0].text.translate(_PRINTERS_FORMS) + " ")


def blocks(pages: Sequence[list[Line]]) -> list[Block]:
    pages = _without_running_heads(pages)
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    usual_size = max(sizes, key=sizes.__getitem__, default=0)
    found: list[Block] = []
    for number, lines in enumerate(pages, 1):
        page = [block._replace(place=f"p. {number}") for block in _page_blocks(_with_bullets(lines), usual_size)]
        if found and page:
            found[-1], page[0] = _finish_sentence(found[-1], page[0])
        found += page
    return _mend_words(found)


def _without_running_heads(pages: Sequence[list[Line]]) -> list[list[Line]]:
    """Drop page numbers, and margin lines that recur at one height with at most the page's number changed."""

    def forms(line: Line, page: int) -> set[tuple[int, str]]:
        numbers = re.finditer(r"\d{1,5}", line.text[:200])
        texts = [f"{line.text[: n.start()]}#{int(n[0]) - page}{line.text[n.end() :]}" for n in numbers]
        return {(round(line.y / 4), text) for text in [line.text, *texts]}

    def is_furniture(line: Line, page: int) -> bool:
        if not line.in_margin or len(line.cells) > 3:
            return False
        is_outermost = not min(heights[page]) < line.y < max(heights[page])
        needed = 2 if is_outermost else 3
        recurs = any(seen[form] >= needed for form in forms(line, page))
        return recurs or (is_outermost and bool(_PAGE_NUMBER.fullmatch(line.text)))

    heights = [[line.y for line in lines] for lines in pages]
    seen = Counter(
        form
        for page, lines in enumerate(pages)
        for form in {form for line in lines if line.in_margin for form in forms(line, page)}
    )
    return [[line for line in lines if not is_furniture(line, page)] for page, lines in enumerate(pages)]


def _with_bullets(lines: list[Line]) -> list[Line]:
    """Some programs draw a list's markers after all else on the page. Each goes back before its line."""
    joined = dict(enumerate(lines))
    for number, marker in enumerate(lines):
        if not BULLET.fullmatch(f"{marker.text.translate(_PRINTERS_FORMS)} "):
            continue
        for at, line in joined.items():
            if abs(line.y - marker.y) < line.size / 2 and 0 < line.left - marker.left < 4 * line.size:
                joined[at] = line._replace(text=f"{marker.text} {line.text}", left=marker.left)
                del joined[number]
                break
    return list(joined.values())


def _page_blocks(lines: list[Line], usual_size: float) -> Iterator[Block]:
    steps = [(below.y - above.y) / below.size for above, below in pairwise(lines) if below.y > above.y and below.size]
    # The usual step from line to line, in font sizes. The wider half of the steps may be between paragraphs.
    leading = min(median(sorted(steps)[: len(steps) // 2 + 1] or [1.2]), 2.4)
    for is_table, run in groupby(range(len(lines)), lambda at: _in_table(lines, at)):
        group = [lines[at] for at in run]
        if is_table:
            yield from table(_aligned(group))
            continue
        starts = [at for at in range(1, len(group)) if _starts_paragraph(group, at, leading)]
        yield from (_block(group[start:end], usual_size) for start, end in pairwise([0, *starts, len(group)]))


def _in_table(lines: list[Line], at: int) -> bool:
    return lines[at].is_row and sum(line.is_row for line in lines[max(at - 1, 0) : at + 2]) > 1


def _aligned(rows: list[Line]) -> Iterator[list[str]]:
    """Each cell under the nearest column of the fullest row, so that an empty cell shifts nothing."""
    columns = max((row.cells for row in rows), key=len)
    for row in rows:
        if len(row.cells) == len(columns):
            yield [cell.text for cell in row.cells]
            continue
        texts = [""] * len(columns)
        for cell in row.cells:
            overlaps = [min(cell.right, column.right) - max(cell.left, column.left) for column in columns]
            texts[overlaps.index(max(overlaps))] += f" {cell.text}"
        yield texts


def _starts_paragraph(lines: list[Line], at: int, leading: float) -> bool:
    above, line = lines[at - 1], lines[at]
    step = line.y - above.y
    if above.text.endswith("\ufffe") or abs(step) < line.size / 2:
        return False
    if abs(line.size - above.size) > 0.1 * line.size or step > 1.25 * leading * line.size:
        return True
    if line.text[0].islower():
        return False
    if above.bold != line.bold or line.text[0] in "•\uf0b7" or (FIELD.match(above.text) and FIELD.match(line.text)):
        return True
    if _SENTENCE_END.search(above.text) and (line.left > above.left + line.size / 2 or BULLET.match(line.text)):
        return True
    column = [near for near in lines[max(at - 4, 0) : at + 3] if abs(near.left - above.left) <= 4 * line.size]
    next_word = (line.right - line.left) * min(len(line.text.partition(" ")[0]) + 3, 15) / len(line.text)
    return above.right + next_word + line.size < max(near.right for near in column)  # it ended with room to spare


def _block(lines: list[Line], usual_size: float) -> Block:
    text, first = "\n".join(line.text for line in lines).translate(_PRINTERS_FORMS), lines[0]
    stands_out = first.size > 1.15 * usual_size or (first.size >= usual_size and all(line.bold for line in lines))
    if stands_out and len(lines) <= 3 and not text.endswith((".", "。", ",")) and not re.search(r": \S*\d", text):
        return Block("heading", text.rstrip(":"), round(1000 - 2 * first.size))  # the larger, the further out
    return item_or_paragraph(text)


def _finish_sentence(before: Block, after: Block) -> tuple[Block, Block]:
    """A sentence that runs over to the next page is kept whole, on the page where it starts."""
    is_prose = before.kind in ("paragraph", "item") and after.kind == "paragraph"
    if not is_prose or _SENTENCE_END.search(before.text) or not _GOES_ON.match(after.text):
        return before, after
    end = sentence_spans(after.text.replace("\n", " "))[0][1]
    return before._replace(text=f"{before.text}\n{after.text[:end]}"), after._replace(text=after.text[end:])


def _mend_words(found: list[Block]) -> list[Block]:
    """Join words broken at a line's end. The hyphen stays if the rest of the document suggests a compound."""
    if not any("\ufffe" in block.text for block in found):
        return found
    whole = _BROKEN_WORD.sub("", " ".join(block.text for block in found)).lower()
    words = {*re.findall(r"\w+", whole), *re.findall(r"(?<!\w)(?=(\w+-\w+))", whole)}

    def mend(broken: re.Match[str]) -> str:
        head, tail = broken[1].lower(), broken[2].lower()
        both_are_words = {head, tail} <= words and min(len(head), len(tail)) > 3 and head + tail not in words
        compound = both_are_words or f"{head}-{tail}" in words or not (head.isalpha() and broken[2][0].islower())
        return f"{broken[1]}{'-' if compound else ''}{broken[2]}"

    return [block._replace(text=_BROKEN_WORD.sub(mend, block.text).replace("\ufffe", "-")) for block in found]
