"""Rate limits and retries, for pages and search backends alike."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import monotonic
from typing import TypeVar

from flowrun.tools.web.limits import Limits

T = TypeVar("T")


class Trouble(Exception):
    """A request failed. The message is a short cause."""


class Transient(Trouble):
    """Another attempt may succeed."""


class Pace:
    """One server's rate limit: `requests` at once, started `interval` apart once a first `burst` is used up."""

    def __init__(self, limits: Limits, requests: int, interval: float = 0, burst: int = 1) -> None:
        self.interval = interval
        self._longest_wait, self._burst = limits.longest_wait, burst
        self._slots, self._queue = asyncio.Semaphore(requests), asyncio.Lock()
        self._latest_turn = self._held_until = self._shut_until = -math.inf
        self._shut_for = ""

    @asynccontextmanager
    async def turn(self, counted: bool = True) -> AsyncIterator[None]:
        """Wait for a turn, first come first served. One that is not `counted` does not delay the next."""
        async with self._slots:
            async with self._queue:
                while (delay := self._delay()) > 0:
                    await asyncio.sleep(min(delay, 0.1))  # a reply may change the interval meanwhile
                if counted:
                    self._latest_turn = max(self._latest_turn + self.interval, monotonic())
            yield

    def hold(self, seconds: float) -> None:
        """Keep every caller back, as the server asked."""
        self._held_until = max(self._held_until, monotonic() + seconds)
        if seconds > self._longest_wait:
            self.shut(seconds - self._longest_wait, f"it asks for a wait of {seconds:.0f} s")

    def shut(self, seconds: float, cause: str) -> None:
        """Fail every caller at once, for a time."""
        self._shut_until, self._shut_for = max(self._shut_until, monotonic() + seconds), cause

    def _delay(self) -> float:
        now = monotonic()
        if now < self._shut_until:
            raise Trouble(self._shut_for)
        due = self._latest_turn + self.interval
        return max(self._held_until, due - (self._burst - 1) * self.interval) - now


async def with_retries(attempt: Callable[[], Awaitable[T]], limits: Limits) -> T:
    """Try again after `Transient` trouble, a bounded number of times."""
    for failures in range(limits.attempts - 1):
        try:
            return await attempt()
        except Transient:
            await asyncio.sleep(limits.backoff * 3**failures)
    return await attempt()
