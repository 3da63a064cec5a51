"""Runs a flow's Python in Monty: no files, network, clock or randomness, and limits on time, memory and output."""

import asyncio
from typing import TYPE_CHECKING, Any

from flowrun.errors import NodeError
from flowrun.flow.data import plain

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty

MAX_SECONDS = 3
MAX_MEMORY = 256 * 2**20
MAX_PRINTED = 64 * 2**10


class CodeError(NodeError):
    """Sandboxed code raised an exception or broke a limit."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Sandbox:
    """A pool of Monty processes, started on first use. No state passes from one call to the next."""

    def __init__(self) -> None:
        self._pool: AsyncMonty | None = None
        self._starting = asyncio.Lock()

    async def run(self, code: str, inputs: dict[str, Any]) -> tuple[Any, int]:
        """The value of the last expression of `code`, as JSON, and its size."""
        return plain((await self.execute(code, inputs))[0])

    async def execute(self, code: str, inputs: dict[str, Any]) -> tuple[Any, str]:
        """The value of the last expression of `code`, not yet bounded, and what the code printed."""
        import pydantic_monty as monty

        pool = self._pool or await self._start()
        printed = monty.CollectString(MAX_PRINTED)
        try:
            async with pool.checkout(
                limits={"max_feed_duration_secs": MAX_SECONDS, "max_memory": MAX_MEMORY, "max_total_sleep_secs": 0},
                # There is no host to call, so these are refused.
                os_policy={"datetime": "call_host", "random_start": "call_host", "sleep": "call_host"},
            ) as session:
                return await session.feed_run(code, inputs=inputs, print_callback=printed), printed.output
        except monty.MontyCrashedError:
            raise CodeError(f"it broke the sandbox's limit of {MAX_SECONDS} s or {MAX_MEMORY // 2**20} MB") from None
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            frames = error.traceback()
            raise CodeError(error.display("type-msg")[:500], frames[-1].line if frames else None) from None
        except (monty.MontyError, ValueError, TypeError, RuntimeError) as error:
            raise CodeError(str(error)[:500]) from None

    async def _start(self) -> "AsyncMonty":
        from pydantic_monty import AsyncMonty

        async with self._starting:
            # The CPU clock, so that a busy machine does not fail code that a quiet one would run.
            self._pool = self._pool or await AsyncMonty(execution_clock="cpu", request_timeout=60).__aenter__()
        return self._pool

    async def aclose(self) -> None:
        if pool := self._pool:
            self._pool = None
            await pool.__aexit__(None, None, None)
