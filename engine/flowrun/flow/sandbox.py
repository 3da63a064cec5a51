"""Runs a flow's Python in Monty: no files, network, clock or randomness, and limits on time, memory and output."""

import asyncio
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from flowrun.errors import NodeError
from flowrun.flow.data import plain

if TYPE_CHECKING:
    from pydantic_monty import Monty, MontySession

MAX_SECONDS = 3
MAX_MEMORY = 256 * 2**20
MAX_PRINTED = 64 * 2**10
_PROCESSES = min(os.cpu_count() or 1, 8)

# Monty hands over a range, a dict's keys or a function as its repr, which would pass for text. So a result goes
# through this first. A part that is shared is converted once. Built-ins are bound early, as code may reuse the names.
TO_DATA = """
def _data(value, seen, whole=(str, int, float, bytes, set, frozenset), isinstance=isinstance, id=id, type=type,
          list=list, dict=dict):
    if value is None or isinstance(value, whole):
        return value
    if id(value) not in seen:
        if isinstance(value, dict):
            data = {key: _data(item, seen) for key, item in value.items()}
        else:
            try:
                items = list(value)
            except TypeError:
                raise TypeError(f"a {type(value).__name__} is not a JSON value; give text, a number, a list or a dict")
            data = [_data(item, seen) for item in items]
        seen[id(value)] = value, data
    return seen[id(value)][1]
"""


class CodeError(NodeError):
    """Sandboxed code raised an exception or broke a limit."""

    def __init__(self, message: str, line: int | None = None, column: int = 1) -> None:
        super().__init__(message)
        self.line, self.column = line, column


def _open_pool() -> "Monty":
    from pydantic_monty import Monty

    # The CPU clock, where Monty has one, so that a busy machine does not fail code that a quiet one would run.
    clock: Any = "cpu" if sys.platform == "linux" else "wall"
    return Monty(execution_clock=clock, request_timeout=60, max_processes=_PROCESSES)


def _checkout(pool: "Monty") -> "MontySession":
    return pool.checkout(
        limits={"max_feed_duration_secs": MAX_SECONDS, "max_memory": MAX_MEMORY, "max_total_sleep_secs": 0},
        # There is no host to call, so these are refused.
        os_policy={"datetime": "call_host", "random_start": "call_host", "sleep": "call_host"},
    )


def _feed(pool: "Monty", code: str, inputs: dict[str, Any]) -> tuple[Any, str]:
    import pydantic_monty as monty

    printed = monty.CollectString(MAX_PRINTED)
    try:
        with _checkout(pool) as session:
            return session.feed_run(code, inputs=inputs, print_callback=printed), printed.output
    except monty.MontyCrashedError:
        raise CodeError(f"it broke the sandbox's limit of {MAX_SECONDS} s or {MAX_MEMORY // 2**20} MB") from None
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        place = [(frame.line, frame.column) for frame in error.traceback()][-1:]
        raise CodeError(_in_plain_words(error.display("type-msg")[:500]), *(place[0] if place else ())) from None
    except (monty.MontyError, ValueError, TypeError, RuntimeError) as error:
        raise CodeError(str(error)[:500]) from None


def _in_plain_words(message: str) -> str:
    if message.startswith("TimeoutError") and "limit" in message:
        return f"it ran for over the limit of {MAX_SECONDS} s"
    if message.startswith("MemoryError") and message.endswith(f"> {MAX_PRINTED} bytes"):
        return f"it printed over the limit of {MAX_PRINTED // 2**10} kB"
    if message.startswith("MemoryError"):
        return f"it used over the limit of {MAX_MEMORY // 2**20} MB"
    return message.replace(
        "NotImplementedError: The monty syntax parser does not yet support", "the sandbox does not support"
    )


def refusals(snippets: Iterable[str]) -> Iterator[CodeError | None]:
    """How Monty fails on each snippet, if it does. This blocks, so none of them may do any work."""
    with _open_pool() as pool:
        for snippet in snippets:
            try:
                _feed(pool, snippet, {})
            except CodeError as error:
                yield error
            else:
                yield None


class Sandbox:
    """A pool of Monty processes, started on first use. No state passes from one call to the next.

    Monty's own async pool is not used: its threads outlive it, and can abort the interpreter as it exits.
    """

    def __init__(self) -> None:
        self._running: tuple[Monty, ThreadPoolExecutor] | None = None

    async def run(self, code: str, inputs: dict[str, Any]) -> tuple[Any, int]:
        """The value of the last expression of `code`, as JSON, and its size."""
        return plain((await self.execute(code, inputs))[0])

    async def execute(self, code: str, inputs: dict[str, Any]) -> tuple[Any, str]:
        """The value of the last expression of `code`, not yet bounded, and what the code printed."""
        self._running = self._running or (_open_pool().__enter__(), ThreadPoolExecutor(_PROCESSES, "sandbox"))
        pool, threads = self._running
        return await asyncio.get_running_loop().run_in_executor(threads, _feed, pool, code, inputs)

    async def aclose(self) -> None:
        if self._running:
            (pool, threads), self._running = self._running, None
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)
            pool.__exit__(None, None, None)
