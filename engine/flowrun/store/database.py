"""What the store needs of a database, and the two threads that keep it off the event loop."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from flowrun.store.errors import Unreachable

T = TypeVar("T")

_BATCH = 128


class Transaction(Protocol):
    now: float  # by the database's clock, the only one that all machines share
    for_update: str  # ends a SELECT whose rows nobody else may change before the commit

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        """Returns a cursor. `?` marks a parameter."""


Work = Callable[[Transaction], T]


class Connection(Protocol):
    """Opened on first use, and used from one thread."""

    def transact(self, work: Work[T], write: bool) -> T:
        """All of `work` or none. It may be called more than once, and takes effect once."""

    def close(self) -> None: ...


class Lane:
    """One connection and its thread. Jobs are done in order, and those that have piled up share one commit."""

    def __init__(self, connection: Connection, write: bool) -> None:
        self._connection, self._write = connection, write
        self._jobs: deque[tuple[Work[Any], asyncio.Future[Any]]] = deque()
        self._thread = ThreadPoolExecutor(1, "flowrun-store")

    def __call__(self, work: Work[T]) -> asyncio.Future[T]:
        """It is carried out even if the caller is cancelled."""
        done = asyncio.get_running_loop().create_future()
        self._jobs.append((work, done))
        self._thread.submit(self._do_next)
        return done

    def _do_next(self) -> None:
        if jobs := [self._jobs.popleft() for _ in range(min(len(self._jobs), _BATCH))]:
            works, futures = zip(*jobs, strict=True)
            outcomes = self._outcomes(works)
            with contextlib.suppress(RuntimeError):  # the loop has closed
                futures[0].get_loop().call_soon_threadsafe(_deliver, futures, outcomes)

    def _outcomes(self, works: Sequence[Work[Any]]) -> list[Any]:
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
