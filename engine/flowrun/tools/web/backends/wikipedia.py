"""Wikipedia's own search, in the edition that suits the query."""

import html
import json
import re
from urllib.parse import quote

from flowrun.tools.web.backends.base import Backend, explanation, found
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.pace import Transient
from flowrun.tools.web.queries import FILLER, keywords, shorten
from flowrun.tools.web.results import Found

# The first that matches wins: Japanese also has Chinese characters, and Ukrainian and Persian add letters to a script.
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\uac00-\ud7af]",
    "zh": "[\u4e00-\u9fff]",
    "uk": "[іїєґ]",
    "ru": "[а-я]{2}",
    "fa": "[پچژگکی]",
    "ar": "[\u0621-\u064a]",
    "he": "[\u05d0-\u05ea]",
    "hi": "[\u0900-\u097f]",
    "th": "[\u0e00-\u0e7f]",
    "el": "[ά-ώ]{4}",  # single Greek letters are symbols
}
_OTHER_SMALL_WORDS = {
    "de": "der die das des und ist sind wie warum welche ein eine für im zu",
    "fr": "le la les de des du et est une quel quelle pourquoi dans sur en",
    "es": "el la los las de del y es una qué cómo cuál por para en",
    "pt": "o os de da do das dos é uma que como qual em no na para",
    "it": "il la gli di del della delle è una che perché quale nel sono",
    "nl": "de het een van en wat hoe waarom welke zijn voor niet",
}
_SMALL_WORDS = {"en": FILLER} | {language: frozenset(words.split()) for language, words in _OTHER_SMALL_WORDS.items()}


class Wikipedia(Backend):
    name = "wikipedia"
    endpoint = "https://{edition}.wikipedia.org/w/api.php"
    requests, interval, burst = 3, 0.35, 3

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        edition = _edition(query, filters)
        query = shorten(query, characters=240, words=16)  # it takes 300, with the ORs
        small = _SMALL_WORDS.get(edition, ())
        words = [word for word in keywords(query) if word.isupper() or word.lower() not in small] or query.split()
        # An article must hold every word, which few do for a long query.
        result = await self._find(edition, " ".join(words), limit)
        return result if result.hits or len(words) == 1 else await self._find(edition, " OR ".join(words), limit)

    async def _find(self, edition: str, terms: str, limit: int) -> Found:
        parameters = {"action": "query", "list": "search", "srsearch": terms, "srlimit": min(limit, 50)}
        body = await self.ask({**parameters, "format": "json"}, url=self.endpoint.replace("{edition}", edition))
        reply = json.loads(body)
        if "error" in reply:
            raise Transient(f"answered with an error{explanation(body)}")
        return found(
            (
                article["title"],
                f"https://{edition}.wikipedia.org/wiki/" + quote(article["title"].replace(" ", "_"), safe="/:(),!*;@$"),
                html.unescape(re.sub(r"<[^<>]*>", "", article.get("snippet") or "")),
                article.get("timestamp"),
            )
            for article in reply["query"]["search"]
        )


def _edition(query: str, filters: Filters) -> str:
    """That of the query's language, unless the allowed domains name only others."""
    language = _language(query)
    named = (re.fullmatch(r"(?!www\.)([a-z-]+)\.wikipedia\.org", domain) for domain in filters.allow_domains)
    allowed = [found[1] for found in named if found]
    return allowed[0] if allowed and language not in allowed else language


def _language(query: str) -> str:
    """By script, else by small words. English is the largest edition, so another needs two words on its side."""
    query = query.lower()
    words = set(re.findall(r"\w+", query))
    votes = {language: len(words & small) for language, small in _SMALL_WORDS.items()}
    if votes["en"] < 2:  # else it is English that quotes a foreign name
        for language, letters in _SCRIPTS.items():
            if re.search(letters, query):
                return language
    likeliest = max(votes, key=lambda language: votes[language])
    return likeliest if votes[likeliest] >= 2 else "en"
