"""A bounded pool of child processes, for work that is heavy on the CPU or may crash.

`multiprocessing` would import the caller's main script again in each child, and cannot end one stuck task.
"""

import asyncio
import contextlib
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from flowrun.errors import NodeError

T = TypeVar("T")

# Standard output is set aside for replies, because some libraries print. The child ends when its parent does.
# Importing and laying out make a great many objects that live on, so garbage is looked for rarely.
_CHILD = """
import gc, os, pickle, sys
gc.set_threshold(200_000, 5, 5)
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = pickle.load(sys.stdin.buffer)
while sys.stdin.buffer.peek(1):
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        reply = pickle.dumps((True, function(*arguments)))
    except Exception as error:
        ours = type(error).__module__.startswith("flowrun.")
        reply = pickle.dumps((False, error if ours else f"{type(error).__name__}: {error}"))
    replies.write(len(reply).to_bytes(8) + reply)
    replies.flush()
os._exit(0)
"""


class WorkerError(NodeError):
    """A child process crashed, ran out of time, or met an error that is not one of flowrun's."""


@dataclass
class _Child:
    process: asyncio.subprocess.Process
    modules: set[str] = field(default_factory=set)

    @classmethod
    async def start(cls) -> "_Child":
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-c", _CHILD, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
        )
        assert process.stdin
        process.stdin.write(pickle.dumps(sys.path))
        return cls(process)

    async def call(self, function: Callable[..., T], arguments: tuple[object, ...]) -> tuple[bool, T]:
        assert self.process.stdin and self.process.stdout
        self.modules.add(function.__module__)
        self.process.stdin.write(pickle.dumps((function, arguments)))
        await self.process.stdin.drain()
        size = int.from_bytes(await self.process.stdout.readexactly(8))
        reply: tuple[bool, T] = pickle.loads(await self.process.stdout.readexactly(size))
        return reply

    async def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.communicate()


class Workers:
    """Runs module-level functions in child processes, which start on first use."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or min(max(os.cpu_count() or 2, 2), 8)
        self._slots = asyncio.Semaphore(self.size)
        self._idle: list[_Child] = []

    async def run(self, function: Callable[..., T], *arguments: object, timeout: float = 120) -> T:
        """Return `function(*arguments)`. flowrun's own errors are raised as they are, others as `WorkerError`."""
        async with self._slots:
            # A child that has imported the function's module is up to a second ahead of the others.
            self._idle.sort(key=lambda child: function.__module__ in child.modules)
            child = self._idle.pop() if self._idle else await _Child.start()
            try:
                async with asyncio.timeout(timeout):
                    succeeded, result = await child.call(function, arguments)
            except BaseException as error:
                await child.stop()
                if isinstance(error, TimeoutError):
                    raise WorkerError(f"it took over {timeout:g} s") from None
                if isinstance(error, EOFError | ConnectionError):
                    raise WorkerError(f"its process crashed (status {child.process.returncode})") from None
                raise
            self._idle.append(child)
        if succeeded:
            return result
        raise result if isinstance(result, Exception) else WorkerError(result)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().stop()
