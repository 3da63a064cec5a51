"""Markdown for the reader: numbered citations, legible notations, and source text that stays text."""

import html
import re
from collections.abc import Callable, Iterator

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, parse
from flowrun.evidence.audit.statement import CITATION

_STARTS_A_BLOCK = re.compile(r"#{1,6}(?= |$)|>|[-+*](?= |$)|\d{1,9}(?=[.)](?: |$))|```|~~~|[-=_*:| ]+$|\[[^\]]*\]:")
_MARKUP = re.compile(r"[\\`\[\]|]|\*+|_+|~+|<(?=[A-Za-z/!?])|<(?=[^\s<>]{1,64}@)|&(?=#?\w+;)|\$|(?<= )#+$")


def present(markdown: str, number: Callable[[str], int]) -> str:
    """Audited Markdown as the reader sees it. `number` gives the reference number of a passage's source."""
    parts, position = list[str](), 0
    for block in parse(markdown).walk():
        if block.kind in ("code", "diagram"):
            splices = _cited_below(block, markdown, number)
        else:
            splices = _shown(markdown, block.start, block.end, number)
        for start, end, text in splices:
            parts += (markdown[position:start], text)
            position = end
    return "".join([*parts, markdown[position:]])


def _shown(markdown: str, start: int, end: int, number: Callable[[str], int]) -> Iterator[tuple[int, int, str]]:
    text, run, last = markdown[start:end], set[int](), -1
    for piece in inline.pieces(text):
        at, after = piece.start(), text[piece.end() : piece.end() + 1]
        if piece.lastgroup == "citation":
            if last >= 0 and not text[last:at].strip(" "):
                at = last
            else:
                run.clear()
            reference, last = number(piece[0][1:-1]), piece.end()
            shown = "" if reference in run else f"[{reference}]"
            # Before "(" a citation would become a link, and before ":" at the start of a line a link's definition.
            defines = after == ":" and not CITATION.sub("", text[text.rfind("\n", 0, at) + 1 : at]).strip(" >")
            yield start + at, start + last, shown + (" " if after == "(" else "\\" if defines else "")
            run.add(reference)
        elif piece.lastgroup == "formula":
            formula = " ".join(piece[0][2:-1].replace("\\", "").replace("**", "^").replace("*", "×").split())
            yield start + at, start + piece.end(), _bracketed(f"= {escape(formula).lstrip(chr(92))}", text, at)
        elif piece.lastgroup == "original":
            words = piece[0][len("[original:") : -1].strip()
            words = words[1:-1] if len(words) > 1 and words[0] in "\"“'‘«「„" and words[-1] in "\"”'’»」“" else words
            yield start + at, start + piece.end(), _bracketed(f'"{words}"', text, at)


def _bracketed(words: str, text: str, at: int) -> str:
    return f"{' ' * text.endswith(']', 0, at)}({words})"


def _cited_below(block: Block, markdown: str, number: Callable[[str], int]) -> Iterator[tuple[int, int, str]]:
    """Brackets would break a diagram or a program, so its citations go under it."""
    found = list(re.compile(f" ?{CITATION.pattern}").finditer(markdown, block.start, block.end))
    references = "".join(f"[{reference}]" for reference in dict.fromkeys([number(match[1]) for match in found]))
    yield from ((*match.span(), "") for match in found)
    fence = re.compile(r"([ \t>]*)(?:```+|~~~+)[ \t]*").match(markdown, block.end) if block.info is not None else None
    if found and fence:
        yield fence.end(), fence.end(), f"\n{fence[1]}{references}\n{fence[1].rstrip()}"
    elif found:
        end = max(block.start + len(markdown[block.start : block.end].rstrip()), found[-1].end())
        yield end, end, f" {references}"


def escape(text: str) -> str:
    """Source text as literal Markdown on one line, for a paragraph, a list item or a table cell."""
    text = " ".join(text.replace("\0", "\ufffd").split())
    return within_line(_MARKUP.sub(_escaped, text))


def _escaped(mark: re.Match[str]) -> str:
    """Marks that can mean nothing where they stand are left as they are."""
    text, (start, end), char = mark.string, mark.span(), mark[0][0]
    before, after = text[max(start - 1, 0) : start], text[end : end + 1]
    if char in "*_~" and before == after == " ":
        return mark[0]
    if char == "_" and before.isalnum() and after.isalnum() and not text[:start].lower().endswith("src"):
        return mark[0]
    if char == "\\" and after.isalnum():
        return mark[0]
    if char == "&" and html.unescape(entity := text[start : text.index(";", start) + 1]) == entity and after != "#":
        return mark[0]
    if char == "$" and after.isdigit() and not before.strip():
        return mark[0]  # a price; it could only open a formula, and every dollar that could close one is escaped
    return "".join(f"\\{each}" for each in mark[0])


def within_line(text: str) -> str:
    """Inline Markdown that starts no heading, list, quote or fence if it comes first on a line."""
    start = _STARTS_A_BLOCK.match(text)
    if not start:
        return text
    at = start.end() - 1 if text[0] == "[" else start.end() if text[0].isdigit() else 0
    return f"{text[:at]}\\{text[at:]}"
