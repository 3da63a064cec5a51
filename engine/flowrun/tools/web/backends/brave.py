"""Brave's search API."""

import html
import json
import re
from datetime import date

from flowrun.tools.web.backends.base import Backend, found
from flowrun.tools.web.client import Reply
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.queries import with_sites
from flowrun.tools.web.results import Found


class Brave(Backend):
    name = "brave"
    endpoint = "https://api.search.brave.com/res/v1/web/search"
    key_variable = "BRAVE_API_KEY"
    interval = 1.1  # the slowest plan's, until a reply tells us the key's own

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        days = f"{filters.since or date(1970, 1, 1)}to{filters.until or date.today()}"
        parameters = {
            "q": with_sites(query, filters, characters=400, words=50),
            "count": min(limit, 20),
            "text_decorations": False,
            "freshness": days if filters.since or filters.until else None,
        }
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        reply = json.loads(await self.ask(parameters, headers=headers))
        if not reply.keys() & {"web", "query"}:
            raise LookupError("neither results nor an account of the query")
        return found(
            (_plain(result.get("title")), result.get("url"), _plain(result.get("description")), result.get("page_age"))
            for result in (reply.get("web") or {}).get("results") or ()
        )

    def inspect(self, reply: Reply) -> None:
        if reply.status in (401, 403) or (reply.status == 422 and b"SUBSCRIPTION_TOKEN_INVALID" in reply.body):
            raise self.refused_key()
        if reply.status == 402 or (reply.status == 429 and re.search(rb"QUOTA_LIMITED|USAGE_LIMIT", reply.body)):
            raise self.spent_quota()
        # The header has a number for each window, and the first window is one second.
        if per_second := re.match(r"[1-9]\d{0,5}", reply.headers.get("x-ratelimit-limit", "")):
            self.pace.interval = self.interval / int(per_second[0])
        if reply.status == 429:
            self.pace.hold(self.interval)


def _plain(text: str | None) -> str:
    return html.unescape(text or "")
