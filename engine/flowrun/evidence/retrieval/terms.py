"""Text as the terms that are matched: folded stems, and pairs of characters where words are not spaced."""

import re
import sys
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

from flowrun.evidence.readers.blocks import CJK

UNSPACED = f"{CJK}\u0e01-\u0e4e\uac00-\ud7a3"  # Thai too, and Korean, whose particles join their words
IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
# A run of unspaced text, a number with its separators, or a word with its combining marks.
WORD = re.compile(
    rf"[{UNSPACED}]+|\d+(?:[.,]\d+)+|[^\W_{UNSPACED}]+(?:[\u0300-\u036f\u0900-\u0963\u0980-\u0dff]+[^\W_{UNSPACED}]*)*"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")
_BRITISH = re.compile(r"(?<=\w{3})(?:our(?=s?$|ed$|ing$|al$|able$)|is(?=e[sd]?$|ing$|ations?$)|re(?=s?$)(?<=[tb]re))")
_AMERICAN = {"our": "or", "is": "iz", "re": "er"}


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(word_terms, WORD.findall(text))))


@lru_cache(maxsize=1 << 17)
def word_terms(word: str) -> tuple[str, ...]:
    if IS_UNSPACED(word):
        word = word.replace("的", "") or word  # so that 渡轮的票价 matches 渡轮票价
        return (*(sys.intern(first + second) for first, second in pairwise(word)), *map(sys.intern, word))
    if not word.isascii():
        word = _ACCENTS.sub("", unicodedata.normalize("NFKD", word))
    if word[:1].isdigit():
        return (_THOUSANDS.sub("", word.casefold()).replace(",", "."),)
    return (_stem(_BRITISH.sub(lambda ending: _AMERICAN[ending[0]], word.casefold())),)


def _stem(word: str) -> str:
    from Stemmer import Stemmer  # type: ignore[import-not-found, unused-ignore]

    # A stemmer must not be shared between threads, and costs a microsecond to make.
    return sys.intern(Stemmer("english", 0).stemWord(word))
