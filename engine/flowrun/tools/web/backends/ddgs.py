"""The ddgs library, which reads public search engines' result pages and needs no key."""

import asyncio
from collections.abc import Callable
from typing import Any

from flowrun.tools.web.backends.base import Backend, found
from flowrun.tools.web.client import TooSlow
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.pace import Transient, Trouble
from flowrun.tools.web.queries import period_since, with_sites, without_bangs
from flowrun.tools.web.results import Found
from flowrun.tools.web.tasks import in_background

_PERIODS = ((1, "d"), (7, "w"), (28, "m"), (365, "y"))
_CONTROL_QUERY = "weather"
_BLOCKED = "its search engines are blocking or out of reach; wait, or choose another --search"
_REST_SECONDS = 20
# These two only look up a title, and would go on answering while every real search engine blocks us.
_ENCYCLOPEDIAS = ("wikipedia", "grokipedia")


class Ddgs(Backend):
    name = "ddgs"
    requests, interval, burst = 3, 1, 3
    _blocks_in_a_row = 0

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        query = with_sites(without_bangs(query), filters, characters=399, words=32)
        period = period_since(filters.since, _PERIODS)
        search = await in_background(_searcher)

        async def ask(query: str, period: str | None) -> list[dict[str, Any]]:
            try:
                async with self.pace.turn(), asyncio.timeout(self.limits.seconds):
                    results = await in_background(lambda: search(query, period, limit))
            except TimeoutError:
                raise TooSlow(self.limits.seconds) from None
            if results:
                self._blocks_in_a_row = 0
            return results

        # ddgs reports a block as "no results". Believe it only before and after a query that did find some.
        if not (results := await ask(query, period)):
            if not await ask(_CONTROL_QUERY, None):
                self._blocks_in_a_row += 1
                if self._blocks_in_a_row > self.limits.attempts:  # asking on would only prolong the block
                    self.pace.shut(_REST_SECONDS, _BLOCKED)
                raise Transient(_BLOCKED)
            results = await ask(query, period)
        return found((result.get("title"), result.get("href"), result.get("body"), None) for result in results)


def _searcher() -> Callable[[str, str | None, int], list[dict[str, Any]]]:
    from ddgs import DDGS
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException

    engines = ",".join(sorted(name for name in ENGINES["text"] if name not in _ENCYCLOPEDIAS))
    if not engines:
        raise Trouble("this version of ddgs has no search engine; pip install --upgrade ddgs")
    client = DDGS(timeout=8)

    def search(query: str, period: str | None, limit: int) -> list[dict[str, Any]]:
        try:
            return client.text(query, timelimit=period, max_results=limit, backend=engines)
        except DDGSException:  # also how it says that there were no results
            return []

    return search
