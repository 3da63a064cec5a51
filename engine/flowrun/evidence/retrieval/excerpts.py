"""The evidence brief's answer to one question: the sentences that say most about it, word for word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from flowrun.evidence.readers import sentence_spans
from flowrun.evidence.retrieval.boilerplate import is_boilerplate, is_furniture
from flowrun.evidence.retrieval.query import KeyWord, near_synonyms, parse
from flowrun.evidence.retrieval.ranking import Pool, Seen
from flowrun.evidence.retrieval.scoring import Scorer
from flowrun.evidence.retrieval.terms import IS_UNSPACED, terms, word_terms
from flowrun.evidence.retrieval.vocabulary import ANSWER_KINDS
from flowrun.evidence.source import Passage

_CANDIDATES = 60
_ENOUGH_COVERAGE = 0.45  # of the question's weight, for a passage to be shown at all
_ENOUGH_OF_BEST = 0.6
_USUAL, _LONGEST = 280, 700  # characters in an excerpt, apart from a list or table that it introduces
_REFERS_BACK = re.compile(
    r"(?:This|That|These|Those|It|Its|They|He|She|Such|However|But|Instead|So|Thus)\b|[这该其它但]"
)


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


@dataclass(frozen=True)
class _Sentence:
    start: int
    end: int
    line: str  # the paragraph, list item, row or line of code that it stands in
    worth: float
    answers: bool  # it holds the kind of thing that the question asks for


def extract(question: str, queries: Sequence[str], passages: Sequence[Passage], limit: int) -> Extract:
    """The excerpts that answer `question`, best first. Weak matches are left out, so there may be none."""
    pool = Pool(passages)
    parsed = [parse(query) for query in queries or [question]]
    scorers = [pool.scorer(query) for query in parsed]
    kinds = [kind.answer for kind in ANSWER_KINDS if kind.question.search(question)]
    matches = pool.scores(parsed, limit)
    excerpts, scores = {}, {}
    for number in sorted(matches, key=lambda number: (-matches[number], number))[: _CANDIDATES + limit]:
        passage, profile = passages[number], pool.profiles[number]
        scorer = max(scorers, key=lambda scorer: scorer.coverage(profile))
        if scorer.coverage(profile) < _ENOUGH_COVERAGE or is_boilerplate(passage.text, passage.span.heading):
            continue
        sentences = _sentences(passage, scorer, kinds)
        first, last = _window(sentences)
        excerpt = Excerpt(
            passage, passage.span.start + sentences[first].start, passage.span.start + sentences[last].end
        )
        excerpts[number] = excerpt
        scores[number] = matches[number] * _quality(sentences[first : last + 1])
    enough, seen = _ENOUGH_OF_BEST * max(scores.values(), default=0), Seen()
    ranked = [excerpts[number] for number in pool.spread(scores) if scores[number] >= enough]
    chosen = [excerpt for excerpt in ranked if seen.add(terms(excerpt.text))][: max(limit, 0)]
    missing = (text for word in parse(question).words if word.strength == 1 for text in _missing(word, pool))
    return Extract(chosen, list(dict.fromkeys(missing)))


def _sentences(passage: Passage, scorer: Scorer, kinds: list[re.Pattern[str]]) -> list[_Sentence]:
    text, sentences = passage.text, []
    for start, end in sentence_spans(text):
        line = text[text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
        answers = any(kind.search(text[start:end]) for kind in kinds)
        worth = scorer.coverage(set(terms(text[start:end]))) * (1.3 if answers else 1) + 0.1 * answers
        sentences.append(_Sentence(start, end, line, 0 if is_furniture(line) else worth, answers))
    return sentences


def _window(sentences: list[_Sentence]) -> tuple[int, int]:
    """The best sentence, grown by those around it that add to it or that it cannot be read without."""
    first = last = max(range(len(sentences)), key=lambda number: sentences[number].worth)
    best = sentences[first].worth
    while last + 1 < len(sentences) and sentences[last + 1].end - sentences[first].start <= _LONGEST:
        if sentences[last + 1].worth < best / 2 and sentences[last].end - sentences[first].start > _USUAL:
            break
        last += 1
    return first, last


def _quality(window: list[_Sentence]) -> float:
    return (1 + max(sentence.worth for sentence in window)) * (1.3 if any(s.answers for s in window) else 1)


def _missing(word: KeyWord, pool: Pool) -> list[str]:
    """The word, if nothing holds it; of unspaced text, the stretches that no known pair of characters covers."""
    if not IS_UNSPACED(word.text):
        term = word_terms(word.text)[0]
        return [] if any(map(pool.holders, (term, *near_synonyms().get(term, ())))) else [word.text]
    held = {at + side for at in range(len(word.text) - 1) if pool.holders(word.text[at : at + 2]) for side in (0, 1)}
    runs = [list(run) for is_held, run in groupby(range(len(word.text)), held.__contains__) if not is_held]
    return [word.text[run[0] : run[-1] + 1] for run in runs if len(run) > 1]
