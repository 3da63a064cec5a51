"""SearXNG: the user's own metasearch server."""

import contextlib
import json

import httpx

from flowrun.errors import UsageError
from flowrun.tools.web.backends.base import Backend, found
from flowrun.tools.web.client import Reply
from flowrun.tools.web.dial import basic_login
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.pace import Transient, Trouble
from flowrun.tools.web.queries import period_since, tidy, with_sites, without_bangs
from flowrun.tools.web.results import Found
from flowrun.tools.web.urls import DEFAULT_PORTS, host_of, with_scheme

_PERIODS = ((1, "day"), (28, "month"), (365, "year"))


class Searxng(Backend):
    name = "searxng"
    requests = 32

    def check(self) -> None:
        self._url()

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        url = self._url()
        parameters = {
            "q": with_sites(without_bangs(query), filters, characters=399, words=50),
            "format": "json",
            "time_range": period_since(filters.since, _PERIODS),
        }
        login = {"Authorization": basic_login(url.username, url.password)} if url.userinfo else {}
        reply = json.loads(await self.ask(parameters, headers=login, url=url))
        silent = sorted(
            tidy(engine if isinstance(engine, str) else ": ".join(map(str, engine)))[:80]
            for engine in reply.get("unresponsive_engines") or ()
        )
        # With results, a few silent engines are the everyday state of a SearXNG server, and not worth a warning.
        if silent and not reply["results"]:
            raise Transient(f"its engines did not answer ({', '.join(silent[:5])})")
        return found((r.get("title"), r.get("url"), r.get("content"), r.get("publishedDate")) for r in reply["results"])

    def inspect(self, reply: Reply) -> None:
        if reply.status == 403:
            raise Trouble("answered 403; add json to search.formats in the server's settings.yml")
        if reply.status == 429 and not reply.retry_after:
            raise Transient("answered 429; if server.limiter is on in its settings.yml, turn it off")
        if reply.status in (401, 404) or reply.location:
            raise Trouble(f"answered {reply.status}; check FLOWRUN_SEARXNG_URL")

    def _url(self) -> httpx.URL:
        typed = with_scheme(self.endpoint or self.settings.searxng_url)
        with contextlib.suppress(httpx.InvalidURL, ValueError):
            url = httpx.URL(typed)
            if url.scheme in DEFAULT_PORTS and host_of(typed) and 0 <= (url.port or 0) < 65536:
                return url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
        raise UsageError("--search searxng needs your server's URL: set FLOWRUN_SEARXNG_URL=http://localhost:8080")
