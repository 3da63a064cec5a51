"""reStructuredText, as PEPs and Sphinx write it.

docutils is twenty times slower than this, and rejects the roles and directives that only Sphinx knows.
"""

import csv
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from textwrap import dedent

from flowrun.evidence.readers.blocks import SUPERSCRIPT, Block, Content, iso_date, table
from flowrun.evidence.readers.file import File

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1{2,}")
_MARKER = re.compile(r"(?:[-*+•]|#\.|\(?(\d{1,3}|[a-z])[.)]) +")
_DIRECTIVE = re.compile(r"\.\. +(?:([\w:-]+?):: *(.*)|\[([^\]]+)\] *(.*))")
_OPTION = re.compile(r":([\w -]+):(?: +|$)")
_HEADER_FIELD = re.compile(r"^:?([A-Z][\w-]*): *(.*(?:\n +.*)*)", re.M)
_GRID_BORDER = re.compile(r"\+[-=+]+\+")
_SIMPLE_BORDER = re.compile(r"=+( +=+)+")
_INLINE = re.compile(
    r"(?=[`:*\[\\]|\s\[)(?:``(?P<literal>.+?)``(?!`)"
    r"|(?::(?P<role>[\w:+.-]{1,40}):)?`(?P<phrase>[^`]+)`_{0,2}"
    r"|(?<![\w*])(?P<stars>\*\*?)(?P<stressed>[^\s*](?:[^*]*[^\s*])?)(?P=stars)(?![\w*])"
    r"|\s?\[(?:[#*][\w-]*|\d+)\]_|\[(?P<cited>[\w.-]+)\]_|\\(?P<escaped>.))",
    re.S,
)
_REFERENCE = re.compile(r"(?<![\w.`])([^\W_]+(?:-[^\W_]+)*)__?(?=[\s.,;:)]|$)(?![^`]{0,200}``(?!\w))")
_TARGET = re.compile(r"(.*\S)\s+<([^<>]+)>", re.S)
_CODE = {"code", "code-block", "sourcecode", "parsed-literal", "math", "doctest", "productionlist", "testcode"}
_UNSEEN = {"contents", "toctree", "image", "include", "literalinclude", "raw", "index", "highlight", "meta", "role"}
_MAX_DEPTH = 30


def read(file: File) -> Content:
    text = file.text().expandtabs().strip("\n")
    head, _, rest = text.partition("\n\n")
    fields = dict(_HEADER_FIELD.findall(head)) if _HEADER_FIELD.match(head) else {}
    if "Title" not in fields:
        return Content(_Parser().blocks(_lines(text)))
    title = _inline(fields.pop("Title"))
    series, number = next(iter(fields.items()), ("", ""))
    if number.isdigit():  # "PEP: 703" opens the header of one of a numbered series
        title = f"{series} {fields.pop(series)} – {title}"
    header = [Block("item", f"{name}: {_inline(value)}") for name, value in fields.items() if value]
    published = _date(fields.get("Created") or fields.get("Date") or "")
    return Content([Block("heading", title), *header, *_Parser().blocks(_lines(rest))], title, published)


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n")]


def _date(text: str) -> str:
    try:
        return datetime.strptime(text.strip(), "%d-%b-%Y").date().isoformat()
    except ValueError:
        return iso_date(text)


class _Parser:
    def __init__(self) -> None:
        self.styles: list[tuple[str, bool]] = []  # a heading's level is the order in which its style first appeared

    def blocks(self, lines: list[str], depth: int = 0) -> Iterator[Block]:
        if depth > _MAX_DEPTH:
            yield Block("paragraph", "\n".join(lines))
            return
        at, literal_follows = 0, False
        while at < len(lines):
            line, end = lines[at], at + 1
            if not line:
                at += 1
                continue
            if line[0] == " ":
                body, end = _indented(lines, at)
                yield from [Block("code", "\n".join(body))] if literal_follows else self.blocks(body, depth + 1)
            elif _SIMPLE_BORDER.fullmatch(line) or _GRID_BORDER.fullmatch(line):
                end = _table_end(lines, at)
                yield from _table(_simple_rows(lines[at:end]) if line[0] == "=" else _grid_rows(lines[at:end]))
            elif found := self._heading(lines[at : at + 3]):
                heading, height = found
                end = at + height
                yield heading
            elif line == ".." or line.startswith((".. ", "__ ")):
                body, end = _indented(lines, at + 1)
                yield from self._directive(line, body, depth + 1)
            elif marker := _MARKER.match(line):
                body, end = _indented(lines, at + 1)
                inner = self.blocks([line[marker.end() :], *body], depth + 1)
                yield from _item(f"{marker[1]}." if marker[1] else "-", inner)
            elif not _ADORNMENT.fullmatch(line):
                while end < len(lines) and lines[end][:1].strip() and not _OPTION.match(lines[end]):
                    end += 1
                yield _paragraph(lines[at:end])
            at, literal_follows = end, lines[end - 1].endswith("::")

    def _heading(self, lines: list[str]) -> tuple[Block, int] | None:
        """The heading that these three lines start with, and how many of them it takes."""
        overlined = len(lines) == 3 and lines[0] == lines[2] and bool(_ADORNMENT.fullmatch(lines[0]))
        if not overlined and not (len(lines) > 1 and _ADORNMENT.fullmatch(lines[1])):
            return None
        text, underline = lines[1:] if overlined else lines[:2]
        style = (underline[0], overlined)
        if style not in self.styles:
            self.styles.append(style)
        return Block("heading", _inline(text), self.styles.index(style) + 1), 3 if overlined else 2

    def _directive(self, line: str, body: list[str], depth: int) -> Iterator[Block]:
        found = _DIRECTIVE.match(line)
        if not found or found[1] in _UNSEEN:  # comments, link targets and substitutions show nothing either
            return
        name, argument, label, note = found.groups()
        if label:
            yield Block("item", f"[{label.lstrip('#') or '*'}] " + _inline("\n".join([note, *body])))
            return
        options: list[str] = []
        if body and _OPTION.match(body[0]):
            blank = [*body, ""].index("")
            options, body = body[:blank], body[blank:]
        if name in _CODE:
            yield Block("code", "\n".join([argument, *body] if name == "math" else body))
        elif name == "list-table":
            yield Block("paragraph", _inline(argument))
            rows = re.split(r"^[*-] ", dedent("\n".join(body)), flags=re.M)
            yield from _table([re.split(r"^ {0,3}[*-](?: |$)", row, flags=re.M)[1:] for row in rows])
        elif name == "csv-table":
            yield Block("paragraph", _inline(argument))
            header = [option.removeprefix(":header:") for option in options if option.startswith(":header:")]
            yield from _table(list(csv.reader([*header, *body], skipinitialspace=True)))
        else:
            lead = "" if name == "figure" else argument
            if name.startswith("version") or name == "deprecated":
                lead = f"{name.removeprefix('version').capitalize()} in version {argument}:"
            yield from self.blocks([lead, *body], depth)


def _indented(lines: list[str], start: int) -> tuple[list[str], int]:
    end = start
    while end < len(lines) and not lines[end][:1].strip():
        end += 1
    indent = min((len(line) - len(line.lstrip()) for line in lines[start:end] if line), default=0)
    return [line[indent:] for line in lines[start:end]], end


def _paragraph(lines: list[str]) -> Block:
    text = "\n".join(line.removeprefix("| ") for line in lines)
    if text.startswith(">>>"):
        return Block("code", text)
    if _OPTION.match(text):
        return Block("item", _inline(text[1:]))
    if text.endswith("::"):
        text = text[:-1] if text[-3:-2].strip() else text[:-2]
    return Block("paragraph", _inline(text))


def _item(marker: str, blocks: Iterator[Block]) -> Iterator[Block]:
    for number, block in enumerate(blocks):
        yield Block("item", f"{marker} {block.text}") if not number and block.kind == "paragraph" else block


def _table_end(lines: list[str], start: int) -> int:
    """A table ends at the first of its borders that a blank line follows."""
    for end in range(start + 2, len(lines)):
        if not lines[end] and (lines[start][0] == "+" or lines[end - 1].startswith("=")):
            return end
    return len(lines)


def _table(rows: list[list[str]]) -> Iterator[Block]:
    return table([_inline(cell) for cell in row] for row in rows)


def _simple_rows(lines: list[str]) -> list[list[str]]:
    starts = [column.start() for column in re.finditer("=+", lines[0])]
    rows: list[list[str]] = []
    for line in lines:
        if line.strip("=- "):
            cells = [line[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
            rows.append(cells if cells[0].strip() or not rows else _joined(rows.pop(), cells))
    return rows


def _grid_rows(lines: list[str]) -> list[list[str]]:
    rows: list[list[str]] = []
    for previous, line in pairwise(lines):
        if not _GRID_BORDER.fullmatch(line):
            cells = re.split(r"(?<= )\|(?= )", line.strip("|"))
            rows.append(cells if _GRID_BORDER.fullmatch(previous) else _joined(rows.pop(), cells))
    return rows


def _joined(row: list[str], more: list[str]) -> list[str]:
    return [f"{cell}\n{rest}" for cell, rest in zip(row, more, strict=False)] + row[len(more) :] + more[len(row) :]


def _inline(text: str) -> str:
    return _INLINE.sub(_plain, _REFERENCE.sub(r"\1", text) if "_" in text else text)


def _plain(markup: re.Match[str]) -> str:
    if phrase := markup["phrase"]:
        if labelled := _TARGET.fullmatch(phrase):
            return labelled[1]
        if markup["role"] in ("sup", "superscript"):
            return phrase.translate(SUPERSCRIPT)
        if markup["role"] in ("pep", "rfc"):
            return f"{markup['role'].upper()} {phrase.partition('#')[0]}"
        return phrase.rpartition(".")[2].lstrip("~") if phrase[0] == "~" else phrase.lstrip("!").strip("<>")
    if markup["cited"]:
        return f"[{markup['cited']}]"
    return markup["literal"] or _inline(markup["stressed"] or "") or (markup["escaped"] or "").strip()
