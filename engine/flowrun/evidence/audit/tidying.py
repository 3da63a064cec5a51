"""Bring what models write into the one spelling that the audit reads."""

import re
from collections.abc import Iterator

from flowrun.evidence.audit import inline
from flowrun.evidence.audit.blocks import Block, lines_of, parse
from flowrun.evidence.audit.splicing import Splice, spliced
from flowrun.evidence.audit.statement import CITATION

_MAX_RANGE = 12
# One source with its passages, such as src_3fa9c1d2.4-6, and then a list of those.
_ID = (
    r"(?<![A-Za-z0-9/=_])(?i:src)\\?_[0-9a-fA-F]{8,64}(?![0-9A-Za-z_])"
    r"(?:[.:#]\d{1,6}(?:[-–]\.?\d{1,6})?(?:, ?\.\d{1,6})*)?"
)
_IDS = rf"{_ID}(?:(?:[ ,;，；、&]|and ){{0,6}}(?:{_ID}|(?<=[,，])\d{{1,3}}(?=[,\]])|(?<=, )\d{{1,3}}(?=[,\]])))*+"
_ID_PART = re.compile(
    r"src\\?_(?P<hash>[0-9a-f]{8,64})(?![0-9a-z])(?=(?P<has_passage>[.:#]\d)?)"
    r"|(?P<first>\d+)(?:[-–]\.?(?P<last>\d+))?"
)
_PREFIX = r"(?:(?i:sources?|see|cf\.|refs?|cite|passages?|来源|参见)[:： ]{1,2})?"
# Ids in any kind of bracket, or one in none.
_GROUP = re.compile(
    rf"(?:(?<!\\)\[\[?\^?|(?:\\\[|[(（【［〔<{{]"
    rf"|`\[?)(?![^_]{{0,16}}\\_)) ?{_PREFIX}(?P<bracketed>{_IDS})(?:†[^】]{{0,30}})? ?"
    rf"(?:\]?`|\\?\](?:\](?=\W|$))?(?:\((?:#[\w.-]*|src_[\w.]*)?\))?|[)）】］〕>}}])|(?P<bare>(?!src\\){_ID})"
)
# Adjacent citations; the same inside a second pair of brackets; and the same with the punctuation around them.
_RUN = rf"(?:{CITATION.pattern})(?:[ ,;，、]{{0,3}}(?:{CITATION.pattern}))*+"
_WRAPPED_RUN = re.compile(rf"[(（] ?{_PREFIX}(?P<a>{_RUN}) ?[)）]|<sup>(?P<b>{_RUN})</sup>|\[(?P<c>{_RUN})\](?!\()")
_PLACED_RUN = re.compile(
    rf"(?P<stop>(?<![.!?。！？\\])[.!?。！？]{{1,3}})?(?P<marks>[*_]{{0,3}})"
    rf" {{0,3}}(?P<run>{_RUN})(?P<again>[.。](?!\w))?"
)
_NOTATION = re.compile(r"(?i:src)\\?_|[【［(（] ?(?:=|original)|\[ ?(?i:original|原文)")
_ABBREVIATED = re.compile(r"(?:\b(?:al|etc|Inc|Ltd|Co|vs)|\.[A-Za-z]|\.)$")

_WRAPPER = re.compile(r"\s*(`{3,}|~{3,})(?:markdown|md)?[ \t]*\n(.*)\n[ \t]*\1\s*", re.S | re.I)
# The title of a reference list, a line that looks like one of its entries, and `[name]: address`.
_REFERENCES = re.compile(
    r"[\W\d]*(?:(?:references?|sources?|bibliography|citations|works cited|footnotes|quellen|références|referencias"
    r"|fuentes)(?: (?:list|cited|used|consulted))?|[一二三四五六七八九十、]*(?:主要)?(?:参考(?:文献|资料|来源"
    r"|链接)|资料来源|引用来源|来源|引用|出典))\W*",
    re.I,
)
_ENTRY = re.compile(rf"[\s>*-]*(?:\[\^?\w{{1,30}}\]|\[?{_ID})|.*(?:https?://|\(\d{{4}}\))")
_DEFINITION = re.compile(
    r" {0,3}\[(?P<name>[^\[\]]{1,100})\]: *(?:<?(?P<address>\S*[/:.#]\S*?)>?(?: +[\"'(].*[\"')])?\s*$|(?<=\]: )(?=\S))"
)
_NUMBERED = re.compile(r"[\s*-]*(?:\[(?P<name>\^?[\w-]{1,30})\]:?|(?P<number>\d{1,3})[.)]) ")


def tidy(markdown: str) -> str:
    """Citations as `[id][id]` before the closing punctuation; no reference list, link definitions or outer fence."""
    markdown = re.sub(r"\r\n?", "\n", markdown.removeprefix("\ufeff"))
    for _ in range(8):  # one step can uncover work for another, as when a fence hides a reference list
        before, markdown = markdown, _without_references(_unwrapped(markdown))
        markdown = spliced(markdown, _respellings(markdown))
        if markdown == before:
            break
    return markdown


def _unwrapped(markdown: str) -> str:
    wrapper = _WRAPPER.fullmatch(markdown)
    if not wrapper:
        return markdown
    first_inner = re.search(rf"^{wrapper[1]}(.*)", wrapper[2], re.M)
    two_blocks = first_inner and not first_inner[1].strip() and not markdown.lstrip().lstrip("`~")[:1].isalpha()
    return markdown if two_blocks else wrapper[2]


def _without_references(markdown: str) -> str:
    """What the writer's own list says of `[1]` or `[text][name]` is kept, in the place that uses it."""
    lines, document = lines_of(markdown), parse(markdown)
    dropped = {number for block in document.children for number in _reference_lines(block, markdown, lines)}
    if not dropped:
        return markdown
    meanings = {}
    for line in (lines[number] for number in sorted(dropped)):
        definition, numbered = _DEFINITION.match(line), _NUMBERED.match(line)
        if numbered and (ids := re.findall(_ID, line)):
            meanings[(numbered["name"] or numbered["number"]).lower()] = inline.bracketed(ids)
        elif definition and definition["address"] and not CITATION.match(line.strip()):
            meanings[definition["name"].lower()] = f"({definition['address']})"

    def resolved(use: re.Match[str]) -> str:
        meaning = meanings.get(use[1].lower(), "")
        follows_label = re.search(r"\[(?![\d^]|src_)[^\[\]]+\]$", use.string[max(use.start() - 200, 0) : use.start()])
        return meaning if meaning.startswith("[") or (meaning and follows_label) else use[0]

    code = {n for block in document.walk() if block.kind in ("code", "diagram") for n in block.lines}
    kept = [
        line if number in code else re.sub(r"\[([^\[\]]{1,100})\](?!\()", resolved, line)
        for number, line in enumerate(lines)
        if number not in dropped
    ]
    return "".join(kept).rstrip() + ("\n" if markdown.endswith("\n") else "")


def _reference_lines(block: Block, markdown: str, lines: list[str]) -> Iterator[int]:
    if block.kind not in ("heading", "paragraph"):
        return
    title = markdown[block.start : block.end].partition("\n")[0]
    if len(title) < 40 and _REFERENCES.fullmatch(title):
        span = range(block.lines.start, _last_under(block).lines.stop)
        entries = [line for line in lines[span.start + 1 : span.stop] if re.search(r"\w", line)]
        # "Sources" may also head a section of findings about sources.
        is_certain = block.level and not re.search("(?i)source|来源|引用|fuentes|quellen", title)
        if is_certain or 2 * sum(bool(_ENTRY.match(line)) for line in entries) > len(entries):
            yield from span
            if block.previous and block.previous.kind == "rule":
                yield from block.previous.lines
    if block.kind == "paragraph":
        for number in block.lines:
            definition = _DEFINITION.match(lines[number])
            if definition and (definition["address"] or definition["name"].startswith("^")):
                yield number


def _last_under(title: Block) -> Block:
    """A heading has its section. A paragraph of one line, such as **Sources:**, has the block after it."""
    if title.kind == "heading":
        return [title, *title.section()][-1]
    return title.next if title.next and len(title.lines) == 1 else title


def _respellings(markdown: str) -> Iterator[Splice]:
    for block in parse(markdown).walk():
        text = markdown[block.start : block.end]
        if block.kind in ("paragraph", "heading", "cell") and _NOTATION.search(text):
            kept = filter(_is_literal, inline.pieces(text))
            yield block.start, block.end, inline.change_between(text, kept, _respell_prose)


def _is_literal(piece: re.Match[str]) -> bool:
    """Code or a link's address, unless that is only how a citation is dressed: `[id]`, [id](#), [id](id)."""
    is_citation = _GROUP.fullmatch(piece[0]) or piece[0].startswith(("](src_", "](#"))
    return piece.lastgroup in ("code", "autolink", "target") and not is_citation


def _respell_prose(text: str) -> str:
    text = re.sub(r"[【［] ?(=[^【】［］\[\]]{1,200})[】］]", r"[\1]", text)
    text = re.sub(r"[\[【［] ?(?i:original|原文) ?[:：] ?([^【】［］\[\]]{1,2000})[\]】］]", r"[original: \1]", text)
    text = _GROUP.sub(lambda group: inline.bracketed(_expanded(group["bracketed"] or group["bare"])), text)
    text = _WRAPPED_RUN.sub(lambda wrapped: wrapped["a"] or wrapped["b"] or wrapped["c"], text)
    return _PLACED_RUN.sub(_placed, text)


def _expanded(ids: str) -> Iterator[str]:
    """A source's id with no passage stays as it is: the audit will look for the passage."""
    source = ""
    for found in _ID_PART.finditer(ids.lower()):
        if found["hash"]:
            source = f"src_{found['hash']}"
            if not found["has_passage"]:
                yield source
        else:
            first, last = int(found["first"]), int(found["last"] or found["first"])
            numbers = range(first, last + 1) if 0 <= last - first < _MAX_RANGE else (first, last)
            yield from (f"{source}.{number}" for number in numbers)


def _placed(found: re.Match[str]) -> str:
    """A run of citations, moved before the full stop that it follows."""
    run = inline.bracketed(dict.fromkeys(CITATION.findall(found["run"])))
    stop, marks, again = found["stop"] or "", found["marks"], found["again"] or ""
    before = found.string[max(found.start() - 6, 0) : found.start()]
    if stop and before.strip() and not _ABBREVIATED.search(before + stop[:-1]):
        space = "" if inline.is_unspaced(before[-1]) or before[-1] in "] " else " "
        return space + run + stop + marks
    return found.string[found.start() : found.start("run")] + run + again
