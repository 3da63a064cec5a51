"""A report as HTML for WeasyPrint. All text is escaped here, and the only addresses it may load are its drawings."""

import re
from html import escape
from typing import assert_never

from flowrun.export import report as doc
from flowrun.export.diagrams import Drawing, NotDrawn, draw_diagram
from flowrun.export.directions import stretches
from flowrun.export.languages import CJK
from flowrun.export.pdf.formulas import draw_formula
from flowrun.export.report import HTML_TAGS, Mark, Report, Span, Spans, plain
from flowrun.export.tables import Fitted, fit

# A word joiner goes here, so that a citation does not begin a line.
_FIRST_CITATION = re.compile(r'(?<!</a>)(?=<a class="citation")')
_ENDLESS_WORD = re.compile("[!-~\u00a1-\u02ff\u0370-\u052f\u2010-\u2bff]{300,}")  # Latin, Greek, Cyrillic, symbols
_SHORT = 600
"""Characters up to which a quote or listing is kept on one page."""


class Markup:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.language = report.language
        self.drawings: dict[str, bytes] = {}
        body = self._title_block() + self._blocks(report.notices) + self._contents() + self._blocks(report.body)
        direction = "rtl" if self.language.rtl else "ltr"
        self.html = (
            f'<!doctype html><html lang="{self.language.tag}" dir="{direction}">'
            f"<title>{escape(plain(report.title))}</title><body>{body}"
        )

    def _title_block(self) -> str:
        report, parts = self.report, []
        if report.title:
            parts.append(self._text("h1", report.title, "long" if len(plain(report.title)) > 90 else ""))
        if report.question:
            parts.append(self._text("p", [Span(self.language.labels["question"])], "label"))
            parts.append(self._text("p", [Span(report.question)], "question"))
        if report.facts:
            facts = "".join(
                f'<div class="fact"><p class="label">{escape(label)}</p>{self._text("p", [Span(value)], "value")}</div>'
                for label, value in report.facts
            )
            parts.append(f'<div class="facts">{facts}</div>')
        return f"<header>{''.join(parts)}</header>" if parts else ""

    def _contents(self) -> str:
        if not self.report.contents:
            return ""
        entries = "".join(
            f'<p class="entry level{heading.level}"><a class="page" href="#{heading.anchor}"></a>'
            f'<a href="#{heading.anchor}">{escape(plain(heading.spans))}</a></p>'
            for heading in self.report.contents
        )
        role = "cover" if len(self.report.contents) > 9 else ""
        return f'<nav class="{role}"><p class="contents">{escape(self.language.labels["contents"])}</p>{entries}</nav>'

    def _blocks(self, blocks: list[doc.Block]) -> str:
        return "".join(map(self._block, blocks))

    def _block(self, block: doc.Block) -> str:
        match block:
            case doc.Heading():
                role = _classes(appendix=block.new_page, source=block.anchor.startswith("evidence"))
                return self._text(f"h{block.level + 1}", block.spans, role, f' id="{block.anchor}"')
            case doc.Paragraph(role="source"):
                return self._text("p", block.spans, "source")
            case doc.Paragraph():
                return self._text("p", block.spans, "lead-in" if block.introduces else "")
            case doc.Quote():
                inner = self._blocks(block.blocks)
                return f'<blockquote class="{_classes(block.role, whole=len(inner) < _SHORT)}">{inner}</blockquote>'
            case doc.List():
                return self._list(block)
            case doc.Table():
                return "".join(map(self._table, fit(block, self.language.rtl)))
            case doc.Code():
                return _listing(block.text)
            case doc.Diagram():
                return self._diagram(block)
            case doc.Formula():
                return f'<p class="formula">{self._formula(block.latex, True)}</p>'
            case doc.Rule():
                return "<hr>"
            case _:
                assert_never(block)

    def _list(self, block: doc.List) -> str:
        items = []
        for item in block.items:
            attributes = f' id="{item.anchor}"' if item.anchor else ""
            if block.role != "bullets":
                attributes += f' style="counter-set:list-item {item.number}"'
            items.append(f"<li{attributes}>{self._blocks(item.blocks)}</li>")
        tag = "ul" if block.role == "bullets" else "ol"
        return f'<{tag} class="{block.role}">{"".join(items)}</{tag}>'

    def _table(self, table: Fitted) -> str:
        def row(tag: str, cells: list[Spans]) -> str:
            inner = "".join(self._text(tag, cell, align) for cell, align in zip(cells, table.aligns, strict=True))
            return f'<tr class="tall">{inner}</tr>' if table.is_tall(cells) else f"<tr>{inner}</tr>"

        total = sum(table.shares)
        columns = "".join(f'<col style="width:{share / total * 99.99:.3f}%">' for share in table.shares)
        style = f"width:{total:.1%};font-size:{table.font_size}pt"
        head, *body = table.rows
        # WeasyPrint leaves out a header that is too tall to repeat.
        group = "tbody" if table.is_tall(head) else "thead"
        return (
            f'<table class="{_classes(whole=len(body) < 6)}" style="{style}">{columns}'
            f"<{group}>{row('th', head)}</{group}><tbody>{''.join(row('td', cells) for cells in body)}</tbody></table>"
        )

    def _diagram(self, diagram: doc.Diagram) -> str:
        try:
            content = self._image(draw_diagram(diagram.source, self.language), diagram.source, "drawing")
        except NotDrawn as reason:
            self.report.warnings.append(reason.warning(diagram.caption))
            content = _listing(diagram.source)
        return f"<figure>{content}<figcaption>{escape(diagram.caption)}</figcaption></figure>"

    def _formula(self, latex: str, display: bool) -> str:
        try:
            return self._image(draw_formula(latex, display), latex, "")
        except NotDrawn as reason:
            self.report.warnings.append(reason.warning(f'The formula "{latex[:60]}"'))
            return f"<code>{escape(latex)}</code>"

    def _image(self, drawing: Drawing, description: str, role: str) -> str:
        address = f"drawing:{len(self.drawings)}"
        self.drawings[address] = drawing.svg
        style = f"width:{drawing.width:.2f}pt;vertical-align:{-drawing.depth:.2f}pt"
        return f'<img class="{role}" src="{address}" alt="{escape(description)}" style="{style}">'

    def _text(self, tag: str, spans: Spans, role: str = "", attributes: str = "") -> str:
        """An element of running text, in its own direction and typeface where those are not the report's."""
        text = plain(spans)
        rtl = self.language.runs_right_to_left(text)
        if rtl != self.language.rtl:
            role += " rtl" if rtl else " ltr"
        if self.language.cjk and len(text) > 30 and not CJK.search(text):
            # CJK fonts give apostrophes and quotation marks a whole em.
            role += " latin"
        if role:
            attributes += f' class="{role}"'
        parts = []
        for is_rtl, stretch in stretches(spans, rtl):
            html = _FIRST_CITATION.sub("\u2060", "".join(map(self._span, stretch)))
            parts.append(html if is_rtl == rtl else f'<span class="{"rtl" if is_rtl else "ltr"}">{html}</span>')
        return f"<{tag}{attributes}>{''.join(parts)}</{tag}>"

    def _span(self, span: Span) -> str:
        html = _breakable(span.text).replace("\n", "<br>")
        if not span.marks and not span.link:
            return html
        if Mark.FORMULA in span.marks:
            return self._formula(span.text, False)
        for mark, tag in HTML_TAGS.items():
            if mark in span.marks:
                html = f"<{tag}>{html}</{tag}>"
        role = ' class="citation"' if Mark.CITATION in span.marks else ""
        return f'<a{role} href="{escape(span.link)}">{html}</a>' if span.link else html


def _classes(*always: str, **when: bool) -> str:
    return " ".join([*always, *(name for name, holds in when.items() if holds)])


def _breakable(text: str) -> str:
    """Escaped, with zero-width spaces in any endless word: to break one costs time that grows with its square."""
    return escape(_ENDLESS_WORD.sub(lambda word: "\u200b".join(re.findall(".{1,10}", word[0])), text), quote=False)


def _listing(text: str) -> str:
    # HTML drops a newline that directly follows the tag.
    return f'<pre class="{_classes(whole=len(text) < _SHORT)}">\n{_breakable(text)}</pre>'
