"""What a stretch of inline Markdown shows, cites and links to.

markdown-it keeps no offsets for inline markup and does not know our notations, so one scanner finds both.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from flowrun.evidence.audit.splicing import spliced
from flowrun.evidence.source import PASSAGE_ID

# In `Inline.prose`, these private-use characters stand for what is not prose.
OPAQUE, FORMULA, ORIGINAL = "\ue000", "\ue001", "\ue002"

_TAGS = (
    "a|abbr|b|big|blockquote|br|caption|center|cite|code|dd|del|details|div|dl|dt|em|figcaption|figure|font|h[1-6]|hr"
    "|i|img|ins|kbd|li|mark|ol|p|pre|q|s|small|span|strike|strong|sub|summary|sup|table|tbody|td|th|thead|tr|u|ul|wbr"
)
_URL_END = r"""[^\s<>\[\]"`|\u2018-\u201f\u3000-\u303f\uff00-\uffef]"""
URL = re.compile(
    rf"(?:(?<![a-z])[a-z]{{2,12}}://|(?<![a-z0-9.])www\."
    rf"|(?<![a-z0-9.@/-])(?:[a-z0-9-]{{1,63}}\.){{1,5}}(?:com|org|net|edu|gov|io|ai|dev|info|co|cn|uk|de|jp|example)/)"
    rf"{_URL_END}+(?<![.,;:!?*_~'])",
    re.I,
)
_PIECE = re.compile(
    rf"""(?=[\\`$\[\]<!&*_~【［\r\n])(?:
      (?P<escape>\\[!-/:-@\[-`{{-~])
    | (?P<code>(?<!(?<!\\)`)(?P<ticks>`++)(?s:.{{1,2000}}?)(?<!`)(?P=ticks)(?!`))
    | (?P<math>\$\$[^$`]{{1,2000}}\$\$|\$(?![\s$])(?:(?!\[src_|\]\()(?:\\.|[^$\\\n`])){{1,300}}+(?<!\s)\$(?!\d))
    | (?P<citation>\[{PASSAGE_ID}\])
    | (?P<formula>\[=[^\[\]]{{0,400}}\])
    | (?P<original>\[original:(?:[^\[\]]|\[[^\[\]]{{0,80}}\]){{1,2000}}+\])
    # What looks like a citation and is not one: [^note], [3, 7], 【4†source】, [Source 2]
    | (?P<stray>[\[【［](?:\^[\w-]{{1,30}}
        |[1-9]\d{{0,2}}(?:\ ?[-–,;，、]\ ?\d{{1,3}}){{0,20}}(?:[:†][^\[\]【】]{{1,30}})?
        |(?i:src_|(?:source|ref|cite|citation|doc|passage)[ :_]{{0,2}}\d)[^\[\]【】]{{0,80}})[\]】］](?!\())
    # The two halves of a link or an image: its opening bracket, and `](address "title")`
    | (?P<label>!?\[(?=(?:[^\[\]]|\[[^\[\]]{{0,200}}\]){{0,500}}+\]\())
    | (?P<target>\]\(\s*(?P<href><[^<>\n]{{0,2000}}>|(?:[^\s()]|\([^\s()]{{0,200}}\)){{0,2000}}+)
        (?:\s+(?P<title>"[^"]{{0,500}}"|'[^']{{0,500}}'|\([^()]{{0,500}}\)))?\s*\)?)
    | (?P<autolink><[A-Za-z][A-Za-z0-9+.-]{{1,31}}:[^\s<>]{{0,2000}}>)
    | (?P<tag></?(?P<name>(?i:{_TAGS}))(?:\s[^<>]{{0,2000}})?/?>|<!--\s*-->)
    | (?P<entity>&\#?\w{{1,32}};)
    | (?P<emphasis>\*+|_+|~~)
    | (?P<newline>\\?(?:\r\n?|\n)[ \t>]*)
    )""",
    re.X,
)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_LAYOUT = {"style", "class", "id", "width", "height", "align", "colspan", "rowspan", "target", "rel"}
_ACTIVE_HTML = re.compile(
    r"<(?:script|iframe|object|embed|style|link|meta|base|form|svg|video|audio)\b[^<>]*=|<script", re.I
)
_WITHIN_A_WORD = {"a", "abbr", "b", "big", "code", "del", "em", "font", "i", "ins", "kbd", "mark", "s", "small"}
_WITHIN_A_WORD |= {"span", "strike", "strong", "sub", "u", "wbr", ""}
_UNSEEN = re.compile(
    "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\ue000-\ue002]"
)
# Backticks around `73%`, around `sales rose 73%`, or around `Revenue reached 4500 last year`.
_FIGURE_AS_CODE = re.compile(r"[~≈<>+-]?[$€£¥]?\d[\d.,]*(?:[-–/: ]\d[\d.,]*)*(?:[ %]+[^\W\d_]*|[^\W\d_]{1,3})*")
_PROSE_AS_CODE = re.compile(r"\d ?(?:%(?! ?\w+$)|percent|[mb]illion|[万亿])|[$€£¥]\d\d|\d,\d{3}\b|\d% \w+$")
_WORDS_AS_CODE = re.compile(r"(?=.*\d\d)(?=\d|[A-Z][a-z]|.* (?:the|of|by|to) )(?:\w[\w.,]*+ ?)++(?<!\D\d)")
_CODE_MARKS = re.compile(r"[_=(){}\[\];\\]|--|: ?\d+%$")
_LATEX = {r"\%": "%", r"\$": "$", "{,}": ",", r"\,": "", r"\!": "", r"\approx": "≈", r"\sim": "~", r"\times": "×"}
_LATEX_TEXT = re.compile(r"\\(?:text\w*|mathrm|mathbf|mbox)\s*\{([^{}]*)\}")
_MEASURED = re.compile(r"[^=<>≈]{1,20}[=<>≈]\s*-?(?P<value>\d[\d.,]*\d)\s*")  # n = 4500


@dataclass(frozen=True)
class Inline:
    plain: str  # what a reader sees, without citations
    prose: str  # the same for the checks: code, mathematics, addresses and notations are one character each
    citations: tuple[str, ...] = ()
    strays: tuple[str, ...] = ()  # what looks like a citation and is not one: [99], [^1]
    links: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    formulas: tuple[str, ...] = ()
    originals: tuple[str, ...] = ()


def pieces(text: str) -> Iterator[re.Match[str]]:
    """The markup in a text. Each match's `lastgroup` is its kind."""
    return _PIECE.finditer(text)


def space_before(piece: re.Match[str]) -> int:
    """Where the spaces before a piece start."""
    start = piece.start()
    while piece.string.endswith(" ", 0, start):
        start -= 1
    return start


def change_between(text: str, kept: Iterable[re.Match[str]], change: Callable[[str], str]) -> str:
    """The text with `change` applied to each stretch outside the pieces that are kept."""
    bounds = [0, *(bound for piece in kept for bound in piece.span()), len(text)]
    stretches = zip(bounds[::2], bounds[1::2], strict=True)
    return spliced(text, ((start, end, change(text[start:end])) for start, end in stretches))


@lru_cache(maxsize=4096)
def read(text: str) -> Inline:
    plain: list[str] = []
    prose: list[str] = []
    found = defaultdict[str, list[str]](list)
    position = 0
    for piece in pieces(text):
        before = _UNSEEN.sub("", text[position : piece.start()])
        if piece.lastgroup in ("citation", "stray"):
            before = before.rstrip(" ")
        shown, checked = _read_piece(piece, found)
        plain += (before, shown)
        prose += (before, shown if checked is None else checked)
        position = piece.end()
    rest = _UNSEEN.sub("", text[position:])
    words = "".join([*prose, rest])
    if "/" in words or "www." in words.lower():
        found["link"] += map(_without_closer, URL.findall(words))
        words = URL.sub(OPAQUE, words)
    found["link"] += _ACTIVE_HTML.findall(words)
    return Inline(
        plain=" ".join("".join([*plain, rest]).split()),
        prose=" ".join(words.split()),
        citations=tuple(dict.fromkeys(found["citation"])),
        strays=tuple(found["stray"]),
        links=tuple(found["link"]),
        code=tuple(found["code"]),
        formulas=tuple(found["formula"]),
        originals=tuple(found["original"]),
    )


def _read_piece(piece: re.Match[str], found: dict[str, list[str]]) -> tuple[str, str | None]:
    """What the piece shows, and what the checks see if that is something else."""
    source = piece[0]
    match piece.lastgroup:
        case "escape":
            return source[1], None
        case "entity":
            return _UNSEEN.sub("", html.unescape(source)), None
        case "newline":
            return " ", None
        case "emphasis":
            return ("" if any(flanks(piece)) and not _multiplies(piece) else source), None
        case "code":
            code = _UNSEEN.sub("", source.strip("`").strip())
            found["code"].append(code)
            return code, code if is_prose(code) else OPAQUE
        case "math":
            found["code"].append(source)
            return source, _figures_in_math(_UNSEEN.sub("", source.strip("$")))
        case "citation":
            found["citation"].append(source[1:-1])
            return "", " "
        case "stray":
            found["stray"].append(source)
            return "", " "
        case "formula":
            found["formula"].append(" ".join(source[2:-1].split()))
            return source, FORMULA
        case "original":
            original = read(source[len("[original:") : -1])
            found["original"].append(original.plain)
            found["link"] += original.links
            found["stray"] += (*original.strays, *original.citations)
            return f"[original: {original.plain}]", ORIGINAL
        case "target":
            found["link"].append(html.unescape(re.sub(r"\\(?=\W|_)", "", piece["href"].strip("<>"))))
            return (f" ({html.unescape(piece['title'][1:-1])})" if piece["title"] else ""), None
        case "autolink":
            found["link"].append(source[1:-1])
            return source[1:-1], OPAQUE
        case "tag":
            return _read_tag(piece, found["link"]), None
    return "", None


def _read_tag(tag: re.Match[str], links: list[str]) -> str:
    name, words = (tag["name"] or "").lower(), []
    attributes = tag[0].strip("</>")[len(name) :] if name else ""
    for key, quoted in _ATTRIBUTE.findall(attributes):
        value = html.unescape(quoted.strip("\"'"))
        if key.lower() in ("href", "src", "srcset") or key.lower().startswith("on") or "url(" in value:
            links.append(value)
        elif key.lower() not in _LAYOUT:
            words.append(value)
    if words := [*words, *_ATTRIBUTE.sub("", attributes).split()]:
        return f" {' '.join(words)} "
    if name == "q":
        return '"'
    if name == "sup":
        return "" if tag[0].startswith("</") else "^"
    return "" if name in _WITHIN_A_WORD else " "


def _without_closer(url: str) -> str:
    while url.endswith(")") and url.count(")") > url.count("("):
        url = url[:-1].rstrip(".,;:!?")
    return url


def is_prose(code: str) -> bool:
    """Whether this is a figure or a sentence that is only dressed as code."""
    if len(code) < 40 and _FIGURE_AS_CODE.fullmatch(code):
        return not code.startswith("0x")
    return bool(_PROSE_AS_CODE.search(code) or _WORDS_AS_CODE.fullmatch(code)) and not _CODE_MARKS.search(code)


def _figures_in_math(latex: str) -> str:
    """A formula with variables asserts nothing. A bare quantity, `n = 4500` or words set as mathematics do."""
    if latex[:1].isdigit() and not re.search(r"[\\^_=+]", latex):
        return f"${latex}$" if " " in latex else latex  # what stands between two prices
    for command, meaning in _LATEX.items():
        latex = latex.replace(command, meaning)
    symbols = re.sub(r"\\(?:d?frac|cdot|pm|left|right|quad)", "", _LATEX_TEXT.sub("", latex))
    text = re.sub(r"\\[a-zA-Z]*|[{}]", " ", _LATEX_TEXT.sub(r"\1", latex)).replace("^ ", "^")
    if not re.search(r"[a-zA-Z]", symbols):
        return text if re.search(r"\d[\d.,]*\d|%", text) or text.strip().isdigit() else OPAQUE
    if measured := _MEASURED.fullmatch(text):
        return f"{OPAQUE} {measured['value']}"
    if re.search(r"(?<![\d.])(?!100 ?%)\d[\d.]* ?%|\d[ ,]+[a-z]{4}|\d,\d{3}|\d[一-鿿]", text):
        return text
    return OPAQUE


def flanks(run: re.Match[str]) -> tuple[bool, bool]:
    """Whether a run of `*`, `_` or `~` can open emphasis, and whether it can close it."""
    before, after = run.string[max(run.start() - 1, 0) : run.start()], run.string[run.end() : run.end() + 1]
    opens, closes = bool(after.strip()), bool(before.strip())
    if run[0][0] == "_":
        return opens and not before.isalnum(), closes and not after.isalnum()
    return opens, closes


def _multiplies(run: re.Match[str]) -> bool:
    """The only star of a text, as in 3*4."""
    return run[0] == "*" and all(flanks(run)) and run.string.count("*") == 1 and run.string[run.end()].isalnum()


def emphasis(text: str) -> tuple[list[tuple[int, int, str]], list[tuple[int, int]]]:
    """Each emphasis as (where it opens, where it closes, its mark), and the spans of the marks left without a mate."""
    pairs, unpaired = [], list[tuple[int, int]]()
    opened: dict[str, list[tuple[int, int]]] = {"*": [], "_": [], "~": []}
    for run in pieces(text):
        if run.lastgroup != "emphasis" or _multiplies(run):
            continue
        (start, end), (opens, closes), stack = run.span(), flanks(run), opened[run[0][0]]
        if opens and closes and stack and (stack[-1][1] - stack[-1][0]) + (end - start) == 3:
            # CommonMark's rule of three: in **a*b*c**, the first inner star opens.
            closes = unicodedata.category(text[end])[0] == "P"
        while closes and stack and start < end:
            first, last = stack.pop()
            size = min(last - first, end - start)
            pairs.append((last - size, start, run[0][:size]))
            start += size
            if last - size > first:
                stack.append((first, last - size))
        if start < end and (opens or closes):
            (stack if opens else unpaired).append((start, end))
    return sorted(pairs), sorted(unpaired + [span for stack in opened.values() for span in stack])


def cite(text: str, ids: tuple[str, ...]) -> str:
    """The text with these citations in place of its own, before its closing punctuation."""
    old = (piece for piece in pieces(text) if piece.lastgroup in ("citation", "stray"))
    text = spliced(text, ((space_before(piece), piece.end(), "") for piece in old)).strip()
    if not ids:
        return text
    ending = re.search(r"[.!?。！？:：;；,，]{1,3}[*_~]{0,6}$", text)
    at = ending.start() if ending and not text[: ending.start()].endswith("\\") else len(text)
    if re.search(r"&#?\w+$", text[max(at - 34, 0) : at]):  # that semicolon closes an entity
        at = len(text)
    space = "" if is_unspaced(text[at - 1 : at]) else " "
    return text[:at] + space + bracketed(ids) + text[at:]


def bracketed(ids: Iterable[object]) -> str:
    return "".join(f"[{each}]" for each in ids)


def is_unspaced(character: str) -> bool:
    """Whether it comes at or after the Chinese, Japanese and Korean blocks, where no space goes before a citation."""
    return character >= "\u2e80"
