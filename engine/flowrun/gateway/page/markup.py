"""A report as HTML elements, sent as `[tag, attributes, *children]`. No text is ever parsed as markup by the page."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any, assert_never
from xml.etree.ElementTree import Element

from flowrun.export.diagrams import NotDrawn
from flowrun.export.mathml import to_mathml
from flowrun.export.report import (
    HTML_TAGS,
    Block,
    Code,
    Diagram,
    Formula,
    Heading,
    List,
    Mark,
    Paragraph,
    Quote,
    Report,
    Rule,
    Span,
    Spans,
    Table,
)
from flowrun.gateway.page.claims import Claim, Ties

Tree = list[Any]

# LaTeX has commands that would set these.
_ACTIVE = ("href", "style", "class", "id")


def tree_of(element: Element, without: tuple[str, ...] = ()) -> Tree:
    attributes = {name: value for name, value in element.attrib.items() if name not in without}
    children = [element.text, *(each for child in element for each in (tree_of(child, without), child.tail))]
    return [element.tag.rpartition("}")[2], attributes, *filter(None, children)]


class Markup:
    def __init__(self, ties: Ties, drawings: Mapping[str, bytes]) -> None:
        self._ties, self._drawings = ties, drawings

    def article(self, report: Report) -> Tree:
        title = [self._text("h2", report.title, {"class": "title"})] if report.title else []
        language = {"lang": report.language.tag, "dir": "rtl" if report.language.rtl else "ltr"}
        return ["article", language, *title, *map(self._block, [*report.notices, *report.body])]

    def _block(self, block: Block) -> Tree:
        match block:
            case Heading():
                return self._text(f"h{min(block.level + 2, 6)}", block.spans, {"data-anchor": block.anchor})
            case Paragraph():
                return self._text("p", block.spans, {"class": block.role})
            case Quote():
                return ["blockquote", {"class": block.role}, *map(self._block, block.blocks)]
            case List():
                items = (
                    ["li", {"value": item.number, "data-anchor": item.anchor}, *map(self._block, item.blocks)]
                    for item in block.items
                )
                return ["ul" if block.role == "bullets" else "ol", {"class": block.role}, *items]
            case Table():
                return self._table(block)
            case Code():
                return ["pre", {"tabindex": 0}, block.text]
            case Diagram():
                return self._diagram(block)
            case Formula():
                return ["p", {"class": "formula"}, _formula(block.latex, display=True)]
            case Rule():
                return ["hr", {}]
            case _:
                assert_never(block)

    def _table(self, table: Table) -> Tree:
        def row(tag: str, cells: list[Spans]) -> Tree:
            aligned = zip(cells, table.aligns, strict=True)
            return ["tr", {}, *(self._text(tag, cell, {"class": align}) for cell, align in aligned)]

        header, *rows = table.rows
        parts = ["thead", {}, row("th", header)], ["tbody", {}, *(row("td", cells) for cells in rows)]
        return ["div", {"class": "table"}, ["table", {}, *parts]]

    def _diagram(self, diagram: Diagram) -> Tree:
        """As an image, an SVG can neither run script nor load anything."""
        shown: Tree = ["pre", {"tabindex": 0}, diagram.source]
        if svg := self._drawings.get(diagram.source):
            shown = ["img", {"src": f"data:image/svg+xml;base64,{b64encode(svg).decode()}", "alt": diagram.source}]
        return ["figure", {}, shown, ["figcaption", {}, diagram.caption]]

    def _text(self, tag: str, spans: Spans, attributes: dict[str, str]) -> Tree:
        tree: Tree = [tag, attributes]
        for claim, run in self._ties.runs(spans):
            parts = [self._span(span, claim) for span in run]
            tree += [["span", {"class": "claim", "data-claim": claim.claim_id}, *parts]] if claim else parts
        return tree

    def _span(self, span: Span, claim: Claim | None) -> Tree | str:
        if Mark.FORMULA in span.marks:
            return _formula(span.text, display=False)
        if Mark.CITATION in span.marks and (source := self._ties.source(span)):
            is_its_own = claim and any(quote.source_id == source for quote in claim.evidence)
            tie = {"data-claim": claim.claim_id} if claim and is_its_own else {}
            button = ["button", {"class": "citation", "data-source": source, **tie}, span.text.strip("[], ")]
            return ["span", {"class": "glued"}, button]
        tree: Tree | str = span.text
        for mark, tag in HTML_TAGS.items():
            if mark in span.marks:
                tree = [tag, {}, tree]
        if span.link.startswith("#"):
            return ["button", {"class": "link", "data-goto": span.link[1:]}, tree]
        return ["a", {"href": span.link, "target": "_blank", "rel": "noreferrer"}, tree] if span.link else tree


def _formula(latex: str, display: bool) -> Tree:
    try:
        return tree_of(to_mathml(latex, display), without=_ACTIVE)
    except NotDrawn:
        return ["code", {}, latex]
