"""Choose a document's reader, and turn its failures into causes that a user can act on."""

from importlib import import_module

from flowrun.evidence.readers.blocks import Content, Unreadable
from flowrun.evidence.readers.cutter import cut
from flowrun.evidence.readers.file import File
from flowrun.evidence.source import Document

MAX_BYTES = 200_000_000

_OFFICE = "application/vnd.openxmlformats-officedocument."
# The module that reads a format: its suffixes, and its media types.
_FORMATS = {
    "markdown": (".md .markdown .mdx", "text/markdown text/x-markdown"),
    "plain": (".txt .text", ""),
    "rst": (".rst", "text/x-rst text/prs.fallenstein.rst"),
    "html": (".html .htm .xhtml", "text/html application/xhtml+xml"),
    "pdf": (".pdf", "application/pdf"),
    "docx": (".docx", _OFFICE + "wordprocessingml.document"),
    "xlsx": (".xlsx .xlsm", _OFFICE + "spreadsheetml.sheet"),
    "pptx": (".pptx", _OFFICE + "presentationml.presentation"),
    "csv": (".csv .tsv", "text/csv text/tab-separated-values"),
    "json": (".json .jsonl .ndjson", "application/json application/ld+json application/x-ndjson"),
}
_BY_SUFFIX = {suffix: name for name, (suffixes, _) in _FORMATS.items() for suffix in suffixes.split()}
_BY_TYPE = {media: name for name, (_, types) in _FORMATS.items() for media in types.split()}
SUFFIXES = frozenset(_BY_SUFFIX)


def read_document(data: bytes, name: str, content_type: str = "") -> Document:
    """Read the bytes of the file or URL `name`, or raise `Unreadable`. `content_type` is the HTTP header, if any."""
    if len(data) > MAX_BYTES:
        raise Unreadable(f"too large: it is over {MAX_BYTES // 1_000_000} MB; split it")
    if not data:
        raise Unreadable("it is empty")
    file = File(data, name, content_type.lower())
    path = file.path
    reader = _format(file, path.suffix.lower())
    try:
        content: Content = import_module(f"{__package__}.{reader}").read(file)
        document = cut(content, path.stem or name)
    except (Unreadable, ImportError):
        raise
    except Exception as error:  # each library fails on a broken file in many ways of its own
        raise Unreadable(f"damaged: it cannot be read as {reader.upper()} ({str(error)[:120]})") from error
    if not document.spans:
        raise Unreadable("it holds no text")
    return document


def _format(file: File, suffix: str) -> str:
    """What the bytes say, then what the server says, then what the name says."""
    media_type = file.content_type.partition(";")[0].strip()
    if file.data.startswith(b"%PDF-"):
        return "pdf"
    if named := _BY_TYPE.get(media_type) or _BY_SUFFIX.get(suffix):
        return named
    if file.data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html")):
        return "html"
    if media_type.startswith("text/") or not (media_type or suffix):
        return "plain"
    raise Unreadable(
        f"unknown format ({media_type or suffix}); flowrun reads Markdown, text, reStructuredText, HTML, PDF, DOCX, "
        "XLSX, PPTX, CSV and JSON"
    )
