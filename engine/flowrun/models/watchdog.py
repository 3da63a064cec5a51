"""Timing out a request that has gone silent, but not one that is waiting its turn at the server."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic

KEEP_ALIVE_TIMEOUTS = 6  # for how many time-outs a stream of nothing but keep-alives is believed


@dataclass(eq=False)
class Flight:
    """A request that has been sent."""

    sent: float = field(default_factory=monotonic)
    heard: float = 0.0  # when the last part of its answer came; 0 before the first
    kept_alive: float = 0.0  # when any byte last came
    limit: asyncio.Timeout = field(default_factory=lambda: asyncio.timeout(None))
    over: asyncio.Event = field(default_factory=asyncio.Event)

    def end_in(self, seconds: float) -> None:
        if not self.limit.expired():
            self.limit.reschedule(asyncio.get_running_loop().time() + seconds)


class Watchdog:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._flights: list[Flight] = []  # oldest first
        self._landed: deque[Flight] = deque()  # those whose answers may still explain another's wait

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[Flight]:
        """Raises `TimeoutError` once the flight has been silent for too long."""
        flight, loop = Flight(), asyncio.get_running_loop()
        alarm: asyncio.TimerHandle

        def check() -> None:
            nonlocal alarm
            if (left := self._deadline(flight) - monotonic()) > 0:
                alarm = loop.call_later(left, check)
            else:
                flight.end_in(0)

        self._flights.append(flight)
        alarm = loop.call_later(self.timeout, check)
        try:
            async with flight.limit:
                yield flight
        finally:
            alarm.cancel()
            self._land(flight)

    async def wait_for_oldest(self) -> None:
        if self._flights:
            await self._flights[0].over.wait()

    def _deadline(self, flight: Flight) -> float:
        heard = max(flight.sent, flight.heard)
        if not flight.heard:
            # It may stand in the server's queue, so answers to those who could be ahead of it break the silence.
            # Much later arrivals do not count, or a lost request would wait for ever on a busy engine.
            ahead = (other for other in (*self._flights, *self._landed) if other.sent < flight.sent + self.timeout)
            heard = max(heard, *(other.heard for other in ahead))
        return min(max(heard, flight.kept_alive) + self.timeout, heard + self.timeout * KEEP_ALIVE_TIMEOUTS)

    def _land(self, flight: Flight) -> None:
        self._flights.remove(flight)
        flight.over.set()
        self._landed.append(flight)
        while self._landed and self._landed[0].heard < monotonic() - self.timeout:
            self._landed.popleft()
