"""PDF."""

import pypdfium2

from flowrun.evidence.readers.blocks import Block, Content, Unreadable
from flowrun.evidence.readers.file import File


def read(file: File) -> Content:
    pages = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(file.data)]
    if not "".join(pages).strip():
        raise Unreadable("a scan with no text; run OCR on it first")
    return Content(Block("paragraph", text, place=f"p. {number}") for number, text in enumerate(pages, 1))
