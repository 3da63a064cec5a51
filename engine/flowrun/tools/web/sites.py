"""Being a polite visitor: each host's rate limit and robots.txt, which all runs share."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from time import monotonic

import httpx

from flowrun.tools.web.client import PRODUCT, Client, Reply, place_of
from flowrun.tools.web.dial import Refused
from flowrun.tools.web.guard import Guard
from flowrun.tools.web.limits import Limits
from flowrun.tools.web.pace import Pace, Trouble, with_retries
from flowrun.tools.web.robots import Robots
from flowrun.tools.web.tasks import Shared
from flowrun.tools.web.urls import DEFAULT_PORTS, host_of, normalise_url

_SITES_REMEMBERED = 4096
_LONGEST_URL = 8000
_ROBOTS_BYTES = 500 * 1024
_ROBOTS_REDIRECTS = 5
_ROBOTS_SECONDS = 24 * 3600
_OUTAGE_SECONDS = 30
_LONGEST_CRAWL_DELAY = 5
_ACCEPT = {"Accept": "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8"}


def checked_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """The URL that a user's text or a redirect's target stands for, if it is one that may be asked for."""
    if len(text) > _LONGEST_URL:
        raise Refused(f"a URL of over {_LONGEST_URL} characters")
    try:
        url = base.join(text).copy_with(fragment=None) if base else httpx.URL(normalise_url(text))
    except (httpx.InvalidURL, ValueError):
        raise Refused("not a valid URL") from None
    if url.scheme not in DEFAULT_PORTS:
        raise Refused("not an http or https URL")
    if url.userinfo:
        raise Refused("a URL with a user name or password")
    host = host_of(str(url))  # as the filters see it, which must be the host connected to
    if not host or host != url.raw_host.decode().rstrip(".") or not (url.port is None or 0 < url.port < 65536):
        raise Refused("not a valid URL")
    return url


@dataclass
class _Known:
    """What a site's robots.txt says, or why it could not be had."""

    robots: Robots | str = ""
    until: float = 0


class Sites:
    """Sends page requests through the guard, at each host's pace, where robots.txt allows."""

    def __init__(self, guard: Guard, limits: Limits) -> None:
        self._guard, self._limits = guard, limits
        self._client = Client(guard)
        self._requests = asyncio.Semaphore(limits.requests)
        self._asking: Shared[None] = Shared()
        # Tables that make an entry on first use, and forget the sites that were visited longest ago.
        self._pace_for = lru_cache(_SITES_REMEMBERED)(self._new_pace)
        self._known_of = lru_cache(_SITES_REMEMBERED)(lambda _robots_url: _Known())

    def is_own(self, url: httpx.URL) -> bool:
        return self._guard.is_own(*place_of(url))

    async def get(self, url: httpx.URL, size_limit: Callable[[int, httpx.Headers], int]) -> Reply:
        robots = await self._robots(url)
        if not robots.allows(url.raw_path.decode()):
            raise Trouble("robots.txt forbids it")
        if not self.is_own(url):
            pace = self._pace(url)
            pace.interval = max(pace.interval, min(robots.crawl_delay, _LONGEST_CRAWL_DELAY))
        return await self._get(url, size_limit)

    async def aclose(self) -> None:
        await self._asking.aclose()
        await self._client.aclose()

    async def _get(
        self, url: httpx.URL, size_limit: Callable[[int, httpx.Headers], int], counted: bool = True
    ) -> Reply:
        async def attempt() -> Reply:
            pace = self._pace(url)
            async with pace.turn(counted), self._requests:
                seconds = self._limits.seconds
                reply = await self._client.send(url, seconds=seconds, size_limit=size_limit, headers=_ACCEPT)
                reply.raise_if_transient(pace)
                return reply

        return await with_retries(attempt, self._limits)

    def _pace(self, url: httpx.URL) -> Pace:
        host, port = place_of(url)
        return self._pace_for(host.rstrip(".").removeprefix("www."), port if self.is_own(url) else None)

    def _new_pace(self, _host: str, own_port: int | None) -> Pace:
        if own_port:
            return Pace(self._limits, self._limits.own_host_requests)
        return Pace(self._limits, self._limits.host_requests, self._limits.host_interval)

    async def _robots(self, page: httpx.URL) -> Robots:
        url = page.copy_with(raw_path=b"/robots.txt")
        known = self._known_of(url)

        async def ask() -> None:
            try:
                known.robots, known.until = await self._read_robots(url), monotonic() + _ROBOTS_SECONDS
            except Refused:
                raise
            except Trouble as trouble:
                # RFC 9309: while the file is unreachable, everything is forbidden.
                known.robots, known.until = f"{trouble} (asking for robots.txt)", monotonic() + _OUTAGE_SECONDS

        if known.until <= monotonic():
            await self._asking.run(str(url), ask)
        if isinstance(known.robots, str):
            raise Trouble(known.robots)
        return known.robots

    async def _read_robots(self, url: httpx.URL) -> Robots:
        async def get(url: httpx.URL) -> Reply:
            return await self._get(url, lambda *_: _ROBOTS_BYTES, counted=False)

        reply = await get(url)
        seconds = reply.seconds
        with contextlib.suppress(Refused):  # a redirect that may not be followed leads to no rules
            for _ in range(_ROBOTS_REDIRECTS):
                if reply.location and seconds < self._limits.seconds:
                    reply = await get(url := checked_url(reply.location, url))
                    seconds += reply.seconds
        if reply.status >= 500:
            raise Trouble(f"answered {reply.status}")
        whole_lines = reply.body.rpartition(b"\n")[0] if reply.cut else reply.body
        return Robots.parse(whole_lines, PRODUCT) if 200 <= reply.status < 300 else Robots()
