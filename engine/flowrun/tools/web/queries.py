"""Fitting a query to a search backend."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date

from flowrun.tools.web.filters import Filters

_LONGEST_READ = 10_000
_MOST_SITES = 6
_ENGLISH = """a about after all also an and any are as at be been between but by can could did do does explain find for
from give had has have how i if in into is it its me my of on or our please should so tell than that the their them
then there these they this those to us vs was we were what when where which who why will with would you your"""
FILLER = frozenset(_ENGLISH.split())


def tidy(query: str) -> str:
    """One line, without control characters or broken Unicode."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", " ", query[:_LONGEST_READ]).split())


def shorten(query: str, characters: int, words: int) -> str:
    """The query if it fits. Else its questions come first, filler words and repeats go, and the end is cut."""
    if len(query) <= characters and len(query.split()) <= words:
        return query
    sentences = re.split(r"(?<=[.?!])\s+|(?<=[。？！])", query)
    sentences.sort(key=lambda sentence: not sentence.endswith(("?", "？")))
    kept = " ".join((keywords(" ".join(sentences)) or query.split())[:words])
    if len(kept) <= characters:
        return kept
    whole_words = kept[: characters + 1].rpartition(" ")[0]
    return whole_words if len(whole_words) > characters // 2 else kept[:characters]


def keywords(query: str) -> list[str]:
    """The words that carry the meaning, each once, and free of any backend's operators."""
    # `\w` alone would cut Hindi and Thai words at their vowel signs.
    plain = "".join(c if unicodedata.category(c)[0] in "LMN" or c in ".-+#'’_" else " " for c in query)
    words: dict[str, str] = {}
    for word in plain.split():
        word = re.sub(r"['’]s$", "", word.lstrip(".-+#'’_").rstrip(".-'’_"))
        is_acronym = len(word) > 1 and word.isupper() and word not in ("AND", "OR")  # WHO, US, IT
        if word and word not in ("NOT", "ANDNOT") and (is_acronym or word.lower() not in FILLER):
            words.setdefault(word.lower(), word)
    return list(words.values())


def with_sites(query: str, filters: Filters, characters: int, words: int) -> str:
    """The query for a web search engine, shortened to leave room for the domain filters that it can take."""
    allowed = [f"site:{domain}" for domain in filters.allow_domains]
    if len(allowed) > _MOST_SITES:
        operators = ""
    elif allowed:
        operators = " OR ".join(allowed)
    else:
        operators = " ".join(f"-site:{domain}" for domain in filters.block_domains[:_MOST_SITES])
    if not operators or len(operators) > characters // 2:
        return shorten(query, characters, words)
    return f"{shorten(query, characters - len(operators) - 1, words - len(operators.split()))} {operators}"


def without_bangs(query: str) -> str:
    """Drop the marks of `!images`, `:fr` and `<3`, which a search engine would take for orders."""
    return re.sub(r"(?<!\S)[!:<\\]+", "", query).strip() or "?"


def period_since(since: date | None, periods: Sequence[tuple[int, str]]) -> str | None:
    """The name of the shortest of a backend's periods (days, name) that reaches back to the date."""
    if not since:
        return None
    return next((name for days, name in periods if (date.today() - since).days < days), None)
