"""Runs that are accepted now and run when there is room, here or on a cluster. No crash loses one."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from flowrun.api.launcher import options_to_go_on
from flowrun.api.options import Options
from flowrun.api.results import Result
from flowrun.errors import FlowrunError, UsageError
from flowrun.store import Entry, RunBusy, StoreError
from flowrun.store.records import GOING

if TYPE_CHECKING:
    from flowrun.api.engine import Engine, FlowName

logger = logging.getLogger("flowrun")

_SWEEP_SECONDS = 5
_POLL_SECONDS = 0.2


class Scheduler(Protocol):
    """Sees to it that `Queue.work` is called for a run, somewhere, until the run is no longer going."""

    async def schedule(self, run_id: str) -> None: ...

    async def stop(self, run_id: str) -> None:
        """Its new status is in the store already, which has shut its holder out. This only saves it the trouble."""

    async def aclose(self) -> None: ...


class Queue:
    def __init__(self, engine: "Engine") -> None:
        self._engine, self._store = engine, engine.store
        self._sweeper: asyncio.Task[None] | None = None

    @cached_property
    def _scheduler(self) -> Scheduler:
        return LocalScheduler(self._engine)

    async def open(self) -> None:
        """Take up, from now on, every accepted run that nobody is running."""
        await self._sweep()
        self._sweeper = self._sweeper or asyncio.create_task(self._keep_sweeping())

    async def _sweep(self) -> None:
        for run_id in await self._store.unattended():
            await self._scheduler.schedule(run_id)

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            try:
                await self._sweep()
            except FlowrunError as error:
                logger.warning("cannot look for unattended runs: %s", error)

    async def submit(
        self, flow: "FlowName", inputs: Mapping[str, Any] | None = None, /, *, run_id: str = "", **options: Any
    ) -> str:
        """Check the inputs, and store the run. Its files stay in the store. A `run_id` that exists is left as it is.

        The model, documents and search are checked where it runs, since only that machine may have them.
        """
        chosen = replace(Options.given(**options), out="")
        loaded = await self._engine.load(flow, chosen.entry)
        record = await self._engine.launcher.describe(loaded, inputs or {}, chosen, run_id)
        await self._store.create_run(replace(record, status="queued"), loaded.bundle.data)
        await self._scheduler.schedule(record.id)
        return record.id

    async def proceed(self, run: str, answer: Any = None) -> None:
        """Queue a run that is paused, has failed, or waits for this answer."""
        record = await self._store.run(run)
        if record.status in ("queued", "running") and answer is None:
            return
        await self._store.enqueue(options_to_go_on(record, answer).put_in(record))
        await self._scheduler.schedule(record.id)

    async def stop(self, run: str, status: Literal["paused", "cancelled"]) -> None:
        record = await self._store.run(run)
        # A run that waits holds no process, and pausing it would only lose its question.
        stoppable = (*GOING, "paused", *(("waiting",) if status == "cancelled" else ()))
        if record.status != status and not await self._store.stop(record.id, status, stoppable):
            raise UsageError(f"run {record.id} cannot be {status}: it is {(await self._store.run(run)).status}")
        await self._scheduler.stop(record.id)

    async def follow(self, run: str, after: int = 0) -> AsyncIterator[Entry]:
        """A run's journal from a cursor, as it grows on any machine, until the run is no longer going."""
        run_id = (await self._store.run(run)).id
        while True:
            is_going = await self._store.is_going(run_id)
            for entry in (entries := await self._store.entries(run_id, after, limit=500)):
                after = entry.seq
                yield entry
            if not entries and not is_going:
                return
            if not entries:
                await self._pause(run_id)

    async def wait(self, run: str) -> Result:
        run_id = (await self._store.run(run)).id
        while await self._store.is_going(run_id):
            await self._pause(run_id)
        return await self._engine.result(run_id)

    async def _pause(self, run_id: str) -> None:
        held = self._engine.launcher.active.get(run_id)
        await (asyncio.wait([held.ended], timeout=_POLL_SECONDS) if held else asyncio.sleep(_POLL_SECONDS))

    async def work(self, run_id: str, force: bool = False) -> None:
        """One attempt at an accepted run, in this process. With `force` it is taken from whoever holds it."""
        launcher, record = self._engine.launcher, await self._store.run(run_id)
        if record.status not in GOING:
            return
        options = Options(**record.options)
        try:
            program = await launcher.program_of(record)
            if not options.settled:
                await self._engine.host.settle(options, program)
        except StoreError:
            raise
        except FlowrunError as error:
            outcome = {"error": str(error), "bad_usage": isinstance(error, UsageError)}
            await self._store.stop(run_id, "failed", GOING, outcome)
            return
        record = options.put_in(record)
        run = await launcher.launch(record, program, await self._store.acquire(record, force))
        try:
            await run.result()
        finally:
            await run.stop()

    async def aclose(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
        if "_scheduler" in vars(self):
            await self._scheduler.aclose()


class LocalScheduler:
    """Runs in this process, a bounded number at a time."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._slots = engine, asyncio.Semaphore(engine.settings.slots)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()

    async def schedule(self, run_id: str) -> None:
        self._again.add(run_id)
        if run_id not in self._tasks:
            self._tasks[run_id] = asyncio.create_task(self._work(run_id))

    async def _work(self, run_id: str) -> None:
        """An answer may come while the attempt that asked is still winding up, so it looks once more."""
        try:
            while run_id in self._again:
                self._again.discard(run_id)
                async with self._slots:
                    with contextlib.suppress(RunBusy):
                        await self._engine.queue.work(run_id)
        except FlowrunError as error:
            logger.warning("run %s could not be taken up, and will be tried again: %s", run_id, error)
        finally:
            del self._tasks[run_id]

    async def stop(self, run_id: str) -> None:
        if run := self._engine.launcher.active.get(run_id):
            await run.stop()

    async def aclose(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
