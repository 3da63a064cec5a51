"""Runs that are accepted now and run when there is room, here or on a cluster. No crash loses one."""

import asyncio
import contextlib
import itertools
import logging
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from flowrun.api.crashes import MAX_CRASHES, Crashes
from flowrun.api.launcher import options_to_go_on
from flowrun.api.options import Options
from flowrun.api.results import Result
from flowrun.api.running import Run, failure
from flowrun.errors import FlowrunError, Halt, UsageError
from flowrun.store import Entry, RunBusy, RunRecord, StoreDamaged, StoreError
from flowrun.store.records import GOING

if TYPE_CHECKING:
    from flowrun.api.engine import Engine, FlowName

logger = logging.getLogger("flowrun")

_SWEEP_SECONDS = 5
_POLL_SECONDS = 0.2
_KEEPS_CRASHING = (
    f"the process that held this run died or froze {MAX_CRASHES} times at the same step; "
    "look in its log for a faulty plug-in or a lack of memory, and then resume the run"
)


class Scheduler(Protocol):
    """Sees to it that `Queue.work` is called for a run, somewhere, until the run is no longer going."""

    async def schedule(self, run_id: str) -> None: ...

    async def stop(self, run_id: str) -> None:
        """Its new status is in the store already, which has shut its holder out. This only saves it the trouble."""

    async def aclose(self) -> None: ...


class Queue:
    def __init__(self, engine: "Engine") -> None:
        self._engine, self._store = engine, engine.store
        self._crashes = Crashes(engine.store)
        self._sweeper: asyncio.Task[None] | None = None

    @cached_property
    def scheduler(self) -> Scheduler:
        settings = self._engine.settings
        if bool(settings.database_url) != bool(settings.temporal_address):
            missing = "FLOWRUN_TEMPORAL_ADDRESS" if settings.database_url else "FLOWRUN_DATABASE_URL"
            raise UsageError(f"a cluster needs both PostgreSQL and Temporal; set {missing} too, or neither")
        if not settings.temporal_address:
            return LocalScheduler(self._engine)
        from flowrun.api.cluster.scheduler import TemporalScheduler

        return TemporalScheduler(settings.temporal_address, self._store)

    def _check_settings(self) -> None:
        """Half a cluster is refused before anything is stored."""
        _ = self.scheduler

    async def open(self) -> None:
        """Take up, from now on, every accepted run that nobody is running. Wrong settings or store show here."""
        self._check_settings()
        await self._store.count_going()
        self._sweeper = self._sweeper or asyncio.create_task(self._keep_sweeping())

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                for run_id in await self._store.unattended():
                    await self.scheduler.schedule(run_id)
            except FlowrunError as error:
                logger.warning("cannot take up the unattended runs: %s", error)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _schedule(self, run_id: str) -> None:
        """The run is accepted, since it is in the store. If this fails, a sweep will find it."""
        try:
            await self.scheduler.schedule(run_id)
        except FlowrunError as error:
            logger.warning("run %s will be scheduled later: %s", run_id, error, extra={"run_id": run_id})

    async def submit(
        self, flow: "FlowName", inputs: Mapping[str, Any] | None = None, /, *, run_id: str = "", **options: Any
    ) -> str:
        """Check the inputs, and store the run. Its files stay in the store. A `run_id` that exists is left as it is.

        The model, documents and search are checked where it runs, since only that machine may have them.
        """
        self._check_settings()
        if run_id == "last" or not re.fullmatch("[a-z0-9]{0,64}", run_id):
            raise UsageError('a run_id is up to 64 digits and small letters, and not "last"')
        chosen = replace(Options.given(**options), out="")
        loaded = await self._engine.load(flow, chosen.entry)
        record = await self._engine.launcher.describe(loaded, inputs or {}, chosen, run_id)
        await self._store.create_run(replace(record, status="queued"), loaded.bundle.data)
        await self._schedule(record.id)
        return record.id

    async def proceed(self, run: str, answer: Any = None) -> None:
        """Queue a run that is paused, has failed, or waits for this answer."""
        self._check_settings()
        record = await self._store.run(run)
        if record.status in ("running", "waiting") and answer is None:
            return
        options = options_to_go_on(record, answer)
        if record.status != "queued":
            await self._crashes.forget(record.id)
            await self._store.enqueue(options.put_in(record))
        await self._schedule(record.id)

    async def stop(self, run: str, status: Literal["paused", "cancelled"]) -> None:
        self._check_settings()
        run_id = (await self._store.run(run)).id
        # A run that waits holds no process, and pausing it would only lose its question.
        stoppable = (*GOING, "paused", "waiting") if status == "cancelled" else GOING
        if await self._store.stop(run_id, status, stoppable):
            await self.scheduler.stop(run_id)
        elif (found := (await self._store.run(run_id)).status) != status:
            raise UsageError(f"run {run_id} cannot be {status}: it is {found}")

    async def follow(self, run: str, after: int = 0) -> AsyncIterator[Entry]:
        """A run's journal from a cursor, as it grows on any machine, until the run is no longer going."""
        run_id = (await self._store.run(run)).id
        for seconds in _pauses():
            is_going, last_seq = await self._store.progress(run_id)
            while after < last_seq:
                for entry in await self._store.entries(run_id, after, limit=500):
                    after = entry.seq
                    yield entry
            if not is_going:
                return
            await self._pause(run_id, seconds)

    async def wait(self, run: str) -> Result:
        run_id, pauses = (await self._store.run(run)).id, _pauses()
        while await self._store.is_going(run_id):
            await self._pause(run_id, next(pauses))
        return await self._engine.result(run_id)

    async def _pause(self, run_id: str, seconds: float) -> None:
        held = self._engine.launcher.active.get(run_id)
        await (asyncio.wait([held.ended], timeout=seconds) if held else asyncio.sleep(seconds))

    async def work(self, run_id: str, force: bool = False) -> None:
        """One attempt at an accepted run, in this process. With `force` it is taken from whoever holds it."""
        async with self._crashes.counting(run_id) as crashes:
            try:
                record = await self._store.run(run_id)
                if record.status in GOING and (run := await self._begin(record, force, crashes)):
                    await _see_through(run)
            except StoreDamaged as error:
                await self._store.stop(run_id, "failed", GOING, {"error": str(error)})

    async def _begin(self, record: RunRecord, force: bool, crashes: int) -> Run | None:
        """A run that cannot begin is failed, under a lease: another process, which has the key, may be running it."""
        launcher, options, lease = self._engine.launcher, Options(**record.options), None
        try:
            if crashes >= MAX_CRASHES:
                raise Halt(_KEEPS_CRASHING)
            program = await launcher.program_of(record)
            if not options.settled:
                await self._engine.host.settle(options, program)
            elif options.docs and force:  # this machine's index of them may be older than the run
                await self._engine.host.library(options.docs).refresh()
            lease = await self._store.acquire(options.put_in(record), force)
            return await launcher.launch(options.put_in(record), program, lease)
        except (StoreError, RunBusy):
            raise
        except Exception as error:  # noqa: BLE001 (or it would be tried again for ever)
            outcome = failure(record.id, error)
            await self._store.release(lease or await self._store.acquire(record, force), "failed", outcome)
            logger.info("run %s failed: %s", record.id, outcome["error"], extra={"run_id": record.id})
            return None

    async def aclose(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            await asyncio.wait([self._sweeper])
        if "scheduler" in vars(self):
            await self.scheduler.aclose()


async def _see_through(run: Run) -> None:
    """If this is cancelled, the run is interrupted."""
    logger.info("run %s taken up", run.id, extra={"run_id": run.id})
    try:
        await run.result()
    finally:
        result = await run.stop()
        ending = f"stopped: {result.error}" if result.error else result.status
        logger.info("run %s %s", run.id, ending, extra={"run_id": run.id})


def _pauses() -> Iterator[float]:
    """Short at first, for the run that is over at once."""
    return itertools.chain((0.01, 0.02, 0.05, 0.1), itertools.repeat(_POLL_SECONDS))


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
                async with self._slots:
                    self._again.discard(run_id)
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
