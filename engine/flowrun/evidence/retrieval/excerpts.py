"""The evidence brief's answer to one question: the sentences that say most about it, word for word."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import mean
from typing import NamedTuple

from flowrun.evidence.retrieval.boilerplate import is_boilerplate
from flowrun.evidence.retrieval.query import KeyWord, Query, answer_signs, near_synonyms, parse
from flowrun.evidence.retrieval.ranking import Pool, Seen
from flowrun.evidence.retrieval.scoring import Profile, Scorer
from flowrun.evidence.retrieval.terms import IS_UNSPACED, terms, word_terms
from flowrun.evidence.retrieval.vocabulary import ASIDES, SUMMARIES
from flowrun.evidence.retrieval.windows import Unit, window
from flowrun.evidence.source import Passage

_CANDIDATES = 80
_ENOUGH_OF_BEST = 0.55  # of the best score, below which an excerpt would be padding


@dataclass(frozen=True)
class Excerpt:
    """Whole sentences of a passage. `start` and `end` are places in its source's text."""

    passage: Passage
    start: int
    end: int

    @property
    def text(self) -> str:
        offset = self.passage.span.start
        return self.passage.text[self.start - offset : self.end - offset]


@dataclass(frozen=True)
class Extract:
    excerpts: list[Excerpt]
    missing: list[str]  # the question's key words that no passage holds


class _Candidate(NamedTuple):
    number: int  # of its passage in the pool
    excerpt: Excerpt
    score: float
    aboutness: float  # only orders the excerpts, so that a source that disagrees is still quoted


def extract(question: str, queries: Sequence[str], passages: Sequence[Passage], limit: int) -> Extract:
    """The excerpts that answer `question`, best first. Weak matches are left out, so there may be none."""
    pool = Pool(passages)
    scored = list(_candidates(pool, question, [parse(query) for query in queries or [question]], limit))
    enough = _ENOUGH_OF_BEST * max((each.score for each in scored), default=0)
    strong = {each.number: each for each in scored if each.score > enough}
    order = pool.spread({number: each.score * each.aboutness for number, each in strong.items()})
    seen = Seen()
    chosen = [strong[number].excerpt for number in order if seen.add(terms(strong[number].excerpt.text))]
    missing = (text for word in parse(question).words if word.strength == 1 for text in _missing(word, pool))
    return Extract(chosen[: max(limit, 0)], list(dict.fromkeys(missing)))


def _candidates(pool: Pool, question: str, queries: list[Query], limit: int) -> Iterator[_Candidate]:
    """An excerpt from each of the best passages, where what it quotes covers enough of a query."""
    scorers = [pool.scorer(query) for query in queries if _is_touched(query, pool)]
    matches = pool.scores(queries, limit) if scorers else {}
    for number in sorted(matches, key=lambda number: (-matches[number], number))[: _CANDIDATES + limit]:
        passage, profile = pool.passages[number], pool.profiles[number]
        scorer = max(scorers, key=lambda scorer: scorer.coverage(profile))
        if not _covers(scorer, profile) or is_boilerplate(passage.text, passage.span.heading):
            continue
        units = window(passage, scorer, answer_signs(question))
        quoted = {*profile.title, *profile.heading, *(term for unit in units for term in unit.terms)}
        if _covers(scorer, quoted):
            score = matches[number] ** 0.7 * _directness(units) * _standing(passage, scorer, question)
            excerpt = Excerpt(passage, units[0].start, units[-1].end)
            yield _Candidate(number, excerpt, score, _aboutness(profile, scorer.query))


def _is_touched(query: Query, pool: Pool) -> bool:
    """A question that names things, none of which is ever mentioned, is about something else."""
    names = [word for word in query.words if word.is_name]
    return not names or not all(_missing(name, pool) for name in names)


def _covers(scorer: Scorer, held: Container[str]) -> bool:
    """Half of a short query must be there. No passage holds half of a long one, so less is asked of those."""
    length = sum(strength == 1 for strength in scorer.query.strengths.values())
    return scorer.coverage(held) >= 0.5 * min((4 / max(length, 1)) ** 0.5, 1)


def _directness(units: list[Unit]) -> float:
    """More for quoted text that itself matches, holds the kind of answer wanted, and backs it with a list or table."""
    best = max(units, key=lambda unit: unit.worth)
    answers = max(unit.answers for unit in units if unit is best or unit.shape != "prose" or unit.worth > 0.25)
    is_backed = units[0].shape == "prose" and units[0].worth > 0.7 * best.worth and units[-1].shape in ("item", "row")
    # Code with nothing to introduce it, or an introduction to something that is not there.
    is_fragment = units[0].shape == "code" or units[-1].text.endswith((":", "："))
    return (0.6 + best.worth) * (1 + answers) * (1.3 if is_backed else 1) * (0.6 if is_fragment else 1)


def _standing(passage: Passage, scorer: Scorer, question: str) -> float:
    """A summary speaks for its document, if that is what was asked about. Rejected ideas and open issues do not."""
    if ASIDES.search(passage.span.heading) and not ASIDES.search(question):
        return 0.7
    if any(sign.search(passage.span.heading) for sign, _ in answer_signs(question)):
        return 1.3  # "Motivation", for a question that asks why
    if SUMMARIES.fullmatch(passage.span.heading) or passage.id.endswith(".1"):
        return 1 + 0.3 * scorer.coverage(set(terms(passage.title))) ** 2
    return 1


def _aboutness(profile: Profile, query: Query) -> float:
    """A number in a question, such as a version or a year, picks out what has it in a title or heading.

    Rarity cannot see that: the number that a long document is named for is in every one of its passages.
    """
    numbers = [term for term in query.strengths if term[:1].isdigit()]
    labels = {*profile.title, *profile.heading}
    return mean(1 if term in labels else 0.5 if term in profile else 0.3 for term in numbers) if numbers else 1


def _missing(word: KeyWord, pool: Pool) -> list[str]:
    """The word, if nothing holds it; of unspaced text, the stretches that no known pair of characters covers."""
    if not IS_UNSPACED(word.text):
        term = word_terms(word.text)[0]
        return [] if any(map(pool.holders, (term, *near_synonyms().get(term, ())))) else [word.text]
    held = {at + side for at in range(len(word.text) - 1) if pool.holders(word.text[at : at + 2]) for side in (0, 1)}
    runs = [list(run) for is_held, run in groupby(range(len(word.text)), held.__contains__) if not is_held]
    return [word.text[run[0] : run[-1] + 1] for run in runs if len(run) > 1]
