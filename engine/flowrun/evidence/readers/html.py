"""Web pages: the main content, as trafilatura finds it."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urldefrag, urljoin

import trafilatura

from flowrun.evidence.readers.blocks import SUPERSCRIPT, Block, Content, Unreadable, iso_date, one_line, table
from flowrun.evidence.readers.file import File

_DECLARED_CHARSET = re.compile(rb"<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,200}?encoding)=[\"']?([\w-]+)", re.I)
_XML_PROLOG = re.compile(r"^\s*<\?xml[^>]*>")
_DATE_PUBLISHED = re.compile(r'"datePublished"\s*:\s*"([^"]+)"')
_DATE_NAMES = re.compile(r"article:published_time|datepublished|(?:pub|dc\.|dcterms\.)?date|dc\.date\.issued")
_BLOCK_TAGS = {"head", "p", "list", "table", "quote", "div"}


def read(file: File) -> Content:
    declared = _DECLARED_CHARSET.search(file.data, 0, 16_384)
    source = _XML_PROLOG.sub("", file.text(declared[1].decode() if declared else ""))
    page = trafilatura.load_html(source if "<html" in source[:4096].lower() else f"<html><body>{source}</body></html>")
    if page is None:
        raise Unreadable("it holds no text")
    meta = {
        (tag.get("property") or tag.get("name") or tag.get("itemprop") or "").lower(): tag.get("content", "")
        for tag in page.iter("meta")
    }
    title, base = _title(page, meta), next(iter(page.xpath("//base/@href")), "")
    dates = [value for name, value in meta.items() if _DATE_NAMES.fullmatch(name)] + _DATE_PUBLISHED.findall(source)
    _keep_figures_apart(page)
    found = trafilatura.bare_extraction(page, fast=True, include_comments=False, include_links=True)
    if found is None or isinstance(found, dict):
        raise Unreadable("it holds no text; it may need JavaScript")
    links = (_absolute(file.url, base, link.get("target", "")) for link in found.body.iter("ref"))
    published = next(filter(None, map(iso_date, dates)), "")
    return Content(list(_blocks(found.body)), title, published, [link for link in links if link])


def _keep_figures_apart(page: Any) -> None:
    """Without its style, a raised figure would join the one before it, and one that is struck out would stand."""
    for raised in list(page.iter("sup")):
        mark = raised.text_content().strip()
        raised.clear(keep_tail=True)
        raised.text = "" if mark.startswith("[") else mark.translate(SUPERSCRIPT)  # "[12]" points to a reference
    for struck in page.xpath("//del | //s | //strike"):
        struck.clear(keep_tail=True)


def _title(page: Any, meta: dict[str, str]) -> str:
    """The headline, without the site's name that `<title>` adds to it."""
    stated = one_line(meta.get("og:title") or page.findtext(".//title") or "")
    headlines = [one_line(heading.text_content()) for heading in page.iter("h1")]
    parts = re.split(r" [|–—·-] ", stated)
    within = [text for text in headlines if text == parts[0] or (text in stated and 2 * len(text) > len(stated))]
    return next(filter(None, [*within, stated, *headlines]), "")


def _absolute(url: str, base: str, target: str) -> str:
    try:
        link = urldefrag(urljoin(urljoin(url, base), target.strip())).url
    except ValueError:
        return ""
    return link if link.startswith(("http://", "https://")) and link != url else ""


def _blocks(parent: Any) -> Iterator[Block]:
    """Walk trafilatura's tree, in which text may also stand between the blocks."""
    run = parent.text or ""
    for element in parent:
        is_code = element.tag == "code" and (parent.tag in ("body", "quote") or "\n" in _text(element).strip())
        if element.tag not in _BLOCK_TAGS and not is_code:
            run += _text(element) + (element.tail or "")
            continue
        yield Block("paragraph", run)
        run = element.tail or ""
        if is_code:
            yield Block("code", _text(element))
        elif element.tag == "head":
            rank = element.get("rend", "")[1:]
            yield Block("heading", _text(element).strip("¶# \n"), int(rank) if rank.isdigit() else 6)
        elif element.tag == "list":
            yield from _items(element)
        elif element.tag == "table":
            yield from table([_text(cell) for cell in row] for row in element.iter("row"))
        else:
            yield from _blocks(element)
    yield Block("paragraph", run)


def _items(items: Any) -> Iterator[Block]:
    for item in items:
        blocks = [block for block in _blocks(item) if block.text.strip()]
        if blocks and blocks[0].kind == "paragraph":
            blocks[0] = Block("item", f"- {blocks[0].text}")
        yield from blocks


def _text(element: Any) -> str:
    inner = (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
    return f"\n{inner}" if element.tag in ("lb", "p", "item") else inner
