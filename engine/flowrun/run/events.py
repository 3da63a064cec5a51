"""What a run tells those who watch it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Event:
    """`kind` is started, stage, node, effect, streaming, source, message, notice, warning or ended."""

    kind: str
    run_id: str
    message: str
    data: dict[str, Any]


class Events:
    """Hands events to any number of watchers. One that comes late first gets the recent ones."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self._recent: deque[Event] = deque(maxlen=1000)
        self._queues: list[asyncio.Queue[Event]] = []

    @property
    def watched(self) -> bool:
        return bool(self._queues)

    def emit(self, kind: str, message: str = "", /, **data: Any) -> None:
        event = Event(kind, self.run_id, message, data)
        if kind not in ("node", "streaming"):
            self._recent.append(event)
        for queue in self._queues:
            queue.put_nowait(event)

    async def watch(self) -> AsyncIterator[Event]:
        queue: asyncio.Queue[Event] = asyncio.Queue()
        for event in self._recent:
            queue.put_nowait(event)
        self._queues.append(queue)
        try:
            while (event := await queue.get()).kind != "ended":
                yield event
            yield event
        finally:
            self._queues.remove(queue)
