"""Word documents."""

import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from flowrun.evidence.readers.blocks import SUPERSCRIPT, Block, Content, table
from flowrun.evidence.readers.file import File

_WIDEST_TABLE = 64  # columns; Word allows no more
_HEADING = re.compile(r"heading (\d)")
_TEXT = {qn("w:t"), qn("m:t")}
_BREAKS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_EQUATION_PARTS = {qn("m:num"): "({})", qn("m:den"): "/({})", qn("m:sup"): "^({})", qn("m:rad"): "√({})"}
_FORMS = {qn("w:p"): "\n{}", **_BREAKS, **_EQUATION_PARTS}
_RAISED = f"{qn('w:rPr')}/{qn('w:vertAlign')}[@{qn('w:val')}='superscript']"
# Text that was deleted or moved away under Track Changes, and the second copy that a text box carries for old readers.
_UNSEEN = {qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}


def read(file: File) -> Content:
    document = docx.Document(file.archive())
    styles = {style.style_id: (style.name or "").lower() for style in document.styles}
    blocks = list(_blocks(document.element.body, styles))
    for relation in document.part.rels.values():
        if relation.reltype.endswith(("/footnotes", "/endnotes")):
            notes = parse_xml(relation.target_part.blob)
            if found := list(_blocks(notes, styles)):
                blocks += [Block("heading", "Notes", 1), *found]
    return Content(blocks, next((block.text for block in blocks if block.kind == "heading" and not block.level), ""))


def _blocks(parent: Any, styles: dict[str, str]) -> Iterator[Block]:
    """Walks the XML: python-docx's own paragraphs leave out tracked insertions, content controls and equations."""
    for element in parent:
        if element.tag == qn("w:tbl"):
            yield from table(list(_cells(row)) for row in _children(element, qn("w:tr")))
        elif element.tag != qn("w:p"):
            yield from _blocks(element, styles)
        elif (text := _text(element).strip()) and not (style := styles.get(element.style, "")).startswith("toc "):
            if heading := _HEADING.fullmatch(style):
                yield Block("heading", text, int(heading[1]))
            elif style == "title":
                yield Block("heading", text, 0)
            elif style.startswith("list") or element.find(f"{qn('w:pPr')}/{qn('w:numPr')}") is not None:
                yield Block("item", f"- {text}")
            else:
                yield Block("paragraph", text)


def _children(parent: Any, tag: str) -> Iterator[Any]:
    """A form wraps rows and cells in content controls."""
    for element in parent:
        yield from [element] if element.tag == tag else _children(element, tag)


def _cells(row: Any) -> Iterator[str]:
    """Blanks stand for the columns that a row skips or a merged cell spans, so that cells stay under their headers."""
    yield from [""] * min(row.grid_before, _WIDEST_TABLE)
    for cell in _children(row, qn("w:tc")):
        yield _text(cell)
        yield from [""] * (min(cell.grid_span, _WIDEST_TABLE) - 1)


def _text(element: Any) -> str:
    if element.tag in _TEXT:
        return element.text or ""
    text = "" if element.tag in _UNSEEN else "".join(map(_text, element))
    if element.tag == qn("w:r") and element.find(_RAISED) is not None:
        return text.translate(SUPERSCRIPT)
    return _FORMS.get(element.tag, "{}").format(text) if text or element.tag in _BREAKS else ""
