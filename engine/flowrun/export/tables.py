"""Column widths that fit the page. Both writers use them, which also spares WeasyPrint its slow automatic layout."""

import re
from dataclasses import dataclass

from flowrun.export.languages import CJK, width
from flowrun.export.report import Mark, Spans, Table, plain

TEXT_WIDTH = 470.0
"""Points, on A4."""
CELL_PADDING = 5.0
FONT_SIZES = (8.5, 7.5, 7.0)
_EM_PER_CHARACTER = 0.58
_LONGEST_WORD = 18
_NUMBER = re.compile(r"[-−+~≈<>≤≥]? ?[$€£¥]?\d[\d,. ]*(?:%|[kKMBx×]|bn)?")


@dataclass
class Fitted:
    rows: list[list[Spans]]
    aligns: list[str]
    shares: list[float]
    """Of the room, for each column."""
    font_size: float

    def is_tall(self, row: list[Spans]) -> bool:
        """Whether the row may break across pages: it has over twenty lines or so."""
        return any(
            width(plain(cell)) / (100 * share) + sum(span.text.count("\n") for span in cell) > 20
            for cell, share in zip(row, self.shares, strict=True)
        )


def fit(table: Table, rtl: bool, room: float = TEXT_WIDTH) -> list[Fitted]:
    """One table or, if it is too wide even in small type, several that each repeat the first column."""
    columns = [_Column.of(cells) for cells in zip(*table.rows, strict=True)]
    groups = [[0]]
    for index in range(1, len(columns)):
        needed = sum(_points(columns[i].least, FONT_SIZES[-1]) for i in (*groups[-1], index))
        if needed > room and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(index)
    return [
        Fitted(
            [[row[i] for i in group] for row in table.rows],
            [table.aligns[i] or ("right" if i and columns[i].numeric and not rtl else "") for i in group],
            *_share([columns[i] for i in group], room),
        )
        for group in groups
    ]


@dataclass
class _Column:
    least: float
    """Characters that it needs to break no word."""
    wanted: float
    numeric: bool

    @classmethod
    def of(cls, cells: tuple[Spans, ...]) -> "_Column":
        texts = [plain(cell) for cell in cells]
        lengths = [width(text) for text in texts]
        longest = max((len(word) for text in texts for word in re.findall(r"[^\s-]+-?", CJK.sub(" ", text))), default=0)
        least = max(min(longest, _LONGEST_WORD), min(max(lengths), 8), 1) + 1
        header, *body = lengths
        # Halfway between the longest cell and the average one, and enough for a short header.
        wanted = max((max(body, default=0) + sum(lengths) / len(lengths)) / 2, min(header + 1, 16))
        values = [plain([span for span in cell if Mark.CITATION not in span.marks]).strip() for cell in cells[1:]]
        numbers = [bool(_NUMBER.fullmatch(value)) for value in values if value.strip("-–—")]
        # Long text wraps well, so its claim grows more slowly than its length.
        return cls(least, max(least, wanted if wanted < 30 else (30 * wanted) ** 0.5), any(numbers) and all(numbers))


def _points(characters: float, font_size: float) -> float:
    return characters * font_size * _EM_PER_CHARACTER + 2 * CELL_PADDING


def _share(columns: list[_Column], room: float) -> tuple[list[float], float]:
    """Give each column what it needs, in the largest type that allows it, and the rest to those that want more."""
    for size in FONT_SIZES:
        least = [_points(column.least, size) for column in columns]
        wanted = [_points(column.wanted, size) for column in columns]
        if sum(least) <= room * 0.9 or sum(wanted) <= room:
            break
    widths = wanted
    if sum(least) < room < sum(wanted):
        spare = (room - sum(least)) / (sum(wanted) - sum(least))
        widths = [low + (high - low) * spare for low, high in zip(least, wanted, strict=True)]
    elif sum(least) >= room:
        widths = least
    # A small table is not stretched across the page: the eye would lose its rows.
    span = max(sum(wanted) * 1.6 / room, 0.5)
    return [points / sum(widths) * (span if span < 0.75 else 1) for points in widths], size
