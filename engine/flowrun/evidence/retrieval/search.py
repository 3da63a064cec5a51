"""The best documents for some queries: those that match, and those that the best matches lead to."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from flowrun.evidence.retrieval.index import Hit, Index, Match, any_of
from flowrun.evidence.retrieval.query import Query, key_words, parse
from flowrun.evidence.retrieval.scoring import Profile, Scorer, rarity, together
from flowrun.evidence.retrieval.terms import terms, word_terms

_CANDIDATES = 60  # documents for each query, beyond those wanted
_SEEDS = 4  # passages whose leads are followed
_LEADS = 24  # from each of them
_NAME_IN_QUERY = 1.5  # names choose the document; the other words choose the passage
_NAMED = 0.25  # for a document whose title the query holds
_MENTION = 0.6  # the worth of a lead that a document mentions, against one that is its title

_CAPITALISED = r"[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩА-Я][\w'’-]*"
_NAME = re.compile(
    rf"(?<!\w){_CAPITALISED}(?: (?:(?:of|the|de|von|van|la) ){{0,2}}{_CAPITALISED})*(?: \d+\b(?![.,]\d))?"
    r"|(?<=[《「『“])[^《》「」『』“”\x00-\x7f]{2,20}(?=[》」』”])|[ァ-ヶー]{3,}"
)


class _Best(NamedTuple):
    """A document's score, and the passage that earned it."""

    score: float = 0
    passage: int = 0


def search(index: Index, queries: Sequence[str], limit: int) -> list[Match]:
    with index.transaction():
        return _Search(index, limit).best([query for query in map(parse, dict.fromkeys(queries)) if query.strengths])


class _Search:
    def __init__(self, index: Index, limit: int) -> None:
        self.index, self.limit = index, max(limit, 0)
        self.size = index.size()
        self.holders, self.name = cache(index.holders), cache(index.name)

    def rarity(self, term: str) -> float:
        return rarity(self.holders(term), self.size)

    def best(self, queries: list[Query]) -> list[Match]:
        scores: dict[int, list[float]] = defaultdict(list)
        previews: dict[int, _Best] = defaultdict(_Best)
        for query in queries:
            for file, best in self._documents(query).items():
                scores[file].append(best.score)
                previews[file] = max(previews[file], best)
        files = sorted(scores, key=lambda file: (-together(scores[file]), self.name(file)))
        return [self.index.match(previews[file].passage) for file in files[: self.limit]]

    def _documents(self, query: Query) -> dict[int, _Best]:
        names = {term for word in query.words if word.is_name for term in word_terms(word.text)}
        scorer = Scorer(query, lambda term: self.rarity(term) * (_NAME_IN_QUERY if term in names else 1))
        hits = self.index.find(any_of(query.strengths), _CANDIDATES + self.limit)
        direct = {hit.id: scorer.score(hit.profile) + _NAMED * _named(hit.profile, scorer) for hit in hits}
        by_file: dict[int, list[Hit]] = defaultdict(list)
        for hit in sorted(hits, key=lambda hit: (-direct[hit.id], self.name(hit.file), hit.id)):
            by_file[hit.file].append(hit)
        found = {file: _Best(_overall([direct[hit.id] for hit in own]), own[0].id) for file, own in by_file.items()}
        seeds = [own[0] for own in by_file.values()][:_SEEDS]
        for seed in seeds:
            trust = direct[seed.id] ** 2 / direct[seeds[0].id]
            for hit, worth in self._follow(seed, scorer):
                # A lead never outranks the passage that led to it.
                found[hit.file] = max(found.get(hit.file, _Best()), _Best(trust * min(worth, 0.99), hit.id))
        return found

    def _follow(self, seed: Hit, scorer: Scorer) -> Iterator[tuple[Hit, float]]:
        """Passages that share a name with the seed, worth more where they hold what it lacks of the query."""
        if not (leads := self._leads(seed, scorer)):
            return
        lacking = [term for term in scorer.weights if term not in seed.profile]
        about = self.index.find(f"title: {any_of(leads)}", 20, per_file=2)
        mentioning = self.index.find(any_of(leads) + (f" AND {any_of(lacking)}" if lacking else ""), 30, per_file=2)
        for hit in about + mentioning:
            if hit.file != seed.file:
                by_term, link = scorer.by_term(hit.profile), _link(hit.profile, leads)
                rest = sum(by_term[term] for term in lacking) / (sum(scorer.weights[term] for term in lacking) + 0.1)
                yield hit, link**0.5 * (0.3 + 0.3 * link + rest + 0.2 * sum(by_term.values()))

    def _leads(self, seed: Hit, scorer: Scorer) -> dict[str, float]:
        """The names in a passage that the query does not hold, as terms, and how rare each is."""
        match = self.index.match(seed.id)
        leads = {}
        for name in dict.fromkeys([match.title, *_NAME.findall(match.preview)]):
            phrase = terms(re.sub(r"^(?:The|An?|In|On|At) |['’]s$| \(.*", "", name))
            if any(word.strength == 1 for word in key_words(name.lower())) and not set(phrase) <= set(scorer.weights):
                leads[" ".join(phrase)] = min(sum(map(self.rarity, phrase)) / rarity(1, self.size), 1)
        return {lead: leads[lead] for lead in heapq.nlargest(_LEADS, leads, key=leads.__getitem__)}


def _overall(scores: list[float]) -> float:
    """A document's score, from those of its passages, best first."""
    return scores[0] + 0.1 * together(scores[1:])


def _named(profile: Profile, scorer: Scorer) -> float:
    """How much of the query is this document's title, if the query holds all or most of that."""
    title = dict.fromkeys(profile.title)
    held = [scorer.weights[term] for term in title if term in scorer.weights]
    return (len(held) / len(title)) ** 2 * min(2.5 * sum(held), 1) if held else 0


def _link(profile: Profile, leads: dict[str, float]) -> float:
    """The strongest tie to a lead: a document with that name as its title is about it, others only mention it."""
    title, body = f" {' '.join(profile.title)} ", f" {' '.join(profile.body)} "
    best = 0.0
    for lead, worth in leads.items():
        if f" {lead} " in title:
            best = max(best, worth**0.5 * (_MENTION + (1 - _MENTION) * (len(lead) + 2) / len(title)))
        elif f" {lead} " in body:
            best = max(best, worth * _MENTION)
    return best
