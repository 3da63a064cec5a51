"""PDF: each line of text with its place on the page. `layout` finds the structure in those."""

import ctypes
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from flowrun.evidence.readers.blocks import SUPERSCRIPT, Content, Unreadable
from flowrun.evidence.readers.file import File
from flowrun.evidence.readers.layout import Cell, Line, blocks

MAX_PAGES = 10_000
_LINE = re.compile(r"[^\s\ufffe](?:[^\r\n\ufffe]*[^\s\ufffe])?\ufffe?")  # U+FFFE is a hyphen at a line's end
_DIGITS = re.compile(r"[-−]?\d+")
_WORD = re.compile(r"\S+")
_BOLD = re.compile(rb"bold|black|heavy|-medi\b|cmbx", re.I)
_NO_REAL_TITLE = re.compile(
    r"\(?(?:anonymous|untitled|unknown)|microsoft \w+ - |.*\.\w{2,4}$|\S*$|\w+ presentation$", re.I
)
_COLUMN_GAP = 1.1  # in font sizes; a space is a third of one, and rarely stretched past two thirds
_FEWEST_CHARACTERS = 8  # for each page: a scan may still carry a few stray marks


def read(file: File) -> Content:
    try:
        pdf = pypdfium2.PdfDocument(file.data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise Unreadable("encrypted; save a copy without a password") from None
        raise
    with pdf:
        if len(pdf) > MAX_PAGES:
            raise Unreadable(f"too large: it has over {MAX_PAGES:,} pages; split it")
        pages = [_Page(page).lines() for page in pdf]
        scanned = [str(index + 1) for index, lines in enumerate(pages) if not lines and _has_image(pdf[index])]
        title = pdf.get_metadata_value("Title").strip()
    found = blocks(pages)
    if sum(len(block.text) for block in found) < _FEWEST_CHARACTERS * len(pages):
        raise Unreadable("a scan with no text; run OCR on it first")
    listed = ", ".join(scanned[:10]) + (", …" if scanned[10:] else "")
    lost = f"pages that hold a picture and no text were not read ({listed}); run OCR on it" if scanned else ""
    return Content(found, "" if title.isascii() and _NO_REAL_TITLE.match(title) else title, lost=lost)


def _has_image(page: Any) -> bool:
    return any(True for _ in page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_IMAGE]))


class _Page:
    def __init__(self, page: Any) -> None:
        self.page, self.textpage = page, page.get_textpage()
        self.raw, self.text = self.textpage.raw, self.textpage.get_text_range()
        _, self.bottom, _, self.top = page.get_bbox()
        self.matrix, self.font = pdfium.FS_MATRIX(), ctypes.create_string_buffer(128)
        self.in_step = len(self.text) == self.textpage.count_chars()

    def lines(self) -> list[Line]:
        try:
            return [self._line(found) for found in _LINE.finditer(self.text)]
        finally:
            self.page.close()

    def _line(self, found: re.Match[str]) -> Line:
        first, last = self._index(found.start()), self._index(found.end() - 1)
        opening, closing = self._box(first), self._box(last)
        left, right = opening.left, closing.right
        sizes = self._size(first), self._size(last)
        # A drop capital opens a line, and a footnote's mark opens or ends one.
        size = min(sizes) if max(sizes) > 2 * min(sizes) else max(sizes)
        y = self.top - closing.bottom
        in_margin = not 0.12 < y / (self.top - self.bottom or 1) < 0.88
        # Measuring within a line is slow, so it is done only where the line was set in pieces or is loose.
        in_pieces = pdfium.FPDFText_CountRects(self.raw, first, last - first + 1) > 1
        text = _DIGITS.sub(lambda run: self._digits(run, found.start(), size), found[0]) if in_pieces else found[0]
        is_loose = right - left > 0.56 * size * len(text)
        cells = tuple(self._cells(text, found.start(), size)) if in_pieces or is_loose else ()
        return Line(text, left, right, y, size, self._bold(first) and self._bold(last), in_margin, cells)

    def _digits(self, run: re.Match[str], offset: int, size: float) -> str:
        """Digits that are set small and above the character before them become superscripts."""
        start, end = offset + run.start(), offset + run.end()
        while end > max(start, offset + 1) and self._size(self._index(end - 1)) < 0.85 * size:
            end -= 1
        if end == offset + run.end() or self._baseline(end) < self._baseline(end - 1) + size / 6:
            return run[0]
        return run[0][: end - start] + run[0][end - start :].translate(SUPERSCRIPT)

    def _cells(self, line: str, offset: int, size: float) -> Iterator[Cell]:
        words = []
        for word in _WORD.finditer(line):
            first, last = self._index(offset + word.start()), self._index(offset + word.end() - 1)
            words.append(Cell(word[0], self._box(first).left, self._box(last).right))
        gaps = [at for at, (one, other) in enumerate(pairwise(words), 1) if other.left - one.right > _COLUMN_GAP * size]
        for start, end in pairwise([0, *gaps, len(words)]):
            yield Cell(" ".join(word.text for word in words[start:end]), words[start].left, words[end - 1].right)

    def _index(self, at: int) -> int:
        """pdfium numbers the page's characters, some of which give no text, and counts text in UTF-16."""
        if self.in_step:
            return at
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(self.raw, len(self.text[:at].encode("utf-16-le")) // 2))

    def _box(self, index: int) -> Any:
        box = pdfium.FS_RECTF()
        pdfium.FPDFText_GetLooseCharBox(self.raw, index, box)
        return box

    def _baseline(self, at: int) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(self.raw, self._index(at), x, y)
        return y.value

    def _size(self, index: int) -> float:
        pdfium.FPDFText_GetMatrix(self.raw, index, self.matrix)
        return round(float(pdfium.FPDFText_GetFontSize(self.raw, index)) * math.hypot(self.matrix.c, self.matrix.d), 1)

    def _bold(self, index: int) -> bool:
        named = pdfium.FPDFText_GetFontInfo(self.raw, index, self.font, len(self.font), None)
        return bool(named and _BOLD.search(self.font.value))
