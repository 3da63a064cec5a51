"""From a URL to a document, one hop at a time.

Runs share each hop and its cache entry. Each run follows the redirects itself, under its own filters.
"""

import asyncio
import contextlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import httpx

from flowrun.errors import NodeError
from flowrun.evidence.readers import read_document
from flowrun.evidence.source import Document
from flowrun.tools.web.cache import Cache
from flowrun.tools.web.client import VERSION, Reply, TooLarge, TooSlow
from flowrun.tools.web.dial import Refused
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.guard import Guard
from flowrun.tools.web.limits import Limits
from flowrun.tools.web.pace import Trouble
from flowrun.tools.web.results import FetchFailed, Page
from flowrun.tools.web.sites import Sites, checked_url
from flowrun.tools.web.tasks import Shared
from flowrun.workers import Workers

_SUCCESS = (200, 203)
_CHALLENGE_TITLE = re.compile(
    r"just a moment|attention required|access denied|client challenge|pardon our interruption|checking your browser"
    r"|(are you|making sure you.re not) a (ro)?bot|(robot|security) check\W*$|(human|bot) verification|安全验证",
    re.IGNORECASE,
)
_CHALLENGE_CHARACTERS = 1200


@dataclass(frozen=True)
class _Redirect:
    location: str
    seconds: float = 0


class Fetcher:
    def __init__(self, guard: Guard, home: Path, workers: Workers, limits: Limits) -> None:
        self._workers, self._limits = workers, limits
        self._sites, self._cache = Sites(guard, limits), Cache(home, limits)
        self._hops: Shared[Page | _Redirect] = Shared()

    async def fetch(self, url: str, filters: Filters) -> Page:
        try:
            page = await self._follow(checked_url(url), filters)
            if reason := filters.against_date(page.document.published):
                raise Refused(reason)
        except (Trouble, NodeError) as error:
            raise FetchFailed(str(error)) from None
        return page

    async def aclose(self) -> None:
        await self._hops.aclose()
        await self._sites.aclose()

    async def _follow(self, url: httpx.URL, filters: Filters) -> Page:
        seconds = 0.0
        for _ in range(self._limits.redirects + 1):
            if reason := filters.against_url(str(url)):
                raise Refused(reason)
            result = await self._hops.run(str(url), partial(self._hop, url))
            if isinstance(result, Page):
                return result
            if (seconds := seconds + result.seconds) > self._limits.seconds:
                raise TooSlow(self._limits.seconds)
            url = checked_url(result.location, url)
        raise Trouble(f"over {self._limits.redirects} redirects")

    async def _hop(self, url: httpx.URL) -> Page | _Redirect:
        # What came from a host in `allow_hosts` is found again only while the host is still there.
        key = f"{VERSION} {'own' if self._sites.is_own(url) else 'public'} {url}"
        if cached := await asyncio.to_thread(self._recall, key, url):
            return cached
        reply = await self._sites.get(url, self._size_limit)
        result = _Redirect(reply.location, reply.seconds) if reply.location else await self._read(url, reply)
        if "no-store" not in reply.headers.get("cache-control", "").lower():
            await asyncio.to_thread(self._remember, key, result)
        return result

    def _size_limit(self, status: int, headers: httpx.Headers) -> int:
        if status not in _SUCCESS:
            return 0
        kind = headers.get("content-type", "").lower().partition(";")[0].strip()
        if (medium := kind.partition("/")[0]) in ("image", "audio", "video", "font"):
            raise Trouble(f"not a document ({medium})")
        is_text = medium == "text" or kind.endswith(("/xml", "+xml", "json"))
        limit = self._limits.text_bytes if is_text else self._limits.document_bytes
        with contextlib.suppress(KeyError, ValueError):
            if int(headers["content-length"]) > limit:
                raise TooLarge(limit)
        return limit

    async def _read(self, url: httpx.URL, reply: Reply) -> Page:
        if reply.status not in _SUCCESS:
            raise Trouble(f"answered {reply.status}")
        if reply.cut:
            raise TooLarge(len(reply.body))
        fetched_at = datetime.now(UTC).isoformat(timespec="seconds")
        content_type = reply.headers.get("content-type", "")
        document = await self._workers.run(read_document, reply.body, str(url), content_type, timeout=60)
        if len(document.text) < _CHALLENGE_CHARACTERS and _CHALLENGE_TITLE.match(document.title):
            raise Trouble("answered with a challenge page")
        return Page(str(url), document, fetched_at)

    def _recall(self, key: str, url: httpx.URL) -> Page | _Redirect | None:
        match self._cache.get(key):
            case {"location": str(location)}:
                return _Redirect(location)
            case {"document": dict(document), "fetched_at": str(fetched_at)}:
                with contextlib.suppress(KeyError, TypeError):
                    return Page(str(url), Document.from_json(document), fetched_at)
        return None

    def _remember(self, key: str, result: Page | _Redirect) -> None:
        if isinstance(result, Page):
            self._cache.put(key, {"document": result.document.to_json(), "fetched_at": result.fetched_at})
        else:
            self._cache.put(key, {"location": result.location})
