"""Work that is shared between callers, and blocking work that a caller may walk away from."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Shared(Generic[T]):
    """Callers who want the same thing at once share one task, which is cancelled only when all of them have left."""

    def __init__(self) -> None:
        self._by_key: dict[str, asyncio.Task[T]] = {}
        self._waiting: Counter[str] = Counter()
        self._unfinished: set[asyncio.Task[T]] = set()

    async def run(self, key: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._by_key:
            self._by_key[key] = task = asyncio.create_task(work())
            self._unfinished.add(task)
            task.add_done_callback(self._forget)
        self._waiting[key] += 1
        try:
            return await asyncio.shield(self._by_key[key])
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key]
                self._by_key.pop(key).cancel()

    async def aclose(self) -> None:
        for task in self._unfinished:
            if not task.cancelling():  # a second cancellation would cut its clean-up short
                task.cancel()
        await asyncio.gather(*self._unfinished, return_exceptions=True)

    def _forget(self, task: asyncio.Task[T]) -> None:
        self._unfinished.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio would print an error that nobody was left to take


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a call that hangs on the network holds up neither other threads nor Ctrl-C."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:  # noqa: BLE001 - raised again in the caller
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
