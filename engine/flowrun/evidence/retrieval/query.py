"""Raw text as a query: its key words, and how much each says."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

from flowrun.evidence.retrieval.terms import IS_UNSPACED, WORD, terms, word_terms
from flowrun.evidence.retrieval.vocabulary import (
    ANSWER_KINDS,
    NEAR_SYNONYMS,
    STOP_WORDS,
    UNSPACED_STOP_WORDS,
    WEAK_WORDS,
)

MAX_TERMS = 128
WEAK = 0.4
_LONE_CHARACTER = 0.25
_OPENS_SENTENCE = re.compile(r"(?:^|[.?!:\n])\W*$")


@dataclass(frozen=True)
class KeyWord:
    text: str  # as it was written
    strength: float
    is_name: bool


@dataclass(frozen=True)
class Query:
    words: tuple[KeyWord, ...]
    strengths: dict[str, float]  # by term
    pairs: tuple[tuple[str, str], ...]  # terms that stand next to each other


@lru_cache(maxsize=256)
def parse(text: str) -> Query:
    words = key_words(text) or [KeyWord(word, WEAK, False) for word in WORD.findall(text)]
    strengths: dict[str, float] = {}
    sequence = []
    for word in words:
        for term in word_terms(word.text):
            is_lone = len(term) == 1 and len(word.text) > 1 and IS_UNSPACED(term)  # one character of a longer run
            if len(strengths) < MAX_TERMS:
                strengths[term] = max(strengths.get(term, 0), _LONE_CHARACTER if is_lone else word.strength)
                if not is_lone:
                    sequence.append(term)
    return Query(tuple(words), strengths, tuple(dict.fromkeys(pairwise(sequence))))


@lru_cache(maxsize=256)
def answer_signs(question: str) -> list[tuple[re.Pattern[str], float]]:
    """What an answer to this kind of question tends to hold, and how sure a sign each is."""
    signs = []
    for kind in ANSWER_KINDS:
        if asked := re.search(kind.question, question[:1000], re.I):
            thing = re.escape(asked[1].removesuffix("s")) if asked.lastindex else ""
            signs.append((re.compile(kind.answer.replace("THING", thing), re.I), kind.sureness))
    return signs


def key_words(text: str) -> list[KeyWord]:
    text = UNSPACED_STOP_WORDS.sub(" ", text)
    capitals_tell = sum(word[0].islower() for word in text.split()) > 1  # not in Title Case or UPPER CASE
    words = []
    for found in WORD.finditer(text):
        word, before = found[0], text[max(found.start() - 6, 0) : found.start()]
        capital_is_usual = word[1:].islower() and _OPENS_SENTENCE.search(before)
        is_name = capitals_tell and word[0].isupper() and not capital_is_usual
        if word.casefold() not in STOP_WORDS or (is_name and word != "I"):
            is_weak = word.casefold() in STOP_WORDS or len(word) == 1 or word_terms(word)[0] in _weak_terms()
            words.append(KeyWord(word, WEAK if is_weak and not is_name else 1, is_name))
    return words


@cache
def _weak_terms() -> frozenset[str]:
    return frozenset(terms(" ".join(WEAK_WORDS)))


@cache
def near_synonyms() -> dict[str, tuple[str, ...]]:
    groups = [dict.fromkeys(terms(line)) for line in NEAR_SYNONYMS.splitlines()]
    return {term: tuple(other for other in group if other != term) for group in groups for term in group}
