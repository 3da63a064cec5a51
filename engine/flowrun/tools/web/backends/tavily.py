"""Tavily's search API."""

import json
from datetime import timedelta

from flowrun.tools.web.backends.base import Backend, found
from flowrun.tools.web.client import Reply
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.queries import shorten
from flowrun.tools.web.results import Found

_LOWEST_SCORE = 0.3


class Tavily(Backend):
    name = "tavily"
    endpoint = "https://api.tavily.com/search"
    key_variable = "TAVILY_API_KEY"
    interval, burst = 0.75, 20  # a development key allows 100 a minute

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        until = filters.until
        if until and until == filters.since:  # it refuses a range that starts and ends on one day
            until += timedelta(days=1)
        request = {
            "query": shorten(query, characters=399, words=80),
            "search_depth": "basic",
            "max_results": min(limit, 20),
            "include_domains": filters.allow_domains or None,
            "exclude_domains": filters.block_domains[:150] or None,
            "start_date": filters.since and filters.since.isoformat(),
            "end_date": until and until.isoformat(),
        }
        reply = json.loads(await self.ask(post=request, headers={"Authorization": f"Bearer {self.key}"}))
        return found(
            (result.get("title"), result.get("url"), result.get("content"), result.get("published_date"))
            for result in reply["results"]
            if result.get("score") is None or result["score"] >= _LOWEST_SCORE
        )

    def inspect(self, reply: Reply) -> None:
        if reply.status == 401:
            raise self.refused_key()
        if reply.status in (432, 433):
            raise self.spent_quota()
