"""Markdown to blocks and spans."""

import re
from collections.abc import Iterator

from markdown_it.token import Token

from flowrun.export import report as doc
from flowrun.export.languages import CJK
from flowrun.export.report import PLAIN, Mark, Span, Spans
from flowrun.export.syntax import parser

_MARKS = {"strong": Mark.BOLD, "em": Mark.ITALIC, "s": Mark.STRIKE, "sub": Mark.SUB, "sup": Mark.SUP}
_FOLLOWABLE = re.compile(r"https?://[\w%]|mailto:|#", re.I)
_CITATION = re.compile(r"(\[\d{1,4}(?: ?[-–,，] ?\d{1,4})*\])")
_BARE_ADDRESS = re.compile(r"""https?://\w[^\s<>"‘’“”\u3000-\u303f\uff00-\uffef]*""")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without the characters that XML cannot hold and no font has."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "", text)


class Reader:
    def __init__(self, markdown: str) -> None:
        self.images = 0
        self.blocks = self._blocks(iter(parser().parse(printable(markdown.removeprefix("\ufeff")))))

    def _blocks(self, tokens: Iterator[Token]) -> list[doc.Block]:
        """Read up to the token that closes the container."""
        blocks = []
        for token in tokens:
            if token.nesting < 0:
                break
            blocks.append(self._block(token, tokens))
        return blocks

    def _block(self, token: Token, tokens: Iterator[Token]) -> doc.Block:
        match token.type:
            case "heading_open" | "paragraph_open":
                spans = self._spans(next(tokens))
                next(tokens)
                return doc.Paragraph(spans) if token.tag == "p" else doc.Heading(spans, int(token.tag[1]))
            case "blockquote_open":
                return doc.Quote(self._blocks(tokens))
            case "bullet_list_open" | "ordered_list_open":
                return self._list(token, tokens)
            case "table_open":
                return self._table(tokens)
            case "formula":
                return doc.Formula(_latex(token))
            case "hr":
                return doc.Rule()
        language, text = token.info.lower().split()[:1], token.content.removesuffix("\n")
        if language == ["mermaid"]:
            return doc.Diagram(text)
        return doc.Formula(text) if language == ["math"] else doc.Code(text)

    def _list(self, opening: Token, tokens: Iterator[Token]) -> doc.List:
        items: list[doc.Item] = []
        while (token := next(tokens)).nesting > 0:
            # A rising number is kept, gap or not: the text may refer to it.
            number = max(int(token.info or 0), items[-1].number + 1 if items else 0)
            items.append(doc.Item(self._blocks(tokens), number))
        return doc.List(items, "numbers" if opening.tag == "ol" else "bullets")

    def _table(self, tokens: Iterator[Token]) -> doc.Table:
        table = doc.Table([], [])
        while (token := next(tokens)).type != "table_close":
            if token.type == "tr_open":
                table.rows.append([])
            elif token.type == "th_open":
                table.aligns.append(str(token.attrGet("style") or "").removeprefix("text-align:"))
            elif token.type == "inline":
                table.rows[-1].append(self._spans(token))
        return table

    def _spans(self, inline: Token) -> Spans:
        spans: Spans = []
        for span in self._pieces(inline.children or [], ""):
            if spans and _continues(spans[-1], span):
                spans[-1] = span._replace(text=spans[-1].text + span.text)
            elif span.text:
                spans.append(span)
        for index in range(1, len(spans) - 1):
            before, after = spans[index - 1].text[-1:], spans[index + 1].text[:1]
            if Mark.WRAP in spans[index].marks and _unspaced(before) and _unspaced(after):
                spans[index] = spans[index]._replace(text="")
        return [part for span in spans for part in _link_addresses(span)]

    def _pieces(self, tokens: list[Token], link: str, marks: Mark = PLAIN) -> Iterator[Span]:
        outer, opened = link, []
        for token in tokens:
            name, _, side = token.type.partition("_")
            text = printable(token.content)
            if name in _MARKS and side == "open":
                opened.append(marks)
                marks |= _MARKS[name]
            elif name in _MARKS:
                marks = opened.pop() if opened else marks
            elif name == "link":
                link = _followable(token.attrGet("href")) or outer
            elif name == "image":
                # Never fetched: its description stands for it.
                self.images += 1
                source = token.attrGet("src")
                words = token.children or [Token("text", "", 0, content=f"({str(source)[:200]})")]
                yield from self._pieces(words, link or _followable(source), marks | Mark.ITALIC)
            elif name == "softbreak":
                yield Span(" ", Mark.WRAP)
            elif name == "hardbreak":
                yield Span("\n")
            elif name == "code":
                yield Span(text, marks | Mark.CODE, link)
            elif name == "formula":
                yield Span(_latex(token), Mark.FORMULA)
            elif token.type == "text" and not link:
                for index, part in enumerate(_CITATION.split(text)):
                    yield Span(part, Mark.CITATION if index % 2 else marks)
            else:
                yield Span(text, marks, link)


def _continues(before: Span, span: Span) -> bool:
    stands_alone = span.marks & (Mark.CITATION | Mark.FORMULA | Mark.WRAP)
    return (before.marks, before.link) == (span.marks, span.link) and not stands_alone


def _unspaced(character: str) -> bool:
    """Chinese or Japanese, where a line's end in the source is not a space. Korean has spaces."""
    return bool(CJK.match(character)) and not "\uac00" <= character <= "\ud7af"


def _latex(token: Token) -> str:
    # Safe Markdown spells the `<` of "a<b" as an entity.
    return token.content.replace("&lt;", "<")


def _followable(address: object) -> str:
    # Office does not take addresses much longer than this.
    return address if isinstance(address, str) and _FOLLOWABLE.match(address) and len(address) < 2000 else ""


def _link_addresses(span: Span) -> Iterator[Span]:
    """Link bare web addresses, without the punctuation of the sentence around them."""
    start = 0
    if "://" in span.text and not span.link and not span.marks & (Mark.CODE | Mark.FORMULA):
        for match in _BARE_ADDRESS.finditer(span.text):
            address = match[0].rstrip(".,;:!?'")
            if address.count(")") > address.count("("):
                address = address[: address.rindex(")")].rstrip(".,;:!?'")
            yield span._replace(text=span.text[start : match.start()])
            yield span._replace(text=address, link=_followable(parser().normalizeLink(address)))
            start = match.start() + len(address)
    yield span._replace(text=span.text[start:]) if start else span
