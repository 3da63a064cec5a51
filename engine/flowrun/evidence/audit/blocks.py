"""The block structure of a Markdown text, with the offsets that markdown-it does not keep."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_KINDS = {
    "bullet_list_open": "list",
    "ordered_list_open": "list",
    "list_item_open": "item",
    "blockquote_open": "quote",
    "paragraph_open": "paragraph",
    "heading_open": "heading",
    "table_open": "table",
    "tr_open": "row",
    "fence": "code",
    "code_block": "code",
    "hr": "rule",
}


@dataclass(eq=False)
class Block:
    kind: str  # one of _KINDS, "document", "cell" or "diagram"
    lines: range
    parent: "Block | None" = field(default=None, repr=False)
    previous: "Block | None" = field(default=None, repr=False)
    next: "Block | None" = field(default=None, repr=False)
    children: list["Block"] = field(default_factory=list)
    start: int = 0  # where the text of a paragraph, heading, cell or code block stands
    end: int = 0
    level: int = 0  # of a heading
    info: str | None = None  # a fence's language

    def add(self, kind: str, lines: range) -> "Block":
        child = Block(kind, lines, self, self.children[-1] if self.children else None)
        if child.previous:
            child.previous.next = child
        self.children.append(child)
        return child

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def ancestors(self) -> Iterator["Block"]:
        block = self.parent
        while block:
            yield block
            block = block.parent

    def section(self) -> Iterator["Block"]:
        """The blocks under a heading."""
        block = self.next
        while block and not 0 < block.level <= self.level:
            yield block
            block = block.next


def lines_of(text: str) -> list[str]:
    """Lines as Markdown counts them, with their ends."""
    return _LINE.findall(text)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # HTML blocks and link definitions are read as paragraphs, so that what they hold is audited like any text.
    return MarkdownIt("js-default").disable(["inline", "reference"])


@lru_cache(maxsize=16)
def parse(markdown: str) -> Block:
    lines = lines_of(markdown.replace("\0", "\ufffd"))
    offsets = [0, *accumulate(map(len, lines))]
    block = document = Block("document", range(len(lines)))
    for token in _parser().parse(markdown):
        if token.type in _KINDS and token.map:
            first, last = token.map[0], min(token.map[1], len(lines))
            while token.nesting and last > first + 1 and not lines[last - 1].strip("> \t\r\n"):
                last -= 1  # the blank lines after a list are not its own
            child = block.add(_KINDS[token.type], range(first, last))
            if token.nesting:
                block, child.level = child, int(token.tag[1]) if child.kind == "heading" else 0
            elif child.kind == "code":
                first = child.lines.start + (token.type == "fence")
                last = min(first + len(lines_of(token.content)), len(lines))
                child.start, child.end = offsets[first], offsets[last]
                if token.type == "fence":
                    child.info = "".join(token.info.lower().split()[:1])
                    child.kind = "diagram" if child.info == "mermaid" else "code"
        elif token.type == "inline" and block.kind == "row":
            _add_cell(block, token.content.replace("|", "\\|"), lines[block.lines.start], offsets[block.lines.start])
        elif token.type == "inline":
            _locate(block, token.content, lines, offsets)
        elif token.type.replace("_close", "_open") in _KINDS and block.parent:
            if block.kind == "row":  # cells past the header's last column are not rendered, but stay in the file
                line, offset = lines[block.lines.start], offsets[block.lines.start]
                if surplus := line[block.children[-1].end - offset :].strip().strip("| \t"):
                    _add_cell(block, surplus, line, offset)
            block = block.parent
    return document


def _add_cell(row: Block, text: str, line: str, offset: int) -> None:
    after = row.children[-1].end - offset if row.children else len(line) - len(line.lstrip("> \t"))
    found = line.find(text, after)
    cell = row.add("cell", row.lines)
    cell.start = offset + (found if found >= 0 else line.find(text))
    cell.end = cell.start + len(text)


def _locate(block: Block, content: str, lines: list[str], offsets: list[int]) -> None:
    """Each line of a block's content is the end of its line in the source, bar a heading's closing marks."""
    found = [
        (offsets[number] + lines[number].rfind(part.strip()), len(part.strip()))
        for number, part in zip(block.lines, content.split("\n"), strict=False)
    ]
    block.start, block.end = found[0][0], sum(found[-1])
    if len(found) < len(block.lines) - (block.kind == "heading"):  # lines of rare spaces were trimmed from the content
        first, last = content.split("\n")[0].strip(), content.split("\n")[-1].strip()
        source = "".join(lines[block.lines.start : block.lines.stop])
        offset = offsets[block.lines.start]
        block.start, block.end = offset + source.find(first), offset + source.rfind(last) + len(last)
