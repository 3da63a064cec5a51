"""The code checks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, Self, get_args

from flowrun.errors import NodeError
from flowrun.evidence.audit import formulas, inline
from flowrun.evidence.audit.assertions import asserted
from flowrun.evidence.audit.figures import Figure, figures, normalise
from flowrun.evidence.audit.matching import stands
from flowrun.evidence.audit.mending import Finder, shares_subject
from flowrun.evidence.audit.presenting import escape
from flowrun.evidence.audit.quotations import Quotation, quotations, stands_in, wording
from flowrun.evidence.audit.sources import Sources
from flowrun.evidence.audit.splicing import spliced
from flowrun.evidence.audit.statement import Statement
from flowrun.evidence.audit.support import Support, implied, stated
from flowrun.evidence.source import Passage
from flowrun.hints import suggest

Computed = Mapping[str, float | None]

_NOTHING: Computed = MappingProxyType({})
_ID = re.compile(r"src_(?:[0-9a-f]{8,64}|(?=[a-z]{0,9}\d)[0-9a-z]{4,64})(?:\.\d+)?", re.I)
# A DOI, an arXiv number or an e-mail address.
_IDENTIFIER = re.compile(
    r"\b10\.\d{4,9}/[^\s,;]*\w|(?<=arXiv:) ?\d{4}\.\d{4,5}|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w", re.A
)


@dataclass(frozen=True)
class Policy:
    """What a flow asks of its report."""

    figures: Literal["cited", "free"] = "cited"  # "free": a statement that cites nothing may give figures
    uncited: Literal["analysis", "reject"] = "analysis"  # what becomes of a sentence that rests on no passage

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Self:
        choices = {field.name: get_args(field.type) for field in fields(cls)}
        for key, value in given.items():
            if key not in choices:
                raise NodeError(f'the policy has no key "{key}"; {suggest(key, choices)}')
            if value not in choices[key]:
                raise NodeError(f'the policy\'s "{key}" cannot be "{value}"; {suggest(str(value), choices[key])}')
        return cls(**given)


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]  # none, if it passed
    checks: tuple[str, ...]  # those that applied and passed: "citations", "links", "quotations", "figures", "formula"
    citations: tuple[str, ...]  # the stored passages that it rests on, its own or inherited; none, for analysis


@dataclass(frozen=True)
class _Claims:
    """What a statement needs from its passages."""

    figures: list[Figure]
    quotations: list[Quotation]
    derived: list[tuple[str, Figure | None]]  # each formula, and the figure that it follows


class Checker:
    """Checks statements against the passages that a run has stored."""

    def __init__(self, passages: Sequence[Passage], request: str, policy: Policy) -> None:
        self._sources, self._policy = Sources(passages, request), policy
        self._requested, self._request = stated(normalise(request)), wording(request)

    def formulas(self, statement: Statement) -> list[str]:
        """The arithmetic whose values `check` needs, as Python expressions."""
        return list(dict.fromkeys(filter(None, map(formulas.expression, statement.inline.formulas))))

    def check(self, statement: Statement, computed: Computed = _NOTHING) -> Verdict:
        """`computed` holds the value of each of the statement's `formulas`, or None where it has none."""
        claims = self._claims(statement)
        cited = self._rests_on(statement, claims)
        free = self._policy.figures == "free" and not statement.citations
        # Each check gives a problem, or "" for none, for each thing that it looked at.
        outcomes = {
            "citations": list(self._check_citations(statement, cited)),
            "links": list(self._check_links(statement)),
            "quotations": [self._check_quotation(quotation, cited) for quotation in claims.quotations],
            "figures": [] if free else [_check_figure(figure, cited) for figure in claims.figures],
            "formula": list(self._check_formulas(statement, claims, None if free else cited, computed)),
        }
        return Verdict(
            tuple(dict.fromkeys(problem for problems in outcomes.values() for problem in problems if problem)),
            tuple(check for check, problems in outcomes.items() if problems and not any(problems)),
            tuple(support.passage.id for support in cited),
        )

    def mend(self, statement: Statement, computed: Computed = _NOTHING) -> str | None:
        """The statement citing stored passages that say the same, so that it passes; None if there are none."""
        if not self.check(statement, computed).problems:
            return statement.text
        if statement.kind in ("label", "code") or any(self._check_links(statement)):
            return None
        claims = self._claims(statement)
        expressions = self.formulas(statement)
        for ids in self._finder.citations(statement, claims.figures, claims.quotations, expressions):
            mended = statement.reworded(inline.cite(statement.text, ids))
            if not self.check(mended, computed).problems:
                return mended.text
        return None

    def blank_out(self, text: str) -> tuple[str, tuple[str, ...]]:
        """Plain text that can cite nothing, with "…" for whatever needs a source; and the problems that it had."""
        problems = self._problems_of_plain(text)
        if not problems:
            return text, ()
        uncited = inline.read(inline.cite(text, ())).prose
        line = _literal(_IDENTIFIER.sub("…", _ID.sub("…", _dotted(uncited))))
        claims, prose = self._claims(line), normalise(line.inline.prose)
        blanked = _dotted(spliced(prose, ((figure.start, figure.end, "…") for figure in claims.figures)))
        for quotation in self._claims(_literal(blanked)).quotations:
            blanked = blanked.replace(quotation.words, "…")
        return "…" if self._problems_of_plain(blanked) else blanked, problems

    def _problems_of_plain(self, text: str) -> tuple[str, ...]:
        """It is printed as it stands, but a reader still takes [3] for a citation."""
        as_markdown = Statement(0, len(text), text, "caption")
        return self.check(_literal(text)).problems or self.check(as_markdown).problems

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._sources)

    def _claims(self, statement: Statement) -> _Claims:
        text = normalise(statement.inline.prose)
        found = list(asserted(statement, self._sources.mentions))
        derived = list(zip(statement.inline.formulas, _results(text, found), strict=False))
        results = [result for _, result in derived]
        identifiers = [range(*identifier.span()) for identifier in _IDENTIFIER.finditer(text)]
        found = [each for each in found if each not in results and not any(each.start in at for at in identifiers)]
        quoted = () if statement.kind == "code" else quotations(statement.inline, statement.kind == "quote")
        return _Claims(
            [figure for figure in found if not stands(figure, self._requested)],
            [quotation for quotation in quoted if not stands_in(quotation.words, self._request)],
            derived,
        )

    def _rests_on(self, statement: Statement, claims: _Claims) -> list[Support]:
        """Its own citations, or else those around it. An opinion does not rest on the citation that follows it."""
        cited = [self._sources[i] for i in statement.citations or statement.inherited if i in self._sources]
        if statement.citations or not cited:
            return cited
        needs = [*claims.quotations, *claims.derived, *(claims.figures if self._policy.figures == "cited" else ())]
        if not needs:
            is_factual = statement.kind == "cell" and bool(statement.column or statement.row)
            is_factual |= statement.kind in ("sentence", "quote") and shares_subject(statement, cited)
            return cited if is_factual or (self._policy.uncited == "reject" and statement.kind == "sentence") else []
        if len(cited) > 3 and not claims.quotations and not claims.derived:  # a heading has its whole section's
            holders = [[one for one in cited if stands(figure, one.figures)][:2] for figure in claims.figures]
            return list(dict.fromkeys(one for found in holders for one in found)) if all(holders) else cited
        return cited

    def _check_citations(self, statement: Statement, cited: list[Support]) -> Iterator[str]:
        yield from ("" for _ in cited)
        for citation in statement.citations:
            yield "" if citation in self._sources else f"[{citation}] is not a stored passage"
        for stray in statement.inline.strays:
            yield f"{_brief(stray)} is not the id of a stored passage"
        for shown in _ID.findall(statement.plain):
            if not any(shown in support.passage.text for support in cited):
                yield f"{shown} is not a citation of a stored passage"
        is_sentence = statement.kind in ("sentence", "quote") and not statement.items and statement.plain
        if self._policy.uncited == "reject" and is_sentence and not cited and not statement.citations:
            yield "it cites no passage"

    def _check_links(self, statement: Statement) -> Iterator[str]:
        for link in statement.inline.links:
            yield "" if self._sources.was_read(link) else f"the link {_brief(link)} is not a source that was read"
        addresses = [url for code in statement.inline.code for url in inline.URL.findall(code)]
        for address in (*addresses, *_IDENTIFIER.findall(statement.inline.prose)):
            yield "" if self._sources.gives(address.strip(" )")) else f"{_brief(address)} is in none of the sources"

    def _check_quotation(self, quotation: Quotation, cited: list[Support]) -> str:
        shown = f'the quotation "{_brief(quotation.words)}"'
        if quotation.fault:
            return f"{shown} {quotation.fault}"
        texts = [support.wording for support in cited]
        if any(stands_in(quotation.words, text) for text in (*texts, *_continued(cited))):
            return ""
        if any(stands_in(quotation.words, wording(support.labels)) for support in cited):
            return ""
        if quotation.is_title and self._sources.names(quotation.words, cited):
            return ""
        return f"{shown} is not in the cited passages" if cited else f"{shown} has no citation"

    def _check_formulas(
        self, statement: Statement, claims: _Claims, cited: list[Support] | None, computed: Computed
    ) -> Iterator[str]:
        if not claims.derived:
            return
        given = [*self._requested, *(figure for support in cited or () for figure in support.figures)]
        for formula, result in claims.derived:
            if not (source := formulas.expression(formula)):
                problem = "is not plain arithmetic: use only numbers, + - * / ^ and brackets"
            elif not result:
                problem = "follows no figure"
            else:
                words = f"{statement.plain} {statement.context}"
                problem = formulas.fault(source, result, computed.get(source), None if cited is None else given, words)
                given.append(result)
            yield problem and f"the formula [= {_brief(formula)}] {problem}"


def _results(prose: str, claimed: list[Figure]) -> Iterator[Figure | None]:
    """The figure that each formula follows. Its noun or period may stand between: "30 more in 2023 [= …]"."""
    offset = 0
    for before in prose.split(inline.FORMULA):
        near = [
            each for each in figures(before) if each.amounts and each.form != "loose" and len(before) - each.end < 60
        ]
        starts = {offset + each.start for each in near}
        years_first = sorted((each for each in claimed if each.start in starts), key=lambda each: each.form != "year")
        yield (years_first or near)[-1] if near else None
        offset += len(before) + 1


def _check_figure(figure: Figure, cited: list[Support]) -> str:
    shown = f"the {'date' if figure.dates else 'figure'} {_brief(figure.text)}"
    if not cited:
        return f"{shown} has no citation"
    if any(stands(figure, support.figures) for support in cited):
        return ""
    given = [found for support in cited for found in support.figures]
    if stands(figure, [*given, *implied(cited)]):  # a day in one passage, and its year in another
        return ""
    rounded = Figure(0, 0, "", figure.amounts, bound="about")
    may_be_rounded = figure.form != "year" and not figure.bound and figure.amounts
    if may_be_rounded and (exact := next((found for found in given if stands(rounded, [found])), None)):
        return f'{shown} is {exact.text} in the cited passage: give that, or say "about"'
    return f"{shown} is not in the cited passages"


def _continued(cited: list[Support]) -> Iterator[str]:
    """A quotation may run from one passage into the next."""
    by_id = {support.passage.id: support for support in cited}
    for support in cited:
        source, _, number = support.passage.id.rpartition(".")
        if following := by_id.get(f"{source}.{int(number) + 1}"):
            yield support.wording + following.wording[1:]


def _literal(text: str) -> Statement:
    return Statement(0, len(text), escape(text), "caption")


def _dotted(prose: str) -> str:
    return re.sub(f"[{inline.OPAQUE}{inline.FORMULA}{inline.ORIGINAL}]", "…", prose).strip()


def _brief(text: str) -> str:
    text = _dotted(text)
    return text if len(text) <= 80 else text[:79] + "…"
