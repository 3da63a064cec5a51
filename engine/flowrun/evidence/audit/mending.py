"""Look for the stored passages that a failing statement should have cited.

That a number occurs somewhere proves nothing: the sentence around it must be about the same thing, and no
sentence that is nearer to the statement may give another number in its place.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from flowrun.evidence.audit import formulas
from flowrun.evidence.audit.figures import Figure, figures, normalise
from flowrun.evidence.audit.quotations import Quotation, stands_in
from flowrun.evidence.audit.sources import Sources
from flowrun.evidence.audit.statement import Statement
from flowrun.evidence.audit.support import Support, has_day, stands, years
from flowrun.evidence.readers.sentences import sentence_spans
from flowrun.evidence.retrieval.query import Query, parse
from flowrun.evidence.retrieval.ranking import Pool
from flowrun.evidence.retrieval.terms import terms

_CANDIDATES = 12
_SAYS_THE_SAME = 0.6  # the share of a statement's key words, by rarity, that a passage must hold to be its only support
_SAME_SUBJECT = 0.5  # the share that the sentence holding a figure must, with its headings and the sentence before
_SAME_SOURCE = 0.25  # the same, in a source that the statement already cites to the point
_DATELINE = re.compile(r"publish|posted|updated|created|\bdate|\bby\b|发布|发表|日期|时间", re.I)


@dataclass(frozen=True)
class _Place:
    """A sentence of a passage."""

    support: Support
    text: str
    figures: list[Figure]
    own: frozenset[str]  # its terms
    around: frozenset[str]  # with those of the sentence before it, its headings and its title


def shares_subject(statement: Statement, cited: Sequence[Support]) -> bool:
    """Whether most of the statement's key words are in these passages."""
    wanted = parse(statement.plain).strengths
    held = frozenset[str]().union(*(_terms(f"{support.labels} {support.passage.text}") for support in cited[:8]))
    return sum(strength for term, strength in wanted.items() if term in held) > 0.5 * sum(wanted.values())


@lru_cache(maxsize=1024)
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))


class Finder:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._places: dict[Support, list[_Place]] = {}

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.sources.passages)

    def citations(
        self, statement: Statement, needed: list[Figure], quotations: list[Quotation], expressions: list[str]
    ) -> Iterator[tuple[str, ...]]:
        """Sets of citations to try, the least change first."""
        own = tuple(passage for passage in statement.citations if passage in self.sources)
        if own:
            yield own  # without those that do not exist
        cited = [self.sources[passage] for passage in own or statement.inherited[:8] if passage in self.sources]
        search = _Search(self, statement, cited)
        found = [search.quotation(quotation) for quotation in quotations if not quotation.is_title]
        found += [search.figure(figure) for figure in needed]
        found += [search.operands(expression) for expression in expressions]
        found = found or [search.sentence()]
        if all(found):
            relevant = [support for support in cited if search.is_relevant(support)]
            yield tuple(dict.fromkeys(one.passage.id for group in (relevant, *found) for one in group))

    def places(self, support: Support) -> list[_Place]:
        if support not in self._places:
            places, labels, before = [], _terms(support.labels), frozenset[str]()
            for start, end in sentence_spans(support.text):
                text = support.text[start:end]
                inside = [figure for figure in support.in_text if start <= figure.start < end]
                places.append(_Place(support, text, inside, own := frozenset(terms(text)), own | before | labels))
                before = own if "|" not in text else places[0].own  # a row is read with its table's first
            self._places[support] = places
        return self._places[support]


class _Search:
    """The search for one statement. Each method gives the passages to cite, or none."""

    def __init__(self, finder: Finder, statement: Statement, cited: list[Support]) -> None:
        self._finder, self._cited = finder, cited
        text = normalise(f"{statement.context} {statement.inline.prose} {' '.join(statement.inline.originals)}")
        self._stated = figures(text)
        for figure in reversed(self._stated):
            if figure.form != "loose":
                text = text[: figure.start] + " " * len(figure.text) + text[figure.end :]
        self._query: Query = parse(text)
        self._scorer = finder.pool.scorer(self._query)
        self._given = [figure for support in cited for figure in support.figures]

    @cached_property
    def _candidates(self) -> list[Support]:
        scores = self._finder.pool.scores([self._query], _CANDIDATES)
        best = sorted(scores, key=lambda number: (-scores[number], number))[:_CANDIDATES]
        return [self._finder.sources[self._finder.pool.passages[number].id] for number in best]

    @cached_property
    def _places(self) -> list[_Place]:
        """The sentences of the cited and the best passages, the nearest to the statement first."""
        supports = dict.fromkeys([*self._cited, *self._candidates])
        places = [place for support in supports for place in self._finder.places(support)]
        return sorted(places, key=lambda place: -self._nearness(place))

    def _nearness(self, place: _Place) -> float:
        return (self._scorer.coverage(place.own) + self._scorer.coverage(place.around)) / 2

    def is_relevant(self, support: Support) -> bool:
        return self._scorer.coverage(_terms(f"{support.labels} {support.passage.text}")) >= _SAME_SOURCE

    def sentence(self) -> list[Support]:
        enough = len(self._query.strengths) >= 3
        return [place.support for place in self._places[:1] if enough and self._nearness(place) >= _SAYS_THE_SAME]

    def quotation(self, quotation: Quotation) -> list[Support]:
        """Four words in a row are their own overlap. Fewer need the same subject."""
        supports = [
            *self._cited,
            *(one for one in self._candidates if quotation.words.count(" ") > 2 or self.is_relevant(one)),
        ]
        return [support for support in supports if stands_in(quotation.words, support.wording)][:1]

    def operands(self, expression: str) -> list[Support]:
        chosen = list(self._cited)
        for place in self._places:
            given = [figure for support in chosen for figure in support.figures]
            missing = formulas.unsourced_operands(expression, given)
            if self._is_about(place) and formulas.unsourced_operands(expression, [*given, *place.figures]) != missing:
                chosen.append(place.support)
        return chosen

    def figure(self, figure: Figure) -> list[Support]:
        if stands(figure, self._given):
            return [support for support in self._cited if stands(figure, support.figures)][:1] or self._cited
        rival = 0.0
        for place in self._places:
            nearness = self._nearness(place)
            if self._is_about(place) and nearness > rival and self._holds(place, figure):
                return [place.support]
            if nearness >= _SAME_SOURCE and any(self._is_rival(other, figure) for other in place.figures):
                rival = max(rival, nearness)
        return self._dateline(figure, bool(rival))

    def _holds(self, place: _Place, figure: Figure) -> bool:
        if figure.dates:  # the day must be in the sentence; its year may be anywhere in the passages
            given = [*place.support.figures, *self._given]
            return any(has_day(date, place.figures) for date in figure.dates) and stands(figure, given)
        return stands(figure, [*place.figures, *(place.support.in_labels if figure.form == "year" else ())])

    def _is_about(self, place: _Place) -> bool:
        shared = [term for term, strength in self._query.strengths.items() if strength == 1 and term in place.around]
        least = _SAME_SOURCE if place.support.passage.source_id in self._sources else _SAME_SUBJECT
        return (
            len(shared) >= 2 and self._scorer.coverage(place.around) >= least and self._scorer.coverage(place.own) > 0
        )

    def _is_rival(self, other: Figure, figure: Figure) -> bool:
        """A figure of the same kind, which the statement does not give."""
        if _kind(other) != _kind(figure) or other.form in ("loose", "ordinal") or stands(other, self._stated):
            return False
        return not (other.dates and not other.dates[0].year and not figure.dates) and not (
            other.form == "words" and other.amounts[0].value <= 2
        )

    @cached_property
    def _sources(self) -> list[str]:
        return list(dict.fromkeys(support.passage.source_id for support in self._cited if self.is_relevant(support)))

    def _dateline(self, figure: Figure, has_rival: bool) -> list[Support]:
        """News says "on Monday" or "this year": the page's own date completes what the cited passage says."""
        if _kind(figure) != "date" or has_rival:
            return []
        for source in self._sources:
            for passage in self._finder.sources.by_source[source][:40]:
                if not re.search(r"[12]\d{3}", passage.text):
                    continue
                for place in self._finder.places(self._finder.sources[passage.id]):
                    dated = [found for found in place.figures if found.dates and years([found])]
                    is_dateline = dated and len(place.text) - len(dated[0].text) < (
                        80 if _DATELINE.search(place.text) else 25
                    )
                    if is_dateline and stands(figure, [*dated, *self._given]):
                        return [place.support]
        return []


def _kind(figure: Figure) -> str:
    return "date" if figure.dates or figure.form in ("year", "decade") else "%" if figure.amounts[0].unit == "%" else ""
