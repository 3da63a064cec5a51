"""What every format is read into: a flat list of headings, paragraphs, list items, code and table rows."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from flowrun.errors import NodeError

MAX_CHARACTERS = 20_000_000
CJK = "\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"

# Raised digits must not run into those before them: 10⁶ is not 106, nor 2019³ 20193.
SUPERSCRIPT = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")

_UNSPACED = f"{CJK}\u3001-\u303f\uff01-\uff60"
_WRAP_IN_UNSPACED_TEXT = re.compile(rf"\n(?<=[{_UNSPACED}]\n)[ \t]*(?=[{_UNSPACED}])")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,20}m|"  # a terminal's colours
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufdd0-\ufdef\ufeff"
    "\ufffe\uffff\U000e0000-\U000e007f]"
)

Kind = Literal["heading", "paragraph", "item", "code", "header", "row"]


class Unreadable(NodeError):
    """A document gave no text. The message is the cause alone: the caller knows the name."""


class Block(NamedTuple):
    kind: Kind
    text: str
    level: int = 0  # of a heading: the lower, the further out
    place: str = ""


@dataclass
class Content:
    """What a format's reader found."""

    blocks: Iterable[Block]
    title: str = ""
    published: str = ""
    links: Sequence[str] = ()
    lost: str = ""


def one_line(text: str) -> str:
    """Join wrapped lines, and drop what a reader cannot see."""
    return " ".join(_WRAP_IN_UNSPACED_TEXT.sub("", _INVISIBLE.sub("", text)).split())


def indented(code: str) -> str:
    """Code keeps its lines, and is told from prose by its indent."""
    lines = (line.rstrip() for line in _INVISIBLE.sub("", code).expandtabs(4).splitlines())
    return "\n".join(line and f"    {line}" for line in lines).strip("\n")


def table(rows: Iterable[Sequence[str]], place: str = "") -> Iterator[Block]:
    """Pipe rows without empty rows or columns. Titles and notes above the header become paragraphs."""
    cleaned = [cells for row in rows if any(cells := [one_line(cell) for cell in row])]
    header = _header(cleaned)
    yield from (Block("paragraph", " ".join(row), place=place) for row in cleaned[:header])
    columns = sorted({column for row in cleaned[header:] for column, cell in enumerate(row) if cell})
    for number, row in enumerate(cleaned[header:]):
        cells = [row[column].replace("|", "\\|") for column in columns[: bisect_left(columns, len(row))]]
        yield Block("row" if number else "header", f"| {' | '.join(cells)} |", place=place)


def _header(rows: list[list[str]]) -> int:
    """The first row that is over half as full as most. A header may leave its corner empty."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2] if filled else 0
    for number, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count > max(usual / 2, 1) or (usual == len(row) == 2 and not row[0]):
            return number
    return len(rows)


def iso_date(text: str) -> str:
    """The date that `text` starts with, if it is a real one in ISO form."""
    try:
        return date.fromisoformat(text.strip()[:10]).isoformat()
    except ValueError:
        return ""
