"""The named styles. Built-in ones keep Word's own names, so that its gallery, outline and contents know them."""

from flowrun.export.languages import Language
from flowrun.export.palette import ACCENT, AMBER, AMBER_WASH, INK, LINE, MUTED, NAVY, WASH
from flowrun.export.tables import CELL_PADDING, FONT_SIZES, TEXT_WIDTH
from flowrun.export.word.tags import group, setting, switch

# Fonts that come with Word on every platform.
_EAST_ASIAN = {
    "SC": ("Microsoft YaHei", "zh-CN"),
    "TC": ("Microsoft JhengHei", "zh-TW"),
    "JP": ("Yu Gothic", "ja-JP"),
    "KR": ("Malgun Gothic", "ko-KR"),
}
_SERIF = '<w:rFonts w:ascii="Georgia" w:hAnsi="Georgia"/>'
_MONO = '<w:rFonts w:ascii="Consolas" w:hAnsi="Consolas"/>'
_BOLD = "<w:b/><w:bCs/>"
_KEEP = "<w:keepNext/><w:keepLines/>"
_BUILT_IN = (
    "Normal", "Title", "Subtitle", "TOC Heading", "Quote", "List Bullet", "List Number", "List Continue",
    "Bibliography", "Hyperlink",
)  # fmt: skip
TABLE_TEXT = dict(zip(FONT_SIZES, ("TableText", "TableTextSmall", "TableTextSmallest"), strict=True))


def twips(points: float) -> int:
    return round(points * 20)


def _font(size: float = 0, colour: str = "") -> str:
    half_points = round(size * 2)
    sizes = f'<w:sz w:val="{half_points}"/><w:szCs w:val="{half_points}"/>' if size else ""
    return setting("color", colour) + sizes


def _spacing(before: float, after: float, lines: float = 0) -> str:
    line = f' w:line="{round(lines * 240)}" w:lineRule="auto"' if lines else ""
    return f'<w:spacing w:before="{twips(before)}" w:after="{twips(after)}"{line}/>'


def _border(side: str, width: float, colour: str, gap: int = 0, kind: str = "single") -> str:
    return f'<w:{side} w:val="{kind}" w:sz="{round(width * 8)}" w:space="{gap}" w:color="{colour}"/>'


def _shade(colour: str) -> str:
    return f'<w:shd w:val="clear" w:color="auto" w:fill="{colour}"/>'


def _box(fill: str, bar: str, after: float = 9, lines: float = 0) -> str:
    """A shaded box. Borders in the colour of the fill give it padding."""
    edges = _border("top", 0.5, fill, 6) + _border("left", 2, bar, 9)
    edges += _border("bottom", 0.5, fill, 6) + _border("right", 0.5, fill, 9)
    return f'<w:pBdr>{edges}</w:pBdr>{_shade(fill)}{_spacing(6, after, lines)}<w:ind w:left="220" w:right="190"/>'


def _style(name: str, paragraph: str = "", run: str = "", *, kind: str = "paragraph", then: str = "") -> str:
    identifier = "".join(word[0].upper() + word[1:] for word in name.replace("toc ", "TOC").split())
    custom = "" if name in _BUILT_IN or name.islower() else ' w:customStyle="1"'
    default = ' w:default="1"' if name == "Normal" else ""
    based = '<w:basedOn w:val="Normal"/>' if kind == "paragraph" and not default else ""
    return (
        f'<w:style w:type="{kind}"{default}{custom} w:styleId="{identifier}"><w:name w:val="{name}"/>{based}'
        f"{setting('next', then)}<w:qFormat/>{group('pPr', paragraph)}{group('rPr', run)}</w:style>"
    )


def styles(language: Language) -> str:
    return "".join((_defaults(language), *_front(language), *_text(language), *_characters(), _table()))


def _defaults(language: Language) -> str:
    font, east_asian = _EAST_ASIAN[language.cjk_region]
    latin = "en-US" if language.cjk or language.rtl else language.tag
    bidi = language.tag if language.rtl else "ar-SA"
    # With the hint, quotation marks and dashes are the full-width ones of the East Asian font.
    hint = ' w:hint="eastAsia"' if language.cjk else ""
    return (
        f'<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts{hint} w:ascii="Calibri" w:hAnsi="Calibri" w:eastAsia="{font}" '
        f'w:cs="Arial"/>{_font(10.5, INK)}<w:lang w:val="{latin}" w:eastAsia="{east_asian}" w:bidi="{bidi}"/></w:rPr>'
        f"</w:rPrDefault></w:docDefaults>"
        + _style("Normal", "<w:widowControl/>" + switch("bidi", language.rtl) + _spacing(0, 7, 1.15))
    )


def _display(language: Language, size: float) -> str:
    return (_BOLD if language.bold_headings else _SERIF) + _font(size, NAVY)


def _front(language: Language) -> list[str]:
    """The title block, contents, header and footer."""
    page_tab = f'<w:tabs><w:tab w:val="right" w:pos="{twips(TEXT_WIDTH)}"/></w:tabs>'
    hairline = _border("top", 0.5, LINE, 3) + _border("between", 0.5, LINE, 3)
    bar = f"<w:pBdr>{_border('top', 5, NAVY, 22)}</w:pBdr>"
    return [
        _style("Title", _KEEP + bar + _spacing(0, 16, 1.05), _display(language, 24), then="Normal"),
        _style("Subtitle", _spacing(0, 14), _font(12.5), then="Normal"),
        _style("Label", _KEEP + _spacing(0, 1, 1), "<w:caps/>" + _font(8, MUTED)),
        _style("Fact", _spacing(0, 0, 1), _font(10, NAVY)),
        _style("Gap", '<w:spacing w:before="0" w:after="0" w:line="200" w:lineRule="exact"/>', _font(4)),
        _style("TOC Heading", _KEEP + _spacing(14, 7), _display(language, 14), then="Normal"),
        _style("toc 1", f"<w:pBdr>{hairline}</w:pBdr>{page_tab}{_spacing(3, 2, 1)}", _font(0, NAVY)),
        _style("toc 2", f'{page_tab}{_spacing(0, 2, 1)}<w:ind w:left="280"/>', _font(9.5, MUTED)),
        _style("header", f"<w:pBdr>{_border('bottom', 0.5, LINE, 4)}</w:pBdr>{_spacing(0, 0, 1)}", _font(8, MUTED)),
        _style("footer", f'{_spacing(0, 0, 1)}<w:jc w:val="right"/>', _font(8.5, MUTED)),
    ]


def _text(language: Language) -> list[str]:
    headings = [(22, 8, _display(language, 16)), (14, 4, _BOLD + _font(12, NAVY)), (12, 4, _BOLD + _font(10.5, NAVY))]
    headings += [(10, 3, _BOLD + _font(10.5, MUTED))] * 2
    dashes = "".join(_border(side, 0.75, MUTED, 26, "dashed") for side in ("top", "left", "bottom", "right"))
    centred = '<w:jc w:val="center"/>'
    inset = '<w:ind w:left="540" w:right="540"/>'
    return [
        *(
            _style(
                f"heading {n + 1}",
                f'{_KEEP}{_spacing(before, after, 1.05)}<w:outlineLvl w:val="{n}"/>',
                run,
                then="Normal",
            )
            for n, (before, after, run) in enumerate(headings)
        ),
        _style("List Bullet", '<w:numPr><w:numId w:val="1"/></w:numPr>' + _spacing(0, 4)),
        _style("List Number", '<w:numPr><w:numId w:val="2"/></w:numPr>' + _spacing(0, 4)),
        _style("List Continue", _spacing(0, 4)),
        _style("Bibliography", _spacing(0, 5, 1.05), _font(9)),
        _style("Quote", _box(WASH, ACCENT, after=5), then="Source"),
        _style("Source", _spacing(0, 12, 1) + '<w:ind w:left="220"/>', _font(8.5, MUTED), then="Normal"),
        _style("Notice", _box(AMBER_WASH, AMBER), _font(9.5)),
        _style(
            "Illustration",
            f"<w:keepLines/><w:pBdr>{dashes}</w:pBdr>{_spacing(12, 12)}{inset}{centred}",
            _font(9.5, MUTED),
        ),
        _style("Code Block", _box(WASH, WASH, lines=1), _MONO + "<w:noProof/>" + _font(8.5)),
        _style("Figure", "<w:keepNext/>" + _spacing(10, 4, 1) + centred),
        _style("caption", _spacing(0, 12, 1) + centred, _font(8.5, MUTED), then="Normal"),
        _style("Formula", _spacing(4, 10) + centred, then="Normal"),
        _style("Rule", f"<w:pBdr>{_border('bottom', 0.5, LINE)}</w:pBdr>{_spacing(0, 12, 1)}", _font(4)),
        # Calibri is smaller than the PDF's typeface at the same size.
        *(
            _style(name, _spacing(0, 0, 1), _font(size + 0.5))
            for name, size in zip(("Table Text", "Table Text Small", "Table Text Smallest"), FONT_SIZES, strict=True)
        ),
    ]


def _characters() -> list[str]:
    return [
        _style(name, run=run, kind="character")
        for name, run in (
            ("Hyperlink", _font(0, ACCENT)),
            ("Citation", _font(0, ACCENT) + '<w:vertAlign w:val="superscript"/>'),
            ("Code", _MONO + "<w:noProof/>" + _font(8.5)),
        )
    ]


def _table() -> str:
    def margins(vertical: float, left: float) -> str:
        sides = {"top": vertical, "left": left, "bottom": vertical, "right": CELL_PADDING}
        cells = "".join(f'<w:{side} w:w="{twips(size)}" w:type="dxa"/>' for side, size in sides.items())
        return f"<w:tblCellMar>{cells}</w:tblCellMar>"

    def lines(*sides: str) -> str:
        return f"<w:tblBorders>{''.join(_border(side, 0.5, LINE) for side in sides)}</w:tblBorders>"

    return (
        '<w:style w:type="table" w:customStyle="1" w:styleId="ReportTable"><w:name w:val="Report Table"/>'
        f'<w:tblPr>{lines("bottom", "insideH")}{margins(4, CELL_PADDING)}</w:tblPr><w:tblStylePr w:type="firstRow">'
        f"<w:rPr>{_BOLD}{_font(0, NAVY)}</w:rPr><w:tcPr><w:tcBorders>{_border('bottom', 1, NAVY)}</w:tcBorders>"
        f'{_shade(WASH)}<w:vAlign w:val="bottom"/></w:tcPr></w:tblStylePr></w:style>'
        '<w:style w:type="table" w:customStyle="1" w:styleId="Facts"><w:name w:val="Facts"/>'
        f"<w:tblPr>{lines('top', 'bottom')}{margins(7, 0)}</w:tblPr></w:style>"
    )
