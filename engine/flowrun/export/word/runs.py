"""Spans as Word's runs, links and equations."""

from html import escape

from flowrun.export.diagrams import NotDrawn
from flowrun.export.directions import stretches
from flowrun.export.languages import CJK
from flowrun.export.report import Mark, Report, Span, Spans, plain
from flowrun.export.word.equations import equation
from flowrun.export.word.tags import group, setting, switch

_FORMATS = {Mark.BOLD: "<w:b/><w:bCs/>", Mark.ITALIC: "<w:i/><w:iCs/>", Mark.STRIKE: "<w:strike/>"}


def run(text: str, properties: str = "") -> str:
    content = escape(text, quote=False)
    for character, element in (("\n", "<w:br/>"), ("\t", "<w:tab/>")):
        content = content.replace(character, f'</w:t>{element}<w:t xml:space="preserve">')
    return f'<w:r>{group("rPr", properties)}<w:t xml:space="preserve">{content}</w:t></w:r>'


def field_start(instruction: str) -> str:
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText xml:space="preserve"> {instruction} '
        '</w:instrText></w:r><w:r><w:fldChar w:fldCharType="separate"/></w:r>'
    )


FIELD_END = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'


def field(instruction: str, result: str) -> str:
    return field_start(instruction) + run(result) + FIELD_END


class Runs:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.links: dict[str, str] = {}
        """The id of each web address's relationship."""

    def xml(self, spans: Spans, rtl: bool) -> str:
        # In an East Asian report, Word would give an English sentence full-width apostrophes.
        latin = self._report.language.cjk and not CJK.search(plain(spans))
        return "".join(
            self._span(span, is_rtl, latin) for is_rtl, part in stretches(spans, rtl) for span in part if span.text
        )

    def formula(self, latex: str, display: bool) -> str:
        try:
            return equation(latex, display)
        except NotDrawn as reason:
            self._report.warnings.append(reason.warning(f'The formula "{latex[:60]}"'))
            return run(latex, '<w:rStyle w:val="Code"/>')

    def _span(self, span: Span, rtl: bool, latin: bool) -> str:
        if Mark.FORMULA in span.marks:
            return self.formula(span.text, False)
        xml = run(span.text, _properties(span, latin) + switch("rtl", rtl))
        if span.link.startswith("#"):
            return f'<w:hyperlink w:anchor="{span.link[1:]}">{xml}</w:hyperlink>'
        if span.link:
            name = self.links.setdefault(span.link, f"link{len(self.links)}")
            return f'<w:hyperlink r:id="{name}">{xml}</w:hyperlink>'
        return xml


def _properties(span: Span, latin: bool) -> str:
    """Bold and italic are set directly: in a bold heading, Word would take a bold style to mean "not bold"."""
    marks, hint = span.marks, '<w:rFonts w:hint="default"/>' if latin else ""
    if not marks and not span.link:
        return hint
    named = {Mark.CITATION: "Citation", Mark.CODE: "Code"}
    style = next((name for mark, name in named.items() if mark in marks), "Hyperlink" if span.link else "")
    position = "subscript" if Mark.SUB in marks else "superscript" if Mark.SUP in marks else ""
    formats = "".join(xml for mark, xml in _FORMATS.items() if mark in marks)
    return setting("rStyle", style) + hint + formats + setting("vertAlign", position)
