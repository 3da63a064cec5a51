"""The best of the passages that a run has read."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from weakref import WeakKeyDictionary

from flowrun.evidence.retrieval.boilerplate import is_boilerplate
from flowrun.evidence.retrieval.query import Query, near_synonyms, parse
from flowrun.evidence.retrieval.scoring import Profile, Scorer, rarity, together
from flowrun.evidence.retrieval.terms import terms
from flowrun.evidence.source import Passage

_SHORTLIST = 200  # passages for each query that are scored in full
_SOURCE_EFFECT = 0.25
_SAME_SOURCE = 0.88  # what a passage keeps of its score for each that was chosen from its source before it
_SAME_WORDING = 0.7
_NEGATIONS = {"not", "no", "never", "t", "不", "未"}  # "t" is what is left of "n't"

# A run ranks the same passages many times. Their analysis lasts as long as they do.
_profiles: WeakKeyDictionary[Passage, Profile] = WeakKeyDictionary()


def rank(queries: Sequence[str], passages: Sequence[Passage], limit: int) -> list[Passage]:
    """The passages that match, best first, spread over their sources, without boilerplate or repeats."""
    pool, seen = Pool(passages), Seen()
    ranked = (passages[number] for number in pool.spread(pool.scores([parse(query) for query in queries], limit)))
    useful = (passage for passage in ranked if not is_boilerplate(passage.text, passage.span.heading))
    return list(islice((passage for passage in useful if seen.add(_profile(passage).body)), max(limit, 0)))


class Pool:
    """Passages that are ranked against each other. Methods call them by their place in the sequence."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self.profiles = [_profile(passage) for passage in passages]
        self._holders: dict[str, list[int]] = {}

    def holders(self, term: str) -> list[int]:
        if term not in self._holders:
            self._holders[term] = [
                number
                for number, profile in enumerate(self.profiles)
                if term in profile.counts or term in profile.heading or term in profile.title
            ]
        return self._holders[term]

    def scorer(self, query: Query) -> Scorer:
        return Scorer(query, lambda term: rarity(len(self.holders(term)), len(self.profiles)))

    def scores(self, queries: Sequence[Query], wanted: int) -> dict[int, float]:
        """Each matching passage's own score, raised where the rest of its source matches too."""
        by_query: dict[int, list[float]] = defaultdict(list)
        for query in queries:
            scorer = self.scorer(query)
            for number in self._shortlist(scorer, _SHORTLIST + wanted):
                by_query[number].append(scorer.score(self.profiles[number]))
        own = {number: together(scores) for number, scores in by_query.items()}
        by_source: dict[str, list[float]] = defaultdict(list)
        for number, score in own.items():
            by_source[self.passages[number].source_id].append(score)
        sources = {source: together(scores) for source, scores in by_source.items()}
        best = max(sources.values(), default=1)
        return {
            number: score * (1 - _SOURCE_EFFECT * (1 - sources[self.passages[number].source_id] / best))
            for number, score in own.items()
        }

    def _shortlist(self, scorer: Scorer, size: int) -> list[int]:
        rough: dict[int, float] = defaultdict(float)
        for term, weight in scorer.weights.items():
            for number in self.holders(term):
                rough[number] += weight * (1 + 0.1 * min(self.profiles[number].counts.get(term, 0), 3))
        for term, weight in scorer.weights.items():
            for number in {number for other in near_synonyms().get(term, ()) for number in self.holders(other)}:
                if number in rough and term not in self.profiles[number]:
                    rough[number] += weight / 2
        return heapq.nlargest(size, rough, key=lambda number: (rough[number], -number))

    def spread(self, scores: Mapping[int, float]) -> Iterator[int]:
        """Best first, where a source's every further passage counts for less."""
        taken: Counter[str] = Counter()
        discounted = {}
        for number in sorted(scores, key=lambda number: (-scores[number], number)):
            source = self.passages[number].source_id
            discounted[number] = scores[number] * _SAME_SOURCE ** taken[source]
            taken[source] += 1
        return iter(sorted(discounted, key=lambda number: -discounted[number]))


class Seen:
    """Tells repeats from new text. The same words with another figure are a disagreement, and no repeat."""

    def __init__(self) -> None:
        self._texts: list[tuple[set[tuple[str, ...]], set[str]]] = []

    def add(self, text: Sequence[str]) -> bool:
        """Remember these terms, and say whether they are new."""
        phrases: set[tuple[str, ...]] = set(zip(text, text[1:], text[2:], strict=False)) or {tuple(text)}
        facts = {term for term in text if term[:1].isdigit() or term in _NEGATIONS}
        for earlier, earlier_facts in self._texts:
            shared = len(phrases & earlier)
            is_part = shared < _SAME_WORDING * len(earlier)  # of a longer text, which may well hold more facts
            same_facts = facts <= earlier_facts if is_part else facts == earlier_facts
            if shared >= _SAME_WORDING * len(phrases) and same_facts:
                return False
        self._texts.append((phrases, facts))
        return True


def _profile(passage: Passage) -> Profile:
    if (profile := _profiles.get(passage)) is None:
        heading = _label_terms(f"{passage.span.heading} {passage.span.table_header}")
        profile = _profiles[passage] = Profile(terms(passage.text), heading, _label_terms(passage.title))
    return profile


@lru_cache(maxsize=256)
def _label_terms(label: str) -> list[str]:
    return terms(label)
