"""Figures that are the writer's own: its scores, and what it proposes or assumes."""

import re

from flowrun.evidence.audit.figures import Figure
from flowrun.evidence.audit.statement import Statement

_SCORE = (
    r"scores?|ratings?|confidence|priority|weighting|merit|viability|feasibility|评分|得分|置信度|可行性|优先级|权重"
)
_OURS = r"our|my|author's|this report's|we (?:rate|score|give|assign|rank)|I (?:rate|score|give)|本报告|本文|我们"
_QUALITY = r"overall|total|evidence|risk|fit|cost|level|weighted|strength|of|out|in|综合|总体|证据|风险"
# A label made of those words alone is the writer's: "Overall score" is, and "MMLU score" is not.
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
# "8/10", but not "8 out of 10 doctors".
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
# What opens a proposal anywhere, and what opens one under a heading such as "Next steps".
_PROPOSES = re.compile(
    rf"^\W*(?:(?:our|my|key) )?(?:{_PROPOSAL})[\w -]{{0,30}}[:：]"
    r"|^\W*(?:assum(?:e|ing)|suppose|imagine|consider (?:an?|\w+ing))\b"
    r"|\b(?:we|I|this report) (?:would |therefore |also )?(?:recommend|propose|suggest|assume|advise)s?\b"
    r"|\b(?:our|my) (?:proposed|suggested|recommend\w+|proposal)\b|(?:^|[，：；]|我们|本报告|本文"
    r"|因此)\W*(?:建议|假设|假定)",
    re.I,
)
# A label such as "Recommended dose" is the source's where the statement cites one.
_MAY_BE_A_SOURCES = re.compile(
    r"\W*(?:(?:recommended|proposed|suggested|assumed) |(?:建议|假定)\w{2,6}(?:[:：]|$))", re.I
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
# "Phase 1 (0-6 months):" at the start of a statement, and "(3 weeks)" anywhere in it.
_SCHEDULE = re.compile(
    r"(?:(?:phase|stage|step) \w+\W+|[^\W\d]{0,8}[（(]|\w+[- ]term\W+)?[\d\s–~至到-]+(?:weeks?|months?|days?"
    r"|years?|个月|周|天|年)(?:以上|内)?\W*(?:[:：)）]|$)",
    re.I,
)
_TIMING = re.compile(r"[(（][\d.–~至-]{1,9} ?(?:weeks?|months?|days?|years?|个?月|周|天|年)(?<!\d{4}年)\+?[)）]")


def is_score(figure: Figure, text: str, statement: Statement) -> bool:
    """The writer's own mark. One that cites a source is that source's, unless it is called the writer's."""
    if not figure.amounts or figure.value > 100 or figure.unit not in ("", "%"):
        return False
    start = max(figure.start - 80, 0)
    near = text[start : figure.end + 20]
    is_scale = any(start + scale.start() <= figure.start < start + scale.end() for scale in _SCALE.finditer(near))
    if is_scale and (_SCORE_WORD.search(text) or "scale" in near or "分" in near):
        return True
    out_of = next((mark for mark in _OUT_OF.finditer(near) if mark.start() <= figure.start - start < mark.end()), None)
    before = near[: out_of.start() if out_of else figure.start - start]
    labels = _SCORE_BEFORE.findall(before) if before.strip() else [statement.column, statement.row]
    labels = [label for label in labels if _SCORE_WORD.search(label) and _SCORE_LABEL.fullmatch(label)]
    if _OUR_SCORE.search(before) or any(re.search(_OURS, label, re.I) for label in labels):
        return True
    cites = _cites(statement)
    return bool(labels and (not cites or "confidence" in labels[0].lower())) or bool(out_of and not cites)


def _cites(statement: Statement) -> bool:
    return bool(statement.citations or (statement.kind == "cell" and statement.inherited))


def is_proposed(figure: Figure, text: str, statement: Statement) -> bool:
    """What the writer proposes or assumes, up to where the sentence turns to its reasons."""
    before = text[max(figure.start - 300, 0) : figure.start]
    if _cites(statement) and (_MAY_BE_A_SOURCES.match(text) or _MAY_BE_A_SOURCES.match(statement.column)):
        return False
    if statement.kind in ("cell", "label") and _PROPOSAL_WORD.match(statement.column) and not statement.citations:
        return True
    is_advice = _PROPOSAL_WORD.search(statement.heading) or _PROPOSES.search(statement.lead_in)
    if (is_advice or statement.kind == "heading") and (when := _SCHEDULE.match(text)) and figure.start < when.end():
        return figure.form != "year"
    is_timing = any(when.start() < figure.start < when.end() for when in _TIMING.finditer(text))
    if is_advice and is_timing and not statement.citations:
        return True
    opening = _PROPOSES.search(before) or (_ADVISES.search(before) if is_advice else None)
    if opening and opening[0] == "should" and statement.citations:
        return False  # what a source expects
    return bool(opening and not _TURNS_TO_FACT.search(before, opening.end()))
