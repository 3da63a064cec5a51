"""Takes attempts from Temporal, as many at a time as there are slots."""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import timedelta

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.exceptions import ApplicationError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from flowrun.api.catalog import catalog
from flowrun.api.cluster.scheduler import TemporalScheduler
from flowrun.api.cluster.workflow import ATTEMPT, HEARTBEAT_SECONDS, SILENCE_SECONDS, TASK_QUEUE, RunWorkflow
from flowrun.api.engine import Engine
from flowrun.errors import FlowrunError, UsageError
from flowrun.store import RunBusy

logger = logging.getLogger("flowrun")

_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 0.5, 60


async def work(engine: Engine, until: asyncio.Event, announce: Callable[[], None]) -> None:
    """At the end, the runs in hand are interrupted, and other workers go on with them."""
    scheduler = engine.queue.scheduler
    if not isinstance(scheduler, TemporalScheduler):
        raise UsageError(
            "a worker needs a cluster: set FLOWRUN_DATABASE_URL and FLOWRUN_TEMPORAL_ADDRESS; "
            "on one machine, `flowrun serve` runs everything itself"
        )
    # What is wrong with this worker must stop it now, or it would fail every run that it is given.
    catalog()
    _ = engine.host.tools
    engine.host.choose("", "")
    engine.host.web.check(engine.settings.search)
    await engine.queue.open()
    async with scheduler.calling(seconds=30) as client:
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        worker = Worker(
            client,
            task_queue=TASK_QUEUE,
            workflows=[RunWorkflow],
            activities=[_Attempts(engine).attempt],
            max_concurrent_activities=engine.settings.slots,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
            # Whatever is kept for one worker, or handed to its open poll, waits for a timeout if it has frozen.
            max_cached_workflows=0,
            disable_eager_activity_execution=True,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        )
    try:
        async with worker:
            announce()
            await until.wait()
    except RuntimeError as error:
        raise scheduler.failure(error) from None


class _Attempts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @activity.defn(name=ATTEMPT)
    async def attempt(self, run_id: str) -> None:
        """Fails, to be retried, if the run is still going afterwards. The cause stays out of Temporal's history."""
        heartbeat = _Heartbeat(self._engine, run_id)
        try:
            if await self._finishes(run_id):
                return
        finally:
            heartbeat.stop()
        doublings = min(activity.info().attempt - 1, 10)
        delay = min(_FIRST_DELAY_SECONDS * 2**doublings, _LONGEST_DELAY_SECONDS)
        raise ApplicationError("the run was interrupted", next_retry_delay=timedelta(seconds=delay))

    async def _finishes(self, run_id: str) -> bool:
        try:
            await self._engine.queue.work(run_id, force=True)
            return not await self._engine.store.is_going(run_id)
        except FlowrunError as error:
            logger.warning("run %s could not be taken up: %s", run_id, error, extra={"run_id": run_id})
            return isinstance(error, UsageError) and not isinstance(error, RunBusy)  # the store has no such run
        except Exception:
            logger.exception("run %s met an error in flowrun", run_id, extra={"run_id": run_id})
            return False


class _Heartbeat:
    """It is a timer and not a task, so that after a freeze it comes before the run's next call."""

    def __init__(self, engine: Engine, run_id: str) -> None:
        self._active, self._run_id = engine.launcher.active, run_id
        self._beat(time.monotonic())

    def _beat(self, last: float) -> None:
        # Temporal has given the run to another worker by now, which may have recorded that call already.
        if time.monotonic() - last > SILENCE_SECONDS and (run := self._active.get(self._run_id)):
            run.interrupt()
        activity.heartbeat()
        self._timer = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS / 2, self._beat, time.monotonic())

    def stop(self) -> None:
        self._timer.cancel()
