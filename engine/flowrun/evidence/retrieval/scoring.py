"""How well a passage matches a query: BM25 over its text, heading and title, plus the nearness of the words."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

from flowrun.evidence.retrieval.query import Query, near_synonyms
from flowrun.evidence.retrieval.terms import WORD, word_terms

_SATURATION = 1.0
_LENGTH_EFFECT = 0.5
_USUAL_LENGTH = 110  # terms
_HEADING, _TITLE = 1.5, 1.5  # what one use there is worth, in uses in the text
_SYNONYM = 0.6
_NEARNESS = 0.25
_NEAR = 3  # terms apart, at most


class Profile:
    """The terms of one passage."""

    __slots__ = ("body", "counts", "heading", "title")

    def __init__(self, body: Sequence[str], heading: Sequence[str], title: Sequence[str]) -> None:
        self.body, self.heading, self.title = body, heading, title
        self.counts = Counter(body)

    def __contains__(self, term: object) -> bool:
        return term in self.counts or term in self.heading or term in self.title


def rarity(holders: int, total: int) -> float:
    """Padded, because in a few passages on one subject its words are everywhere and must still count."""
    return math.log(1 + (total + 20 - holders + 0.5) / (holders + 0.5))


class Scorer:
    """Scores run from 0 to about 1, whatever the query's length, so that several queries can be compared."""

    def __init__(self, query: Query, rarity_of: Callable[[str], float]) -> None:
        weights = {term: strength * rarity_of(term) for term, strength in query.strengths.items()}
        total = sum(weights.values()) or 1
        self.weights = {term: weight / total for term, weight in weights.items()}
        self.synonyms = {term: near_synonyms().get(term, ()) for term in weights}
        self.query = query

    def score(self, profile: Profile) -> float:
        return sum(self.by_term(profile).values()) + _NEARNESS * self.nearness(profile)

    def by_term(self, profile: Profile) -> dict[str, float]:
        """What each of the query's terms adds to the score."""
        damping = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * max(len(profile.body) / _USUAL_LENGTH, 0.5)

        def presence(term: str) -> float:
            uses = profile.counts.get(term, 0) / damping
            uses += _HEADING * (term in profile.heading) + _TITLE * (term in profile.title)
            return uses / (uses + _SATURATION)

        return {
            term: weight * max([presence(term), *(_SYNONYM * presence(other) for other in self.synonyms[term])])
            for term, weight in self.weights.items()
        }

    def coverage(self, held: Container[str]) -> float:
        """The share of the query's weight that these terms account for."""
        return sum(
            weight if term in held else _SYNONYM * weight
            for term, weight in self.weights.items()
            if term in held or any(other in held for other in self.synonyms[term])
        )

    def verbatim(self, text: str) -> float:
        """The share of the query's weight that stands here in the same form: "profile", and not "profiling"."""
        words = {word.removesuffix("s") for word in WORD.findall(text.casefold())}
        same = {word.text for word in self.query.words if word.text.casefold().removesuffix("s") in words}
        return self.coverage({term for word in same for term in word_terms(word)})

    def nearness(self, profile: Profile) -> float:
        """The share of the query's weight whose neighbours in the query are its neighbours here."""
        return sum(
            (self.weights[first] + self.weights[second]) / 2
            for first, second in self.query.pairs
            if first in profile
            and second in profile
            and any(_near(first, second, field) for field in (profile.body, profile.heading, profile.title))
        )


def _near(first: str, second: str, field: Sequence[str]) -> bool:
    at = -1
    for _ in range(field.count(first)):
        at = field.index(first, at + 1)
        if second in field[max(at - _NEAR + 1, 0) : at + _NEAR + 1]:
            return True
    return False


def together(scores: Iterable[float]) -> float:
    """One passage's score for several queries: the best, and a little for each other that agrees."""
    return sum(score * 0.3**place for place, score in enumerate(sorted(scores, reverse=True)))
