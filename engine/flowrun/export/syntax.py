"""The Markdown of reports: CommonMark with tables, strikethrough, formulas, and emphasis that suits CJK text."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, reference, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline, emphasis

from flowrun.export.languages import CJK

_MAX_NESTING = 20
"""A quote takes one level and a list two."""

_DISPLAY = r"\$\$((?:[^$\\]|\\.)+)\$\$"
# Models also write `\[ … \]` and `\( … \)`. To differ from escaped brackets, they must hold a command or one letter.
_BRACKETED = r"\\\[((?:[^\\]|\\[^\[\]])+)\\\]|\\\(((?:[^\\]|\\[^()])+)\\\)"
_PLAINLY_LATEX = re.compile(r"(?<!\\)\\[A-Za-z]{2}|^ [A-Za-z](?:[_^]\S+)? $")
# No space inside either dollar and no letter or digit outside, so that "$5 and $10" is not a formula.
_DOLLARS = r"(?<![A-Za-z0-9])\$(?!\s)((?:[^$\\`\n]|\\.)+)(?<!\s)\$(?![A-Za-z0-9])"
# What can stand between two prices all the same: "$5美元到$", "$5–$", "5$/月，10$", "5$[1], or 10$".
_BETWEEN_PRICES = re.compile(r"[\d/,.;)][^\\^_=]*(?:[A-Za-z]{2}|[^\x00-\x7f])[^\\^_=]*|[^\\]*[-/(,;\[]|\[\d+\].+")
_FORMULA = re.compile(f"{_DISPLAY}|{_BRACKETED}|{_DOLLARS}", re.S)
MAX_FORMULA = 2000
_TAG = re.compile(r"<br ?/?>|<(/?)(su[bp])>", re.I)


@cache
def parser() -> MarkdownIt:
    # Raw HTML stays text. Escapes stay tokens of their own, so that a quoted `\[1\]` is not taken for a citation.
    markdown = MarkdownIt("js-default").disable("text_join")
    # Every link is parsed, to keep its text; which of them lead anywhere is decided later.
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    markdown.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    markdown.block.ruler.at("reference", _link_definition)
    markdown.block.ruler.before("table", "too_deep", _too_deep)
    markdown.block.ruler.after("fence", "formula", _display_formula, {"alt": ["paragraph"]})
    markdown.inline.ruler.at("emphasis", _emphasis)
    markdown.inline.ruler.before("escape", "formula", _inline_formula)
    markdown.inline.ruler.after("autolink", "tag", _tag)
    return markdown


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Past the limit, markers stay text. The parser's own limit would drop the text."""
    return state.level >= _MAX_NESTING and paragraph(state, start, end, silent)


def _link_definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A footnote with no space in it, as in Chinese, would pass for a link's address and not be shown."""
    return not getLine(state, start).startswith("[^") and reference(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A row with too many cells keeps them in its last one, where GitHub would drop them."""
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    line, count = start, 0
    for index, token in enumerate(state.tokens[first:], first):
        if token.type == "tr_open" and token.map:
            line, count = token.map[0], 0
        elif token.type == "inline":
            count += 1
        elif token.type == "tr_close":
            cells = escapedSplit(getLine(state, line).strip().removeprefix("|"))
            if any(cell.strip() for cell in cells[count:]):
                state.tokens[index - 2].content = "|".join(cells[count - 1 :]).strip(" |")
    return True


def _formula(text: str, start: int, end: int) -> tuple[str, int] | None:
    """The LaTeX of a formula that begins at `start`, and where the formula ends."""
    if not (match := _FORMULA.match(text, start, end)):
        return None
    display, square, round_, dollars = match.groups()
    if (square or round_) and not _PLAINLY_LATEX.search(square or round_):
        return None
    if dollars and _BETWEEN_PRICES.fullmatch(dollars[:200]):
        return None
    latex = (display or square or round_ or dollars).strip()
    return (latex, match.end()) if latex else None


def _display_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if state.is_code_block(start) or not state.src.startswith(("$$", "\\["), state.bMarks[start] + state.tShift[start]):
        return False
    text = ""
    for line in range(start, min(end, start + 50)):
        if state.isEmpty(line):
            return False
        text = f"{text}\n{getLine(state, line)}".strip()
        if text[2:].endswith(("$$", "\\]")):
            break
    latex, stop = _formula(text, 0, len(text)) or ("", 0)
    if stop < len(text):
        return False
    if not silent:
        state.push("formula", "", 0).content = latex
        state.line = line + 1
    return True


def _inline_formula(state: StateInline, silent: bool) -> bool:
    if not (found := _formula(state.src, state.pos, min(state.posMax, state.pos + MAX_FORMULA))):
        return False
    latex, state.pos = found
    if not silent:
        state.push("formula", "", 0).content = latex
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space outside `**“…”**`, and Chinese and Japanese are written without spaces."""
    start = state.pos
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    if state.src[start] == "*" and CJK.search(before + after):
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True


def _tag(state: StateInline, silent: bool) -> bool:
    """`<br>`, `<sub>` and `<sup>`, for which Markdown has no spelling, least of all in a table's cell."""
    if not (match := _TAG.match(state.src, state.pos, state.posMax)):
        return False
    slash, name = match.groups()
    if not silent:
        side = "close" if slash else "open"
        state.push(f"{name.lower()}_{side}" if name else "hardbreak", "", 0)
    state.pos = match.end()
    return True
