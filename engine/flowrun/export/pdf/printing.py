"""HTML to PDF, with WeasyPrint."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from flowrun.export import fonts, palette
from flowrun.export.diagrams import Drawing
from flowrun.export.languages import CJK, Language, shorten
from flowrun.export.pdf.markup import Markup
from flowrun.export.report import Report, plain
from flowrun.export.system import ExportUnavailable, no_pango, remedy

# Before the libraries load. They would take the choice of fallback fonts from the locale, and the fonts' dates from
# the clock.
os.environ.update(FC_LANG="en", PANGO_LANGUAGE="en", SOURCE_DATE_EPOCH="0")
try:
    import weasyprint
    from weasyprint.text import ffi
    from weasyprint.text.fonts import FontConfiguration
    from weasyprint.urls import URLFetcherResponse
except OSError:
    raise ExportUnavailable(no_pango()) from None


_SAMPLES = {
    "Latin": ("en", "Aéß", "Noto"),
    "Chinese": ("zh", "证据", "Noto CJK"),
    "Japanese": ("ja", "働くデータ", "Noto CJK"),
    "Korean": ("ko", "근거", "Noto CJK"),
    "Arabic": ("ar", "دليل", "Noto"),
    "Hebrew": ("he", "ראיה", "Noto"),
}


class _Page(weasyprint.HTML):  # type: ignore[misc]
    def _ua_stylesheets(self, forms: bool = False) -> list[Any]:
        # Ours is complete. Matching the default sheet's hundreds of rules as well takes a fifth of the time.
        return []


class _OnlyDrawings(weasyprint.URLFetcher):  # type: ignore[misc]
    """Serves the document's own drawings from memory. It can reach no file and no network."""

    def __init__(self, drawings: dict[str, bytes]) -> None:
        self._drawings = drawings
        self._fail_on_errors = False

    def fetch(self, url: str, headers: object = None) -> Any:
        return URLFetcherResponse(url, self._drawings[url], {"Content-Type": "image/svg+xml"})


@cache
def _font_configuration() -> Any:
    configuration = FontConfiguration()
    # With no font at all, Pango crashes.
    if not ffi.fontconfig.FcConfigGetFonts(configuration._config, ffi.fontconfig.FcSetSystem).nfont:
        raise ExportUnavailable(f"PDF export needs fonts, and none is installed; {remedy('Noto')}")
    return configuration


def pango_version() -> str:
    number = ffi.pango.pango_version()
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}"


def can_subset() -> bool:
    return ffi.harfbuzz_subset is not None


def print_report(report: Report) -> bytes:
    markup = Markup(report)
    data, lacking = _print(report, markup)
    if lacking:
        # Pango sizes the box for a missing glyph by what it laid out before, so only fresh fonts give the same bytes.
        _font_configuration.cache_clear()
        data, lacking = _print(report, markup)
    report.warnings.extend(lacking)
    return data


def _print(report: Report, markup: Markup) -> tuple[bytes, list[str]]:
    with missing_glyphs() as missing:
        document = lay_out(markup.html, _style_sheet(report.language, plain(report.title)), markup.drawings)
        document.metadata.description = report.question or None
        document.metadata.generator = "flowrun"
        if report.date:
            document.metadata.created = document.metadata.modified = report.date.isoformat(timespec="seconds")
        data: bytes = document.write_pdf(pdf_tags=True)
    return data, list(_font_warnings(missing))


def font_checks() -> list[tuple[str, bool, str]]:
    """For each script: whether a sample of it can be printed, and in which font or else how to get one."""
    checks = []
    for script, (tag, sample, family) in _SAMPLES.items():
        with missing_glyphs() as missing:
            css = f"html {{font-family: {fonts.sans(Language.of('', tag, {}))}}}"
            document = lay_out(f"<html lang={tag}>{sample}", css, {})
            document.write_pdf()
        used = ", ".join(sorted({font.family for font in document.fonts.values()}))
        checks.append((f"{script} font", not missing, remedy(family) if missing else used))
    return checks


def print_drawing(drawing: Drawing) -> bytes:
    """A PDF whose one page is the drawing."""
    size = f"{drawing.width}pt {drawing.height}pt"
    css = f"@page {{size: {size}; margin: 0}} html, body, img {{display: block; width: 100%}} head {{display: none}}"
    data: bytes = lay_out('<img src="drawing:0">', css, {"drawing:0": drawing.svg}).write_pdf()
    return data


def lay_out(html: str, css: str, drawings: dict[str, bytes]) -> Any:
    configuration, counters = _font_configuration(), weasyprint.html.UA_COUNTER_STYLE.copy()
    fetcher = _OnlyDrawings(drawings)
    sheet = weasyprint.CSS(string=css, url_fetcher=fetcher, counter_style=counters)
    return _Page(string=html, url_fetcher=fetcher).render(configuration, counters, stylesheets=[sheet])


def _style_sheet(language: Language, title: str) -> str:
    return Template(files(__package__).joinpath("print.css").read_text("utf-8")).substitute(
        {name: value for name, value in vars(palette).items() if name.isupper()},
        header="".join(f"\\{ord(character):x} " for character in shorten(title)),
        sans=fonts.sans(language),
        latin=fonts.latin(language),
        serif=fonts.display(language),
        mono=fonts.mono(language),
        weight="bold" if language.bold_headings else "normal",
        leading=1.72 if language.bold_headings else 1.55,
        tracking="normal" if language.bold_headings else "0.06em",
        direction="rtl" if language.rtl else "ltr",
        start="right" if language.rtl else "left",
        end="left" if language.rtl else "right",
    )


@contextmanager
def missing_glyphs() -> Iterator[set[str]]:
    """Collect the characters that no font has. WeasyPrint tells of them only in its log."""
    missing: set[str] = set()

    def note(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith(".notdef") and isinstance(record.args, tuple):
            missing.add(str(record.args[0]))
        return False

    weasyprint.LOGGER.addFilter(note)
    try:
        yield missing
    finally:
        weasyprint.LOGGER.removeFilter(note)


def _font_warnings(missing: set[str]) -> Iterator[str]:
    by_remedy: dict[str, list[str]] = {}
    for character in sorted(missing):
        if unicodedata.category(character) == "Co":
            advice = "they belong to a private font of their source"
        elif re.match("[\u2300-\u2bff\ufe0f\U0001f000-\U0001faff]", character):
            advice = remedy("Noto Emoji")
        else:
            advice = remedy("Noto CJK" if CJK.match(character) else "Noto")
        by_remedy.setdefault(advice, []).append(character)
    for advice, characters in by_remedy.items():
        examples = ", ".join(f"{character} (U+{ord(character):04X})" for character in characters[:3])
        yield f"No installed font has {len(characters)} of the PDF's characters, such as {examples}; {advice}"
