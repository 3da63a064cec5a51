"""Plain text, whose structure is guessed from its layout."""

import re
from collections.abc import Iterator

from flowrun.evidence.readers.blocks import Block, Content, table
from flowrun.evidence.readers.file import File

BULLET = re.compile(r"\s*(?:[-*+•◦▪●○■‣–]|(\d{1,3}[.)]))\s+")
_RULE = re.compile(r"\s*([-=_*~#+|:] ?){3,}\s*")
_HASHES = re.compile(r"(#{1,6}) +(.*)")
FIELD = re.compile(r"[^\W\d](?:[^\W\d]|[ -]){0,24}: +\S")  # "Date: 3 May", but not "Item 4: fares"
_CLAUSE_ENDS = tuple('.,;:!?。，；：！？"”')
_WIDEST_WRAP = 130


def read(file: File) -> Content:
    chunks = [chunk.split("\n") for chunk in re.split(r"\n\s*\n", file.text().strip()) if chunk]
    blocks = [block for chunk in chunks for block in _blocks(chunk)]
    return Content(_with_headings(blocks))


def item_or_paragraph(text: str) -> Block:
    """A list item keeps its number, or gets the one kind of bullet."""
    marker = BULLET.match(text)
    return Block("item", f"{marker[1] or '-'} {text[marker.end() :]}") if marker else Block("paragraph", text)


def _blocks(lines: list[str]) -> Iterator[Block]:
    if len(lines) > 1 and _RULE.fullmatch(lines[1]) and "|" not in lines[1] and not _RULE.fullmatch(lines[0]):
        yield Block("heading", lines[0], 1 if "=" in lines[1] else 2)
        lines = lines[2:]
    elif hashes := _HASHES.match(lines[0]):
        yield Block("heading", hashes[2], len(hashes[1]))
        lines = lines[1:]
    lines = [line.strip() for line in lines if not _RULE.fullmatch(line)]
    for separator in "|\t":
        if len(lines) > 1 and all(separator in line for line in lines):
            yield from table(line.split(separator) for line in lines)
            return
    width = max(map(len, lines), default=0)
    groups: list[list[str]] = []
    for previous, line in zip(["", *lines], lines, strict=False):
        if groups and _continues(previous, line, width):
            groups[-1].append(line)
        else:
            groups.append([line])
    yield from (item_or_paragraph("\n".join(group)) for group in groups)


def _continues(previous: str, line: str, width: int) -> bool:
    """Whether the line before ended only because it was full."""
    if BULLET.match(line) or (FIELD.match(line) and FIELD.match(previous)):
        return False
    return line[:1].islower() or (width <= _WIDEST_WRAP and len(previous) + len(line.partition(" ")[0]) >= 0.8 * width)


def _with_headings(blocks: list[Block]) -> Iterator[Block]:
    """A short line that is no sentence is a heading if it opens the file, or if prose follows it."""
    for number, block in enumerate(blocks):
        following = blocks[number + 1].text if number + 1 < len(blocks) else ""
        is_label = block.kind == "paragraph" and "\n" not in block.text and not block.text.endswith(_CLAUSE_ENDS)
        if is_label and number == 0 and following and len(block.text) <= 100:
            yield Block("heading", block.text, 0)
        elif is_label and len(block.text) <= 60 < len(following) and not FIELD.match(block.text):
            yield Block("heading", block.text, 3)
        else:
            yield block
