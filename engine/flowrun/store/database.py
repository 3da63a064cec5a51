"""What the store needs of a database, and the two threads that keep it off the event loop."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from flowrun.store.errors import Unreachable

T = TypeVar("T")

_BATCH = 128
# Handing a job to the thread and back costs about as much as a quick commit.
_QUICK_SECONDS = 0.0005


class Transaction(Protocol):
    now: float  # by the database's clock, the only one that all machines share
    for_update: str  # ends a SELECT whose rows nobody else may change before the commit

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        """Returns a cursor. `?` marks a parameter."""


Work = Callable[[Transaction], T]


class Connection(Protocol):
    """Opened on first use, and used by one thread at a time."""

    is_embedded: bool

    def transact(self, work: Work[T], write: bool) -> T:
        """All of `work` or none. It may be called more than once, and takes effect once."""

    def close(self) -> None: ...


class Lane:
    """One connection and its thread. Jobs are done in order, and those that have piled up share one commit.

    In a tight run of quick writes to an embedded database, each is made on the spot instead.
    """

    def __init__(self, connection: Connection, write: bool) -> None:
        self._connection, self._write = connection, write
        self._jobs: deque[tuple[Work[Any], asyncio.Future[Any]]] = deque()
        self._thread = ThreadPoolExecutor(1, "flowrun-store")
        self._is_busy, self._last_began = False, 0.0

    def __call__(self, work: Work[T]) -> asyncio.Future[T]:
        """It is carried out even if the caller is cancelled."""
        done = asyncio.get_running_loop().create_future()
        is_tight = time.monotonic() - self._last_began < _QUICK_SECONDS
        if is_tight and self._write and self._connection.is_embedded and not (self._jobs or self._is_busy):
            _deliver([done], self._outcomes([work]))
        else:
            self._jobs.append((work, done))
            self._thread.submit(self._do_next)
        return done

    def _do_next(self) -> None:
        if self._jobs:
            self._is_busy = True  # before the jobs leave the queue, so that the lane never looks idle
            jobs = [self._jobs.popleft() for _ in range(min(len(self._jobs), _BATCH))]
            works, futures = zip(*jobs, strict=True)
            outcomes = self._outcomes(works)
            self._is_busy = False
            with contextlib.suppress(RuntimeError):  # the loop has closed
                futures[0].get_loop().call_soon_threadsafe(_deliver, futures, outcomes)

    def _outcomes(self, works: Sequence[Work[Any]]) -> list[Any]:
        self._last_began = time.monotonic()
        try:
            return self._connection.transact(lambda transaction: [work(transaction) for work in works], self._write)
        except Exception as error:  # noqa: BLE001 (it is raised where the job came from)
            if len(works) == 1 or isinstance(error, Unreachable):
                return [error] * len(works)
        # One job's failure must not undo the others.
        return [self._outcomes([work])[0] for work in works]

    async def aclose(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._connection.close)
        self._thread.shutdown()


def _deliver(futures: Sequence[asyncio.Future[Any]], outcomes: Sequence[Any]) -> None:
    for future, outcome in zip(futures, outcomes, strict=True):
        if not future.cancelled():
            (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)


def marks(values: Sequence[Any]) -> str:
    return f"({', '.join('?' * len(values))})"
