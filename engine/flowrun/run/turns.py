"""Keeps runs from holding up the event loop that they share with a server."""

import asyncio
import time
from collections import deque

_SLICE_SECONDS = 0.005


class Turns:
    """Runs go on for a few milliseconds in each pass of the loop. Those that come later wait, in order."""

    def __init__(self) -> None:
        self._slice_ends: float | None = None
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def take(self) -> None:
        if self._slice_ends is None:
            self._start_slice()
        elif time.monotonic() > self._slice_ends:
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn

    def _start_slice(self) -> None:
        self._slice_ends = time.monotonic() + _SLICE_SECONDS
        asyncio.get_running_loop().call_soon(self._next_pass)

    def _next_pass(self) -> None:
        """Lets a few go on, and comes back for the rest."""
        self._slice_ends = None
        for _ in range(min(len(self._waiting), 8)):
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
        if self._waiting:
            self._start_slice()
