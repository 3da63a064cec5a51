"""Look for the stored passages that a failing statement should have cited.

That a number occurs somewhere proves nothing: the sentence around it must be about the same thing, and no
sentence that is nearer to the statement may give another number in its place.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from heapq import nlargest
from itertools import islice

from flowrun.evidence.audit import formulas
from flowrun.evidence.audit.figures import Figure, figures, normalise
from flowrun.evidence.audit.matching import has_day, stands
from flowrun.evidence.audit.quotations import Quotation, stands_in
from flowrun.evidence.audit.sources import Sources
from flowrun.evidence.audit.statement import Statement
from flowrun.evidence.audit.support import Support, implied
from flowrun.evidence.readers.sentences import sentence_spans
from flowrun.evidence.retrieval.query import Query, parse
from flowrun.evidence.retrieval.ranking import Pool
from flowrun.evidence.retrieval.scoring import Scorer
from flowrun.evidence.retrieval.terms import terms
from flowrun.evidence.source import Passage

_CANDIDATES = 8
_MAX_POSTINGS = 1500  # a search reads the lists of its rarest words only, so it costs the same in any store
_FIRST_PASSAGES = 60  # of a source, where its date may stand

# Shares of a statement's key words, weighted by rarity.
_SAYS_THE_SAME = 0.6  # that a sentence must hold to be the only support of a statement with no figure
_SAME_SUBJECT = 0.5  # that the sentence with the figure must hold, together with its headings and the one before
_SAME_SOURCE = 0.25  # the same, in a source that the statement already cites to the point


@dataclass(frozen=True, eq=False)
class _Place:
    """A sentence of a passage."""

    support: Support
    start: int
    end: int
    own: frozenset[str]  # its terms
    around: frozenset[str]  # with those of the sentence before it, its headings and its title

    @cached_property
    def figures(self) -> list[Figure]:
        return [figure for figure in self.support.in_text if self.start <= figure.start < self.end]


class _Index(Pool):
    """A pool that is asked for many words, and so lists the holders of all of them once."""

    @cached_property
    def _postings(self) -> dict[str, list[int]]:
        postings = defaultdict(list)
        for number, profile in enumerate(self.profiles):
            for term in {*profile.counts, *profile.heading, *profile.title}:
                postings[term].append(number)
        return postings

    def holders(self, term: str) -> list[int]:
        return self._postings.get(term, [])

    def best(self, scorer: Scorer) -> list[Passage]:
        shares, budget = defaultdict[int, float](float), _MAX_POSTINGS
        for term in sorted(scorer.weights, key=lambda term: len(self.holders(term))):
            for number in self.holders(term)[:budget]:
                shares[number] += scorer.weights[term]
            budget = max(budget - len(self.holders(term)), 0)
        return [self.passages[number] for number in nlargest(_CANDIDATES, shares, key=shares.__getitem__)]


def shares_subject(statement: Statement, cited: Sequence[Support]) -> bool:
    """Whether most of the statement's key words are in these passages."""
    wanted = parse(statement.plain).strengths
    held = frozenset[str]().union(*(_terms_of(support) for support in cited[:8]))
    return sum(strength for term, strength in wanted.items() if term in held) > 0.5 * sum(wanted.values())


def _terms_of(support: Support) -> frozenset[str]:
    return _terms(f"{support.labels} {support.passage.text}")


@lru_cache(maxsize=1024)
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))


class Finder:
    """What the searches of one audit share."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._places: dict[Support, list[_Place]] = {}

    @cached_property
    def index(self) -> _Index:
        return _Index(self.sources.passages)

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
            relevant = [support for support in cited if support.passage.source_id in search.sources]
            yield tuple(dict.fromkeys(one.passage.id for group in (relevant, *found) for one in group))

    def places(self, support: Support) -> list[_Place]:
        if support not in self._places:
            places, labels, before = [], _terms(support.labels), frozenset[str]()
            for start, end in sentence_spans(support.text):
                text = support.text[start:end]
                own = frozenset(terms(text))
                places.append(_Place(support, start, end, own, around=own | before | labels))
                before = own if "|" not in text else places[0].own  # a row is read with its table's first
            self._places[support] = places
        return self._places[support]


class _Search:
    """The search for one statement. Each method gives the passages to cite, or none."""

    def __init__(self, finder: Finder, statement: Statement, cited: list[Support]) -> None:
        self._finder, self._cited = finder, cited
        text = normalise(f"{statement.context} {statement.inline.prose} {' '.join(statement.inline.originals)}")
        self._stated = figures(text)
        self._is_stated = cache(lambda figure: stands(figure, self._stated))
        for figure in reversed(self._stated):
            if figure.form != "loose":
                text = text[: figure.start] + " " * len(figure.text) + text[figure.end :]
        self._query: Query = parse(text)
        self._scorer = finder.index.scorer(self._query)
        self._given = [figure for support in cited for figure in support.figures]

    @cached_property
    def _candidates(self) -> list[Support]:
        """The best passages of all, and those of its own sources that have the digits of one of its figures."""
        digits = [run for figure in self._stated for run in re.findall(r"\d{2,}", figure.text)]
        near = (passage for source in self.sources for passage in self._finder.sources.by_source[source])
        same = islice((passage for passage in near if any(run in passage.text for run in digits)), 2 * _CANDIDATES)
        return [self._finder.sources[passage.id] for passage in (*self._finder.index.best(self._scorer), *same)]

    @cached_property
    def _places(self) -> list[tuple[float, _Place]]:
        """The sentences of the cited and the best passages, each with its nearness to the statement, best first."""
        supports = dict.fromkeys([*self._cited, *filter(self._is_worth_reading, self._candidates)])
        places = [place for support in supports for place in self._finder.places(support)]
        rated = [((self._share(place.own) + self._share(place.around)) / 2, place) for place in places]
        return sorted(rated, key=lambda pair: -pair[0])

    @cached_property
    def _on_subject(self) -> set[_Place]:
        return {place for _, place in self._places if self._is_about(place)}

    def _share(self, held: frozenset[str]) -> float:
        return sum(weight for term, weight in self._scorer.weights.items() if term in held)

    def _is_worth_reading(self, support: Support) -> bool:
        return support.passage.source_id in self.sources or self._share(_terms_of(support)) >= _SAME_SOURCE

    def sentence(self) -> list[Support]:
        enough = len(self._query.strengths) >= 3
        return [place.support for nearness, place in self._places[:1] if enough and nearness >= _SAYS_THE_SAME]

    def quotation(self, quotation: Quotation) -> list[Support]:
        """Four words in a row are their own overlap. Fewer need the same subject."""
        supports = [
            *self._cited,
            *(one for one in self._candidates if quotation.words.count(" ") > 2 or self._is_worth_reading(one)),
        ]
        return [support for support in supports if stands_in(quotation.words, support.wording)][:1]

    def operands(self, expression: str) -> list[Support]:
        chosen, given = list(self._cited), list(self._given)
        for place in (place for _, place in self._places if place in self._on_subject):
            missing = formulas.unsourced_operands(expression, given)
            if formulas.unsourced_operands(expression, [*given, *place.figures]) != missing:
                chosen.append(place.support)
                given += place.support.figures
        return chosen

    def figure(self, figure: Figure) -> list[Support]:
        if stands(figure, self._given):
            return [support for support in self._cited if stands(figure, support.figures)][:1] or self._cited
        rival = 0.0
        for nearness, place in self._places:
            if place in self._on_subject and nearness > rival and self._holds(place, figure):
                return [place.support]
            if nearness >= _SAME_SOURCE and any(self._is_rival(other, figure) for other in place.figures):
                rival = max(rival, nearness)
        return self._dateline(figure)

    def _holds(self, place: _Place, figure: Figure) -> bool:
        if figure.dates:  # the day must be in the sentence; its year may be anywhere in the passages
            given = [*place.support.figures, *self._given]
            return any(has_day(date, place.figures) for date in figure.dates) and stands(figure, given)
        return stands(figure, [*place.figures, *(place.support.in_labels if figure.form == "year" else ())])

    def _is_about(self, place: _Place) -> bool:
        shared = self._shared(place.around)
        if place.support.passage.source_id not in self.sources:
            return shared >= 2 and self._share(place.around) >= _SAME_SUBJECT and self._share(place.own) > 0
        if shared >= 2 and self._share(place.around) >= _SAME_SOURCE and self._share(place.own) > 0:
            return True
        exact = {figure.text for figure in self._stated if figure.form != "loose" and stands(figure, place.figures)}
        return shared > 0 and len(exact) >= 2  # two of its figures together are no accident

    def _shared(self, held: frozenset[str]) -> int:
        """How many of the statement's key words are held, without synonyms and weak words."""
        return sum(strength == 1 and term in held for term, strength in self._query.strengths.items())

    def _is_rival(self, other: Figure, figure: Figure) -> bool:
        """A figure of the same kind, which the statement does not give."""
        if _kind(other) != _kind(figure) or other.form in ("loose", "ordinal") or other.bound:
            return False
        gives_no_year = other.dates and not other.dates[0].year and not figure.dates
        is_small_word = other.form == "words" and other.value <= 2
        return not (gives_no_year or is_small_word or self._is_stated(other))

    @cached_property
    def sources(self) -> list[str]:
        """The sources whose cited passages are to the point."""
        held = defaultdict[str, frozenset[str]](frozenset)
        for support in self._cited:
            held[support.passage.source_id] |= _terms_of(support)
        return [
            source for source, found in held.items() if self._share(found) >= _SAME_SOURCE or self._shared(found) >= 3
        ]

    def _dateline(self, figure: Figure) -> list[Support]:
        """News says "on Monday" or "this year": the page's own date completes what the cited passage says."""
        if _kind(figure) != "date":
            return []
        has_rival = any(self._is_rival(other, figure) for support in self._cited for other in support.in_text)
        for source in self.sources:
            for passage in self._finder.sources.by_source[source][:_FIRST_PASSAGES]:
                dated = self._finder.sources[passage.id]
                if not dated.datelines:
                    continue
                meant = [*implied([*self._cited, dated]), *(() if has_rival else (*dated.datelines, *self._given))]
                if stands(figure, meant):
                    return [dated]
        return []


def _kind(figure: Figure) -> str:
    if figure.dates or figure.form in ("year", "decade"):
        return "date"
    return "percentage" if figure.unit == "%" else "number"
