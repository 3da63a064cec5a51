"""A report as WordprocessingML. It is built as text: python-docx's objects are many times slower, and have no links,
fields or numbering."""

from dataclasses import dataclass, replace
from itertools import count
from typing import assert_never

from flowrun.export.diagrams import NotDrawn, draw_diagram
from flowrun.export.languages import shorten, width
from flowrun.export.report import (
    Block,
    Code,
    Diagram,
    Formula,
    Heading,
    Item,
    List,
    Mark,
    Paragraph,
    Quote,
    Report,
    Rule,
    Span,
    Spans,
    Table,
    plain,
)
from flowrun.export.tables import TEXT_WIDTH, Fitted, fit
from flowrun.export.word.numbering import INDENT, LEVELS, Numbering
from flowrun.export.word.pictures import inline_picture, to_png
from flowrun.export.word.runs import FIELD_END, Runs, field, field_start, run
from flowrun.export.word.styles import TABLE_TEXT, twips

_KEEP_NEXT = "<w:keepNext/>"
# Two tables, or two boxes, with nothing between them would join.
_GAP = '<w:p><w:pPr><w:pStyle w:val="Gap"/></w:pPr></w:p>'
_LIST_STYLES = {"bullets": "ListBullet", "numbers": "ListNumber", "references": "Bibliography"}
_BOX_INSET = 220


@dataclass(frozen=True)
class _Place:
    """Word has no nesting: a paragraph shows where it stands by its style and indent."""

    style: str = ""
    lists: int = 0
    quotes: int = 0

    def indent(self, boxed: bool = False) -> str:
        steps = self.lists + max(self.quotes - 1, 0)
        return f'<w:ind w:left="{steps * INDENT + _BOX_INSET * (boxed or self.quotes > 0)}"/>' if steps else ""


class Body:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.language = report.language
        self.runs = Runs(report)
        self.numbering = Numbering()
        self.pictures: dict[str, bytes] = {}
        self._bookmarks, self._diagrams = count(), count(1)
        front = self._title_block() + self._blocks(report.notices, _Place()) + self._contents()
        self.xml = front + self._blocks(report.body, _Place()) or "<w:p/>"

    def running_header(self) -> str:
        return self._text([Span(shorten(plain(self.report.title)))], "Header")

    def _title_block(self) -> str:
        report = self.report
        xml = self._text(report.title, "Title") if report.title else ""
        if report.question:
            xml += self._text([Span(self.language.labels["question"])], "Label")
            xml += self._text([Span(report.question)], "Subtitle")
        rows = [report.facts[start : start + 5] for start in range(0, len(report.facts), 5)]
        for facts in rows:
            sizes = [min(max(width(label), width(value)), 45) + 5 for label, value in facts]
            cells = [self._text([Span(label)], "Label") + self._text([Span(value)], "Fact") for label, value in facts]
            widths = [twips(TEXT_WIDTH * size / sum(sizes)) for size in sizes]
            xml += self._grid("Facts", widths, _row(cells, widths))
        return xml

    def _contents(self) -> str:
        """A filled field. Only a word processor knows the page numbers: it adds them when the field is updated."""
        headings = self.report.contents
        if not headings:
            return ""
        entries = [
            f'<w:hyperlink w:anchor="{heading.anchor}">{self.runs.xml([Span(plain(heading.spans))], self.language.rtl)}'
            f"<w:r><w:tab/></w:r>{field(f'PAGEREF {heading.anchor}', '')}</w:hyperlink>"
            for heading in headings
        ]
        entries[0] = field_start(rf'TOC \o "1-{max(heading.level for heading in headings)}" \h \z') + entries[0]
        entries[-1] += FIELD_END
        return (
            '<w:sdt><w:sdtPr><w:docPartObj><w:docPartGallery w:val="Table of Contents"/><w:docPartUnique/>'
            "</w:docPartObj></w:sdtPr><w:sdtContent>"
            + self._text([Span(self.language.labels["contents"])], "TOCHeading")
            + "".join(_paragraph(xml, f"TOC{heading.level}") for xml, heading in zip(entries, headings, strict=True))
            + "</w:sdtContent></w:sdt>"
        )

    def _blocks(self, blocks: list[Block], place: _Place, keep: str = "") -> str:
        parts = []
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            has_source = isinstance(following, Paragraph) and following.role == "source"
            parts.append(self._block(block, place, _KEEP_NEXT if has_source else "" if following else keep))
            if isinstance(block, Quote | Code) and isinstance(following, Quote | Code):
                parts.append(_GAP)
        return "".join(parts)

    def _block(self, block: Block, place: _Place, keep: str) -> str:
        match block:
            case Heading():
                flow = "<w:pageBreakBefore/>" * block.new_page
                return self._text(block.spans, f"Heading{block.level}", flow, place.indent(), anchor=block.anchor)
            case Paragraph(role="source"):
                spans = [span._replace(marks=span.marks & ~Mark.CITATION) for span in block.spans]
                return self._text(spans, "Source")
            case Paragraph():
                return self._text(block.spans, place.style, _KEEP_NEXT if block.introduces else keep, place.indent())
            case Quote():
                return self._blocks(block.blocks, _Place(block.role.title(), place.lists, place.quotes + 1), keep)
            case List():
                return self._list(block, place)
            case Table():
                return "".join(
                    self._table(table, place)
                    for table in fit(block, self.language.rtl, TEXT_WIDTH - place.lists * INDENT / 20)
                )
            case Code():
                return _listing(block.text, place)
            case Diagram():
                return self._diagram(block, place)
            case Formula():
                return _paragraph(self.runs.formula(block.latex, True), "Formula")
            case Rule():
                return _paragraph("", "Rule")
            case _:
                assert_never(block)

    def _list(self, block: List, place: _Place) -> str:
        level, parts, expected, identifier = min(place.lists, LEVELS - 1), [], -1, 0
        inner = replace(place, style=place.style if place.quotes else "ListContinue", lists=place.lists + 1)
        for item in block.items:
            if item.number != expected:
                identifier = self.numbering.start(block.role, level, item.number)
            expected = item.number + 1
            marker = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{identifier}"/></w:numPr>'
            style = place.style if place.quotes else _LIST_STYLES[block.role]
            # In a box, all paragraphs must begin at one edge, or each gets a box of its own.
            indent = f'<w:ind w:left="{_BOX_INSET + INDENT}" w:hanging="{INDENT}"/>' if place.quotes else ""
            first, rest = _split(item)
            parts.append(self._text(first, style, marker, indent, anchor=item.anchor) + self._blocks(rest, inner))
        return "".join(parts)

    def _table(self, table: Fitted, place: _Place) -> str:
        widths = [round(share * (twips(TEXT_WIDTH) - place.lists * INDENT)) for share in table.shares]
        style, rows = TABLE_TEXT[table.font_size], []
        for number, cells in enumerate(table.rows):
            keep = _KEEP_NEXT if number == 0 or number + 1 < len(table.rows) < 7 else ""
            texts = [
                self._text(cell, style, keep, align=align) for cell, align in zip(cells, table.aligns, strict=True)
            ]
            rows.append(
                _row(texts, widths, "<w:cantSplit/>" * (not table.is_tall(cells)) + "<w:tblHeader/>" * (not number))
            )
        return self._grid("ReportTable", widths, "".join(rows), place.lists * INDENT)

    def _grid(self, style: str, widths: list[int], rows: str, indent: int = 0) -> str:
        columns = "".join(f'<w:gridCol w:w="{size}"/>' for size in widths)
        return (
            f'<w:tbl><w:tblPr><w:tblStyle w:val="{style}"/>{"<w:bidiVisual/>" * self.language.rtl}'
            f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:tblInd w:w="{indent}" w:type="dxa"/>'
            '<w:tblLayout w:type="fixed"/><w:tblLook w:val="0620" w:firstRow="1" w:noHBand="1" w:noVBand="1"/>'
            f"</w:tblPr><w:tblGrid>{columns}</w:tblGrid>{rows}</w:tbl>{_GAP}"
        )

    def _diagram(self, diagram: Diagram, place: _Place) -> str:
        number = next(self._diagrams)
        try:
            drawing = draw_diagram(diagram.source, self.language)
            self.pictures[f"diagram{number}"] = to_png(drawing)
            xml = _paragraph(inline_picture(drawing, number, f"diagram{number}", diagram.source), "Figure")
        except NotDrawn as reason:
            self.report.warnings.append(reason.warning(diagram.caption))
            xml = _listing(diagram.source, place)
        label = self.runs.xml([Span(diagram.caption.removesuffix(str(number)))], self.language.rtl)
        return xml + _paragraph(label + field(r"SEQ Diagram \* ARABIC", str(number)), "Caption")

    def _text(
        self, spans: Spans, style: str, flow: str = "", indent: str = "", *, align: str = "", anchor: str = ""
    ) -> str:
        """A paragraph of running text. The order of its properties is the schema's: Word refuses any other."""
        rtl = self.language.runs_right_to_left(plain(spans))
        if rtl != self.language.rtl and style not in ("", "Quote", "Notice"):
            # It keeps its place in the list or table, and is turned around within it.
            rtl = self.language.rtl
        direction = f'<w:bidi w:val="{int(rtl)}"/>' if rtl != self.language.rtl else ""
        xml = self.runs.xml(spans, rtl)
        if anchor:
            number = next(self._bookmarks)
            xml = f'<w:bookmarkStart w:id="{number}" w:name="{anchor}"/>{xml}<w:bookmarkEnd w:id="{number}"/>'
        return _paragraph(xml, style, flow + direction + indent + (align and f'<w:jc w:val="{align}"/>'))


def _paragraph(content: str, style: str, properties: str = "") -> str:
    properties = (style and f'<w:pStyle w:val="{style}"/>') + properties
    return f"<w:p>{properties and f'<w:pPr>{properties}</w:pPr>'}{content}</w:p>"


def _listing(text: str, place: _Place) -> str:
    return _paragraph(run(text.expandtabs(4)), "CodeBlock", '<w:bidi w:val="0"/>' + place.indent(boxed=True))


def _row(cells: list[str], widths: list[int], properties: str = "") -> str:
    xml = "".join(
        f'<w:tc><w:tcPr><w:tcW w:w="{size}" w:type="dxa"/></w:tcPr>{cell}</w:tc>'
        for cell, size in zip(cells, widths, strict=True)
    )
    return f"<w:tr>{properties and f'<w:trPr>{properties}</w:trPr>'}{xml}</w:tr>"


def _split(item: Item) -> tuple[Spans, list[Block]]:
    """The text that stands beside the item's marker, and what follows it."""
    if item.blocks and isinstance(first := item.blocks[0], Paragraph):
        return first.spans, item.blocks[1:]
    return [], item.blocks
