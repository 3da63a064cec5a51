"""arXiv's API. A hit is the paper's PDF, since the abstract page holds no more than the snippet."""

from datetime import date
from xml.etree import ElementTree

from flowrun.tools.web.backends.base import Backend, found
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.pace import Transient, Trouble
from flowrun.tools.web.queries import keywords, shorten, tidy
from flowrun.tools.web.results import Found


class Arxiv(Backend):
    name = "arxiv"
    endpoint = "https://export.arxiv.org/api/query"
    requests, interval = 1, 3  # its terms of use

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        words = keywords(shorten(query, characters=200, words=16))
        if not words:
            raise Trouble("the query has no word to search for")
        terms = [f"all:{word}" if word.isalnum() else f'all:"{word}"' for word in words]
        result = await self._find(" AND ".join(terms), limit, filters)
        return result if result.hits or len(terms) == 1 else await self._find(" OR ".join(terms), limit, filters)

    async def _find(self, terms: str, limit: int, filters: Filters) -> Found:
        if filters.since or filters.until:
            since, until = filters.since or date(1991, 1, 1), filters.until or date.today()
            terms = f"({terms}) AND submittedDate:[{since:%Y%m%d}0000 TO {until:%Y%m%d}2359]"
        body = await self.ask({"search_query": terms, "max_results": min(limit, 50), "sortBy": "relevance"})
        try:
            feed = ElementTree.fromstring(body)
        except ElementTree.ParseError as error:
            raise ValueError(error) from None
        entries = [
            {part.tag.rpartition("}")[2]: part.text or "" for part in entry} for entry in feed.findall("{*}entry")
        ]
        if entries and "/api/errors" in entries[0]["id"]:
            raise Trouble(f"answered with an error ({tidy(entries[0].get('summary', ''))[:200]})")
        if not entries and feed.findtext("{*}totalResults", "").strip() != "0":
            raise Transient("answered with an empty feed")
        return found(
            (entry.get("title"), _pdf_url(entry["id"]), entry.get("summary"), entry.get("published"))
            for entry in entries
        )


def _pdf_url(abstract_url: str) -> str:
    return abstract_url.strip().replace("http://arxiv.org/", "https://arxiv.org/").replace("/abs/", "/pdf/")
