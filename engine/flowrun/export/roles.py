"""What a quote is for, told by how it is written: a notice, a place for a picture, or words with their source."""

import re
from itertools import pairwise

from flowrun.export.report import Block, Mark, Paragraph, Quote, Spans, plain, walk

_DASHES = ("—", "–", "―")


def assign_roles(body: list[Block]) -> None:
    for block in walk(body):
        if isinstance(block, Quote) and _is_illustration(block):
            block.role = "illustration"
    for index, block in reversed(list(enumerate(body))):
        if isinstance(block, Quote) and _ends_with_source(block):
            body.insert(index + 1, block.blocks.pop())
    for block, following in pairwise(body):
        if isinstance(block, Quote) and isinstance(following, Paragraph) and _names_source(following.spans):
            following.role = "source"


def take_notice(body: list[Block]) -> list[Block]:
    """Take out the quote that opens the body, unless a source line shows that it is someone's words."""
    match body:
        case [_, Paragraph(role="source"), *_]:
            return []
        case [Quote(role="quote") as notice, *_]:
            notice.role = "notice"
            return [body.pop(0)]
    return []


def _is_illustration(quote: Quote) -> bool:
    match quote.blocks:
        case [Paragraph(spans=[first, *_]), *_]:
            return Mark.BOLD in first.marks and bool(re.fullmatch(r"\[.+\]:?", first.text))
    return False


def _ends_with_source(quote: Quote) -> bool:
    match quote.blocks:
        case [_, *_, Paragraph() as last]:
            return plain(last.spans).startswith(_DASHES)
    return False


def _names_source(spans: Spans) -> bool:
    """A short line that begins with a dash, or that has a citation and is not a sentence."""
    words = plain([span for span in spans if Mark.CITATION not in span.marks]).strip()
    cites = any(Mark.CITATION in span.marks for span in spans)
    return len(words) < 400 and (words.startswith(_DASHES) or (cites and not words.endswith(tuple(".。:："))))
