"""A report as WordprocessingML. It is built as text: python-docx's objects are many times slower, and have no links,
fields or numbering."""

from dataclasses import dataclass, replace
from itertools import count, zip_longest
from typing import assert_never

from flowrun.export import report as doc
from flowrun.export.diagrams import NotDrawn, draw_diagram
from flowrun.export.languages import shorten, width
from flowrun.export.report import Mark, Report, Span, Spans, plain
from flowrun.export.tables import TEXT_WIDTH, Fitted, fit
from flowrun.export.word.numbering import INDENT, LEVELS, Numbering
from flowrun.export.word.pictures import inline_picture, to_png
from flowrun.export.word.runs import FIELD_END, Runs, field, field_start, run
from flowrun.export.word.styles import TABLE_TEXT, twips
from flowrun.export.word.tags import group, setting, switch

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
        inset = _BOX_INSET if boxed or self.quotes else 0
        return f'<w:ind w:left="{steps * INDENT + inset}"/>' if steps else ""


class Body:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.language = report.language
        self.runs = Runs(report)
        self.numbering = Numbering()
        self.pictures: dict[str, bytes] = {}
        self._bookmarks, self._diagrams = count(), count(1)
        front = self._title_block() + self._blocks(report.notices, _Place()) + self._contents()
        self.xml = (front + self._blocks(report.body, _Place())) or "<w:p/>"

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

    def _blocks(self, blocks: list[doc.Block], place: _Place, keep_last: bool = False) -> str:
        """`keep_last` holds the last of them on the page of what follows."""
        parts = []
        for block, following in zip_longest(blocks, blocks[1:]):
            has_source = isinstance(following, doc.Paragraph) and following.role == "source"
            parts.append(self._block(block, place, keep=has_source if following else keep_last))
            if isinstance(block, doc.Quote | doc.Code) and isinstance(following, doc.Quote | doc.Code):
                parts.append(_GAP)
        return "".join(parts)

    def _block(self, block: doc.Block, place: _Place, keep: bool) -> str:
        match block:
            case doc.Heading():
                flow = switch("pageBreakBefore", block.new_page)
                return self._text(block.spans, f"Heading{block.level}", flow, place.indent(), anchor=block.anchor)
            case doc.Paragraph(role="source"):
                spans = [span._replace(marks=span.marks & ~Mark.CITATION) for span in block.spans]
                return self._text(spans, "Source")
            case doc.Paragraph():
                return self._text(
                    block.spans, place.style, switch("keepNext", keep or block.introduces), place.indent()
                )
            case doc.Quote():
                return self._blocks(block.blocks, _Place(block.role.title(), place.lists, place.quotes + 1), keep)
            case doc.List():
                return self._list(block, place)
            case doc.Table():
                return "".join(
                    self._table(table, place)
                    for table in fit(block, self.language.rtl, TEXT_WIDTH - place.lists * INDENT / 20)
                )
            case doc.Code():
                return _listing(block.text, place)
            case doc.Diagram():
                return self._diagram(block, place)
            case doc.Formula():
                return _paragraph(self.runs.formula(block.latex, True), "Formula")
            case doc.Rule():
                return _paragraph("", "Rule")
            case _:
                assert_never(block)

    def _list(self, block: doc.List, place: _Place) -> str:
        level = min(place.lists, LEVELS - 1)
        inner = replace(place, style=place.style if place.quotes else "ListContinue", lists=place.lists + 1)
        style = place.style if place.quotes else _LIST_STYLES[block.role]
        # In a box, all paragraphs must begin at one edge, or each gets a box of its own.
        indent = f'<w:ind w:left="{_BOX_INSET + INDENT}" w:hanging="{INDENT}"/>' if place.quotes else ""
        parts, expected = [], None
        for item in block.items:
            if item.number != expected:  # Word counts by itself, so a gap takes a new list
                identifier = self.numbering.start(block.role, level, item.number)
            expected = item.number + 1
            marker = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{identifier}"/></w:numPr>'
            first, rest = _split(item)
            parts.append(self._text(first, style, marker, indent, anchor=item.anchor) + self._blocks(rest, inner))
        return "".join(parts)

    def _table(self, table: Fitted, place: _Place) -> str:
        widths = [round(share * (twips(TEXT_WIDTH) - place.lists * INDENT)) for share in table.shares]
        style, rows = TABLE_TEXT[table.font_size], []
        for number, cells in enumerate(table.rows):
            # The header stays with the first row, and a short table on one page.
            keep = switch("keepNext", number == 0 or number + 1 < len(table.rows) < 7)
            texts = [
                self._text(cell, style, keep, align=align) for cell, align in zip(cells, table.aligns, strict=True)
            ]
            flow = switch("cantSplit", not table.is_tall(cells)) + switch("tblHeader", number == 0)
            rows.append(_row(texts, widths, flow))
        return self._grid("ReportTable", widths, "".join(rows), place.lists * INDENT)

    def _grid(self, style: str, widths: list[int], rows: str, indent: int = 0) -> str:
        columns = "".join(f'<w:gridCol w:w="{size}"/>' for size in widths)
        return (
            f'<w:tbl><w:tblPr><w:tblStyle w:val="{style}"/>{switch("bidiVisual", self.language.rtl)}'
            f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:tblInd w:w="{indent}" w:type="dxa"/>'
            '<w:tblLayout w:type="fixed"/><w:tblLook w:val="0620" w:firstRow="1" w:noHBand="1" w:noVBand="1"/>'
            f"</w:tblPr><w:tblGrid>{columns}</w:tblGrid>{rows}</w:tbl>{_GAP}"
        )

    def _diagram(self, diagram: doc.Diagram, place: _Place) -> str:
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
        return _paragraph(xml, style, flow + direction + indent + setting("jc", align))


def _paragraph(content: str, style: str, properties: str = "") -> str:
    return f"<w:p>{group('pPr', setting('pStyle', style) + properties)}{content}</w:p>"


def _listing(text: str, place: _Place) -> str:
    return _paragraph(run(text.expandtabs(4)), "CodeBlock", '<w:bidi w:val="0"/>' + place.indent(boxed=True))


def _row(cells: list[str], widths: list[int], properties: str = "") -> str:
    xml = "".join(
        f'<w:tc><w:tcPr><w:tcW w:w="{size}" w:type="dxa"/></w:tcPr>{cell}</w:tc>'
        for cell, size in zip(cells, widths, strict=True)
    )
    return f"<w:tr>{group('trPr', properties)}{xml}</w:tr>"


def _split(item: doc.Item) -> tuple[Spans, list[doc.Block]]:
    """The text that stands beside the item's marker, and what follows it."""
    if item.blocks and isinstance(first := item.blocks[0], doc.Paragraph):
        return first.spans, item.blocks[1:]
    return [], item.blocks
