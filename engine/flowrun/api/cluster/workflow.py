"""One run, as Temporal sees it: an id, and attempts at it. A run that waits or is paused has no open workflow."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

TASK_QUEUE = "flowrun"
ATTEMPT = "attempt"
HEARTBEAT_SECONDS = 2
# A run that is handed to a worker which has just frozen waits twice this long.
SILENCE_SECONDS = 6


@workflow.defn(name="flowrun", sandboxed=False)
class RunWorkflow:
    """Signals only make it look at the store once more, so neither their number nor their order matters."""

    def __init__(self) -> None:
        self._look_again = True
        self._attempt: asyncio.Task[None] | None = None

    @workflow.run
    async def run(self, run_id: str) -> None:
        while self._look_again:
            self._look_again = False
            self._attempt = workflow.start_activity(
                ATTEMPT,
                run_id,
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=timedelta(seconds=SILENCE_SECONDS),
                retry_policy=RetryPolicy(timedelta(seconds=0.2), backoff_coefficient=1),
            )
            try:
                await self._attempt
            except ActivityError:
                if not self._look_again:
                    raise

    @workflow.signal
    def go(self) -> None:
        """An answer may come while the attempt that asked for it is still winding up."""
        self._look_again = True

    @workflow.signal
    def stop(self) -> None:
        """Cancelling the whole workflow would lose a run that is resumed straight after its pause."""
        self._look_again = True
        if self._attempt:
            self._attempt.cancel()
