"""Markdown that cannot run script or cause a fetch.

The text is mended in place, not parsed and written again, so that all the rest keeps its spelling. A pattern finds
the spots that could do harm; a parse is needed only to tell which of them are in code, and most reports have none.
"""

import re
from collections.abc import Iterator
from functools import cache
from html import unescape
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_HARMLESS_TAG = r"<(?:br[ ]?/?|/?su[bp])>"
# A tag does harm by an attribute's value, or by being a script or a style sheet.
_ARMED_TAG = re.compile(r"<(?:script|style|[a-z][^<>]*=)", re.I)
_SPOT = re.compile(
    rf"""
      (?P<tex> \\(?=(?:href|url|includegraphics|require|style|htmlStyle)[{{\[]) )
    | (?P<tag>
          \\(?={_ARMED_TAG.pattern})<    # not every viewer knows this escape
        | (?<![^\s>])(?={_HARMLESS_TAG}[ \t]*(?:\r|$))<    # alone on its line, any tag begins a block of raw HTML
        | (?!{_HARMLESS_TAG} | <(?:https?://|mailto:)[^\s<>]*> | <\w[\w.+-]*@[\w.-]+>) <(?=[a-z/!?]) )
    | \\.
    | (?P<image> !(?=\[) )
    | (?P<link> (?<=\])[(:] )
    | (?P<diagram> (?<=```|~~~)[ \t]*mermaid )
    """,
    re.I | re.M | re.X,
)
_MENDED = {"tex": "\\\\", "tag": "&lt;", "image": "\\!", "diagram": "text"}
_DESTINATION = re.compile(r"[\s>]*(?:(?P<bracket><)(?P<bracketed>[^<>\n]*)|(?P<bare>\S*))")
_LABEL = re.compile(r"(?:^|\r)[ \t>*+\d.)-]*\[[^\[\]]*\]\Z", re.M)
_CITATION = re.compile(r"!\[\d+\](?!\()")
# Mermaid can show pictures, load style sheets and follow links.
_ACTIVE_DIAGRAM = re.compile(r"\b(?:src|srcset|href)\s*=|\bimg\W*:|url\(|@import|themeCSS|^\s*click\s", re.I | re.M)


class _Spot(NamedTuple):
    start: int
    end: int
    mended: str
    armed: bool
    """Harmful in a lax viewer even where CommonMark sees only text."""


def safe_markdown(text: str) -> str:
    """Turn raw HTML and unsafe links into text, and images into links. Other Markdown comes back as it is."""
    # Mending can move the bounds of code, so the result is checked again. If it never settles, code is not spared.
    for _ in range(3):
        if (mended := _mend_exposed(text)) == text:
            return text
        text = mended
    while spots := list(_spots(text)):
        text = _mend(text, spots)
    return text


def _mend_exposed(text: str) -> str:
    spots = list(_spots(text))
    if not spots:
        return text
    sheltered = _sheltered(text, spots)
    exposed = [spot for number, spot in enumerate(spots) if number not in sheltered]
    if not any(spot.armed for spot in exposed) and _is_inert(text):
        return text
    return _mend(text, exposed or spots)


def _spots(text: str) -> Iterator[_Spot]:
    has_definitions = "]:" in text
    for match in _SPOT.finditer(text):
        kind, (start, end) = match.lastgroup, match.span()
        if kind == "link":
            address = _DESTINATION.match(text, end, end + 2000)
            assert address
            unsafe = _is_unsafe(address["bracketed"] or address["bare"] or "")
            # A tag that is made text must not turn into this link's address, where it would not be seen.
            if unsafe or (address["bracket"] and _SPOT.match(text, address.start("bracket"))):
                armed = unsafe and (match[0] == "(" or bool(_LABEL.search(text, max(start - 1000, 0), start)))
                yield _Spot(start, end, "&#40;" if match[0] == "(" else "&#58;", armed)
        elif kind == "tag":
            yield _Spot(start, end, _MENDED[kind], bool(_ARMED_TAG.match(text, end - 1)))
        elif kind and not (kind == "image" and not has_definitions and _CITATION.match(text, start)):
            yield _Spot(start, end, _MENDED[kind], True)


def _is_unsafe(address: str) -> bool:
    """Anything with a scheme but the web's and mail's, and a path on another host, which a local viewer would open."""
    address = re.sub(r"[\x00-\x20]|\\(?=[^\\\w])", "", unescape(address)).lower()
    return bool(re.match(r"(?!https?:|mailto:)[a-z][a-z0-9+.-]*:|(?:[/\\]|%5c){2}", address))


def _mend(text: str, spots: list[_Spot]) -> str:
    parts: list[str] = []
    position = 0
    for spot in spots:
        parts += text[position : spot.start], spot.mended
        position = spot.end
    return "".join(parts) + text[position:]


def _sheltered(text: str, spots: list[_Spot]) -> set[int]:
    """The spots that are harmless in every dialect: each is given a number, and the parse shows where that lands."""
    longest = max(map(len, re.findall("(?<=spot)x+", text)), default=0)
    word = "spot" + "x" * (longest + 1)  # one that the text does not hold
    numbered = _mend(text, [spot._replace(mended=f"{spot.mended}{word}{n}x") for n, spot in enumerate(spots)])
    number = re.compile(rf"{word}(\d+)x")
    found = []
    for dialect in _dialects():
        code = []
        for token in dialect.parse(numbered):
            if token.type in ("fence", "code_block"):
                code.append(token.content)
                if token.info.startswith(f"text{word}") and not _ACTIVE_DIAGRAM.search(token.content):
                    code.append(token.info)
            elif token.children and not _code_is_disputed(token):
                code += [child.content for child in token.children if child.type == "code_inline"]
        found.append({int(n) for n in number.findall("\n".join(code))})
    return set.intersection(*found)


def _code_is_disputed(inline: "Token") -> bool:
    """In some viewers a formula or a bare address swallows a backtick, and what was code is code no more."""
    dollars = sum(child.content.count("$") for child in inline.children or () if child.type == "text")
    swallowed = any("`" in formula for formula in inline.content.split("$")[1:-1]) if dollars else False
    return swallowed or any("`" in address for address in re.findall(r"(?:://|www\.)[^\s>]*", inline.content))


def _is_inert(text: str) -> bool:
    for dialect in _dialects():
        for block in dialect.parse(text):
            for token in (block, *(block.children or ())):
                if token.type in ("html_block", "image") or _is_unsafe(str(token.attrs.get("href", ""))):
                    return False
                if token.type == "html_inline" and not re.fullmatch(_HARMLESS_TAG, token.content, re.I):
                    return False
    return True


@cache
def _dialects() -> tuple["MarkdownIt", ...]:
    """With and without tables, whose cells can cut a code span in two."""
    from markdown_it import MarkdownIt

    dialects = tuple(MarkdownIt(preset, {"html": True, "maxNesting": 100}) for preset in ("commonmark", "js-default"))
    for dialect in dialects:
        dialect.validateLink = lambda url: True  # type: ignore[method-assign]
    return dialects
