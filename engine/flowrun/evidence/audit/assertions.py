"""Which of a statement's figures are asserted about the world. Every one is, unless a rule here says otherwise."""

import re
from collections.abc import Callable, Iterator

from flowrun.evidence.audit.figures import Figure, declared, figures, normalise, under
from flowrun.evidence.audit.inline import FORMULA
from flowrun.evidence.audit.names import is_name
from flowrun.evidence.audit.statement import Statement

_NEAR = 80  # characters: how far from a figure the rules look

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
_NUMBERING = re.compile(r"[(（]?(?:\d\d?[.)）、](?!\d)|[一二三四五六七八九十]{1,3}[、.)）])")
_SECTION_NUMBER = re.compile(r"\d\d?(?:\.\d\d?)+\.? (?![a-z]|[MB]illion|Percent|[万亿倍%])|\d\d?:")
_COUNTER = re.compile(r"#|no\.?|step|phase|stage|序号|编号|阶段", re.I)
_IDIOM = re.compile(
    r"\b(?:(?:8|16|32|64|128)-bit|0x[\da-f]+)\b"
    r"|\b(?:24/7|9/11|1:1|50/50|7[×x*]24)\b|(?<=[A-Za-z])\(\d(?:, ?\d)*\)|十[四五三]五|十分(?![钟之])|十足|十字"
)

_SCORE = (
    r"scores?|ratings?|confidence|priority|weighting|merit|viability|feasibility|评分|得分|置信度|可行性|优先级|权重"
)
_OURS = r"our|my|author's|this report's|we (?:rate|score|give|assign|rank)|I (?:rate|score|give)|本报告|本文|我们"
_QUALITY = r"overall|total|evidence|risk|fit|cost|level|weighted|strength|of|out|in|综合|总体|证据|风险"
_SCORE_LABEL = re.compile(rf"(?:{_OURS}|{_SCORE}|{_QUALITY}|[\W\d_的])*+", re.I)
_SCORE_WORD = re.compile(rf"{_SCORE}|/ ?(?:5|10)\b|\b[01] ?[-–] ?(?:5|10)\b", re.I)
_SCORE_BEFORE = re.compile(
    rf"(?:^|[.;,(|:—，；（] ?)((?:{_OURS}|{_SCORE}|{_QUALITY}|[ 的])+)(?:[:：=为]| is| of)? ?$", re.I
)
_OUR_SCORE = re.compile(
    rf"\b(?:we|I) (?:rate|score|give|assign)\b\D{{0,50}}$|(?:\b(?:our|my)\b|本报告"
    rf"|我们)\D{{0,20}}(?:{_SCORE})\D{{0,30}}$",
    re.I,
)
_OUT_OF = re.compile(
    r"(?<![\d/])(?:\d(?:\.\d)?|10) ?(?:/| out of ) ?(?:10|5)(?![\d/%]| (?!for\b|on\b|and\b|in\b|overall)[a-z])"
)
_SCALE = re.compile(
    r"(?:scale (?:of|from) [01] ?(?:to|[-–]) ?|\([01] ?[-–] ?|out of |\(/ ?|满分)(?:5|10|100)(?!\d)|[01][-–](?:5"
    r"|10) (?:scale|分)"
)

_PROPOSAL = (
    r"recommend\w*|propos\w+|suggest\w+|assum\w+|hypothetical|illustrative|next steps?|roadmap|action (?:plan|items?)"
)
_PROPOSAL_WORD = re.compile(rf"\b(?:{_PROPOSAL})|建议|假设|假定|路线图|行动计划|实施路[线径]|提案|推奨", re.I)
_PROPOSES = re.compile(
    rf"^\W*(?:(?:our|my|key) )?(?:{_PROPOSAL})[\w -]{{0,30}}[:：]|^\W*(?:assum(?:e|ing)|suppose|imagine|consider)\b"
    r"|\b(?:we|I|this report) (?:would |therefore |also )?(?:recommend|propose|suggest|assume|advise)s?\b"
    r"|\b(?:our|my) (?:proposed|suggested|recommend\w+|proposal)\b|(?:^|[，：；]|我们|本报告|本文"
    r"|因此)\W*(?:建议|假设|假定)",
    re.I,
)
_ADVISES = re.compile(
    r"^(?:[^:：]{0,50}[:：] )?(?:run|start|set|allocate|budget|aim|pilot|limit|cap|keep|reserve|review|adopt|plan|hire"
    r"|allow|target|spend|add|use|migrate|roll|deploy|test|reduce|increase|build|launch|expand|measure|require|wait)\b"
    r"|(?:\b(?:should|ought to)\b|应当|应该|应在)(?=[^,，(（]{0,60}$)",
    re.I,
)
_TURNS_TO_FACT = re.compile(
    r"\b(?:because|since|given|as|which|whose|who|where|whereas|after|although|though|but|despite|while|following"
    r"|already|currently|now|was|were|has|had|rose|fell|grew|found|shows?|showed|reported|its|their)\b|[;—；]"
    r"|因为|由于|鉴于|目前|已|去年",
    re.I,
)
_SCHEDULE = re.compile(
    r"(?:(?:phase|stage|step) \w+\W+|[^\W\d]{0,8}[（(]|\w+[- ]term\W+)?[\d\s–~至到-]+(?:weeks?|months?|days?"
    r"|years?|个月|周|天|年)(?:以上|内)?\W*(?:[:：)）]|$)",
    re.I,
)


_TIMING = re.compile(r"[(（][\d.–~至-]{1,9} ?(?:weeks?|months?|days?|years?|个?月|周|天|年)(?<!\d{4}年)\+?[)）]")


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
    named = -9
    for figure in found:
        if text[figure.end : figure.end + 12].lstrip().startswith(FORMULA):
            yield under(figure, unit)
        elif is_name(figure, text, text[named : figure.start] if 0 <= figure.start - named <= 5 else None, mentions):
            named = figure.end
        elif not (
            any(start <= figure.start < end for start, end in skipped)
            or _is_manner_of_speech(figure, text, statement)
            or _counts_own_items(figure, text, statement)
            or _is_score(figure, text, statement)
            or _is_proposed(figure, text, statement)
        ):
            yield under(figure, unit)


def _is_manner_of_speech(figure: Figure, text: str, statement: Statement) -> bool:
    """ "One of", "a second look", "zero trust", 第三方, "the two": small numbers that measure nothing."""
    if figure.form == "ordinal":
        return figure.amounts[0].value <= 10 and not figure.text[0].isdigit()
    if figure.form != "words":
        return False
    value, before = figure.amounts[0].value, text[max(figure.start - 16, 0) : figure.start].lower()
    if not figure.is_bare:
        return value == 1 and figure.amounts[0].unit in ("day", "year", "week", "×", "sec", "min", "month")
    is_compound = text[figure.end : figure.end + 1] == "-"
    return value <= 2 or (value <= 4 and (is_compound or bool(_DEFINITE.search(before))))


def _counts_own_items(figure: Figure, text: str, statement: Statement) -> bool:
    if not figure.is_bare or (count := figure.amounts[0].value) > 12 or count % 1:
        return False
    before = text[max(figure.start - _NEAR, 0) : figure.start]
    if count == statement.items or _POINTS_BACK.search(before) or _REPORT_DID.search(before):
        return True
    if text[figure.end : figure.end + 1] in (")", "）") and re.search(
        rf"\b(?:{count - 1:.0f}|{count + 1:.0f})[)）]", text
    ):
        return True  # (1) this, and (2) that
    listed = re.split(
        r",? and |,? or |[,;、，；和及]", re.split("[:：—(（]", text[figure.end : figure.end + 400], maxsplit=1)[-1]
    )
    if figure.form == "words" and len(listed) == count and re.match(r"[^,.]{0,50}[:：—(（]", text[figure.end :]):
        return True
    return bool(_OWN_ITEM.match(text, figure.end)) and (figure.form == "words" or not statement.citations)


def _is_score(figure: Figure, text: str, statement: Statement) -> bool:
    """The writer's own mark. One that cites a source is that source's, unless it is called the writer's."""
    if not figure.amounts or figure.amounts[0].value > 100 or figure.amounts[0].unit not in ("", "%"):
        return False
    start = max(figure.start - _NEAR, 0)
    near = text[start : figure.end + 20]
    is_scale = any(start + scale.start() <= figure.start < start + scale.end() for scale in _SCALE.finditer(near))
    if is_scale and (_SCORE_WORD.search(text) or "scale" in near or "分" in near):
        return True
    out_of = next((m for m in _OUT_OF.finditer(near) if m.start() <= figure.start - start < m.end()), None)
    before = near[: out_of.start() if out_of else figure.start - start]
    label = _SCORE_BEFORE.search(before)
    labels = [label[1] if label else "", *((statement.column, statement.row) if not before.strip() else ())]
    labels = [label for label in labels if _SCORE_WORD.search(label) and _SCORE_LABEL.fullmatch(label)]
    if _OUR_SCORE.search(before) or any(re.search(_OURS, label, re.I) for label in labels):
        return True
    cites = statement.citations or (statement.kind == "cell" and statement.inherited)
    return bool(labels and (not cites or "confidence" in labels[0].lower())) or bool(out_of and not cites)


def _is_proposed(figure: Figure, text: str, statement: Statement) -> bool:
    """What the writer proposes or assumes, up to where the sentence turns to its reasons."""
    before = text[max(figure.start - 300, 0) : figure.start]
    if statement.kind in ("cell", "label") and _PROPOSAL_WORD.match(statement.column) and not statement.citations:
        return True
    is_advice = _PROPOSAL_WORD.search(statement.heading) or _PROPOSES.search(statement.lead_in)
    if (is_advice or statement.kind == "heading") and (when := _SCHEDULE.match(text)) and figure.start < when.end():
        return figure.form != "year"
    if (
        is_advice
        and not statement.citations
        and any(when.start() < figure.start < when.end() for when in _TIMING.finditer(text))
    ):
        return True
    opening = _PROPOSES.search(before) or (_ADVISES.search(before) if is_advice else None)
    if opening and opening[0] == "should" and statement.citations:
        return False  # what a source expects
    return bool(opening and not _TURNS_TO_FACT.search(before, opening.end()))
