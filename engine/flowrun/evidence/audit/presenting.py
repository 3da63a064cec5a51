"""Markdown for the reader: numbered citations, legible notations, and source text that stays text."""

import html
import re
from collections.abc import Callable, Iterator

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, lines_of, parse
from flowrun.evidence.audit.splicing import Splice, spliced
from flowrun.evidence.audit.statement import CITATION

_SPACED_CITATION = re.compile(f" ?{CITATION.pattern}")
_CLOSING_FENCE = re.compile(r"(?P<margin>[ \t>]*)(?:```+|~~~+)[ \t]*")
_STARTS_A_BLOCK = re.compile(r"#{1,6}(?= |$)|>|[-+*](?= |$)|\d{1,9}(?=[.)](?: |$))|```|~~~|[-=_*:| ]+$|\[[^\]]*\]:")
_MARKUP = re.compile(r"[\\`\[\]|]|\*+|_+|~+|<(?=[A-Za-z/!?])|<(?=[^\s<>]{1,64}@)|&(?=#?\w+;)|\$|(?<= )#+$")


def present(markdown: str, number: Callable[[str], int]) -> str:
    """Audited Markdown as the reader sees it. `number` gives the reference number of a passage's source."""
    splices: list[Splice] = []
    for block in parse(markdown).walk():
        if block.kind in ("code", "diagram"):
            splices += _cited_below(block, markdown, number)
        else:
            text = markdown[block.start : block.end]
            splices.append((block.start, block.end, spliced(text, _notations(text, number))))
    return spliced(markdown, splices)


def _notations(text: str, number: Callable[[str], int]) -> Iterator[Splice]:
    run, run_end = set[int](), None  # the references in a run of adjacent citations, each of which is shown once
    for piece in inline.pieces(text):
        start, end = piece.span()
        if piece.lastgroup == "citation":
            if run_end is not None and not text[run_end:start].strip(" "):
                start = run_end
            else:
                run.clear()
            reference = number(piece[0][1:-1])
            yield start, end, ("" if reference in run else f"[{reference}]") + _separator(text, start, end)
            run.add(reference)
            run_end = end
        elif piece.lastgroup in ("formula", "original"):
            words = _formula(piece[0]) if piece.lastgroup == "formula" else _original(piece[0])
            yield start, end, f" ({words})" if text.endswith("]", 0, start) else f"({words})"  # or it would be a link


def _separator(text: str, start: int, end: int) -> str:
    """Before "(" a citation would become a link, and before ":" at the start of a line a link's definition."""
    if text.startswith(":", end):
        line_so_far = text[text.rfind("\n", 0, start) + 1 : start]
        return "" if CITATION.sub("", line_so_far).strip(" >") else "\\"
    return " " if text.startswith("(", end) else ""


def _formula(notation: str) -> str:
    arithmetic = notation[len("[=") : -1].replace("\\", "").replace("**", "^").replace("*", "×")
    return "= " + escape(arithmetic).lstrip("\\")


def _original(notation: str) -> str:
    words = notation[len("[original:") : -1].strip()
    is_quoted = len(words) > 1 and words[0] in "\"“'‘«「„" and words[-1] in "\"”'’»」“"
    return f'"{words[1:-1] if is_quoted else words}"'


def _cited_below(block: Block, markdown: str, number: Callable[[str], int]) -> Iterator[Splice]:
    """Brackets would break a diagram or a program, so its citations go under it."""
    found = list(_SPACED_CITATION.finditer(markdown, block.start, block.end))
    if not found:
        return
    references = inline.bracketed(dict.fromkeys(number(citation[1]) for citation in found))
    yield from ((*citation.span(), "") for citation in found)
    if block.info is not None and (fence := _CLOSING_FENCE.match(markdown, block.end)):
        yield fence.end(), fence.end(), f"\n{fence['margin']}{references}\n{fence['margin'].rstrip()}"
    else:
        end = max(block.start + len(markdown[block.start : block.end].rstrip()), found[-1].end())
        yield end, end, f" {references}"


def close_fence(markdown: str) -> str:
    """A code block that is left open would swallow all that is put after it."""
    last = next(reversed(parse(markdown).children), None)
    if not last or last.info is None or markdown[last.end :].strip():
        return markdown
    marks = re.findall("`+|~+", lines_of(markdown)[last.lines.start])
    return f"{markdown}\n{marks[0]}"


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
    at = 0
    if text[0] == "[":
        at = start.end() - 1  # the colon of a link's definition
    elif text[0].isdigit():
        at = start.end()  # the stop after an item's number
    return f"{text[:at]}\\{text[at:]}"
