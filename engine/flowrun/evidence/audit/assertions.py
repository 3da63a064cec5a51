"""Which of a statement's figures are asserted about the world. Every one is, unless a rule here says otherwise."""

import re
from collections.abc import Callable, Iterator

from flowrun.evidence.audit.figures import Figure, declared, figures, normalise, under
from flowrun.evidence.audit.inline import FORMULA
from flowrun.evidence.audit.names import is_name
from flowrun.evidence.audit.opinions import is_proposed, is_score
from flowrun.evidence.audit.statement import Statement

_OWN_ITEMS = (
    "reasons?|options?|findings?|sections?|sources?|themes?|ways?|approach(?:es)?|questions?|points?|steps?|paths?"
    "|criteria|dimensions?|scenarios?|caveats?|limitations?|recommendations?|takeaways?|conclusions?|lessons?|gaps?"
    "|considerations?|aspects?|arguments?|alternatives?|trade-?offs?|explanations?|implications?|perspectives?|things"
    "|parts?|factors?|kinds?|passages?|observations?|priorities|risks?|categories|objections?|angles?|problems?|issues?"
)
_OWN_ITEM = re.compile(
    rf"[ -](?:[a-z-]+ ){{0,2}}(?:{_OWN_ITEMS})\b|[ 个大种项条类]{{0,3}}[^\W\d]{{0,4}}?"
    r"(?:方面|维度|原因|问题|建议|结论|发现|部分|步骤|方案|路径|来源|层面|角度|因素|要点|情景|阶段|趋势|挑战"
    r"|思路|方法|风险)",
    re.I,
)
_POINTS_BACK = re.compile(r"(?:\b(?:these|those|following|above|both)|以下|上述|如下|下列|前述|这) ?$", re.I)
_DEFINITE = re.compile(r"\b(?:the|all)(?: first| last| final| other| next)? $")
_REPORT_DID = re.compile(
    r"(?:\b(?:this (?:report|section|review|analysis)|we|I) (?:\w+ )?(?:compar|review|examin|consider|cover|identif"
    r"|list|assess|evaluat|read|draws? on)\w*|本(?:报告|文|节)[^，。]{0,6})(?: the| all)? ?$",
    re.I,
)
_LIST_FOLLOWS = re.compile(r"[^,.]{0,50}?[:：—(（](?P<items>.*)")
_BETWEEN_ITEMS = re.compile(",? and |,? or |[,;、，；和及]")
_NUMBERING = re.compile(r"[(（]?(?:\d\d?[.)）、](?!\d)|[一二三四五六七八九十]{1,3}[、.)）])")
_SECTION_NUMBER = re.compile(r"\d\d?(?:\.\d\d?)+\.? (?![a-z]|[MB]illion|Percent|[万亿倍%])|\d\d?:")
_COUNTER = re.compile(r"#|no\.?|step|phase|stage|序号|编号|阶段", re.I)  # the header of a column that numbers its rows
_IDIOM = re.compile(
    r"\b(?:(?:8|16|32|64|128)-bit|0x[\da-f]+)\b"
    r"|\b(?:24/7|9/11|1:1|50/50|7[×x*]24)\b|(?<=[A-Za-z])\(\d(?:, ?\d)*\)|十[四五三]五|十分(?![钟之])|十足|十字"
)


def asserted(statement: Statement, mentions: Callable[[str], list[str]]) -> Iterator[Figure]:
    """The figures that need a source or a formula. `mentions` gives the words that precede a number in the sources."""
    text = normalise(statement.inline.prose)
    if not (found := [figure for figure in figures(text) if figure.form != "loose"]):
        return
    unit = declared(statement.column) or declared(statement.row)
    skipped = [idiom.span() for idiom in _IDIOM.finditer(text)]
    if numbering := _NUMBERING.match(text) or (_SECTION_NUMBER.match(text) if statement.kind == "heading" else None):
        skipped.append(numbering.span())
    if _COUNTER.fullmatch(statement.column) and re.fullmatch(r"\d\d?", text):
        return
    name_end = None
    for figure in found:
        since_name = text[name_end : figure.start] if name_end and 0 <= figure.start - name_end <= 5 else None
        if text[figure.end : figure.end + 12].lstrip().startswith(FORMULA):
            yield under(figure, unit)
        elif is_name(figure, text, since_name, mentions):
            name_end = figure.end
        elif not (
            any(start <= figure.start < end for start, end in skipped)
            or _is_manner_of_speech(figure, text, statement)
            or _counts_own_items(figure, text, statement)
            or is_score(figure, text, statement)
            or is_proposed(figure, text, statement)
        ):
            yield under(figure, unit)


def _is_manner_of_speech(figure: Figure, text: str, statement: Statement) -> bool:
    """Small numbers that measure nothing: "one of", "a second look", "zero trust", 第三方, "the two"."""
    if figure.form == "ordinal":
        return figure.value <= 10 and not figure.text[0].isdigit()
    if figure.form != "words":
        return False
    value, before = figure.value, text[max(figure.start - 16, 0) : figure.start].lower()
    if not figure.is_bare:
        return value == 1 and figure.unit in ("day", "year", "week", "×", "sec", "min", "month")
    is_compound = text[figure.end : figure.end + 1] == "-"
    return value <= 2 or (value <= 4 and (is_compound or bool(_DEFINITE.search(before))))


def _counts_own_items(figure: Figure, text: str, statement: Statement) -> bool:
    if not figure.is_bare or (count := figure.value) > 12 or count % 1:
        return False
    before = text[max(figure.start - 80, 0) : figure.start]
    if count == statement.items or _POINTS_BACK.search(before) or _REPORT_DID.search(before):
        return True
    after = text[figure.end : figure.end + 400]
    if after.startswith((")", "）")) and re.search(rf"\b(?:{count - 1:.0f}|{count + 1:.0f})[)）]", text):
        return True  # (1) this, and (2) that
    listed = _LIST_FOLLOWS.match(after) if figure.form == "words" else None
    if listed and len(_BETWEEN_ITEMS.split(listed["items"])) == count:
        return True  # three tools: a, b and c
    return bool(_OWN_ITEM.match(text, figure.end)) and (figure.form == "words" or not statement.citations)
