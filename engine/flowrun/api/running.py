"""A run while this process holds it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from flowrun.api.results import Result
from flowrun.errors import FlowrunError, NodeError, UsageError
from flowrun.flow.data import plain
from flowrun.run.events import Event
from flowrun.run.interpreter import run_program
from flowrun.run.state import Attempt, Waiting
from flowrun.store import RunRecord, StoreDamaged, StoreError
from flowrun.store.records import Status
from flowrun.store.store import LEASE_SECONDS

logger = logging.getLogger("flowrun")
logger.addHandler(logging.NullHandler())


class Run:
    """Iterate over it for its events, and await `result()` for how it ended."""

    def __init__(self, record: RunRecord, attempt: Attempt) -> None:
        self.id = record.id
        self._record, self._attempt = record, attempt
        self._work = asyncio.create_task(self._interpret())
        self.ended = asyncio.create_task(self._conclude())

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._attempt.events.watch()

    async def result(self) -> Result:
        """Wait until the run completes, fails, is stopped, or needs an answer."""
        return await asyncio.shield(self.ended)

    async def stop(self) -> Result:
        """Stop at once. What is in the journal stays, so the run can be resumed."""
        self.interrupt()
        return await self.result()

    def interrupt(self) -> None:
        """`stop`, without waiting."""
        self._work.cancel()

    async def _interpret(self) -> dict[str, Any]:
        record = self._record
        skipped = [(f"Skipped {line}", "skipped_files") for line in record.options["skipped"]]
        outputs: dict[str, Any] = plain(await run_program(self._attempt, record.inputs, skipped))[0]
        return outputs

    async def _conclude(self) -> Result:
        journal = self._attempt.journal
        status, outcome = await self._outcome()
        outcome["seconds"] = round(journal.clock, 3)
        try:
            if journal.lease:
                await journal.store.release(journal.lease, status, outcome)
        except StoreError as error:
            outcome = {"error": outcome.get("error") or str(error)}
        if "error" in outcome:
            status = "failed"
        self._attempt.events.emit("ended", outcome.get("error", ""), status=status)
        return Result.of(replace(self._record, status=status, outcome=outcome), journal.entries)

    async def _outcome(self) -> tuple[Status, dict[str, Any]]:
        try:
            await self._keep_lease()
            if self._work.cancelled():
                return "interrupted", {}
            return "completed", {"outputs": self._work.result()}
        except Waiting as waiting:
            return "waiting", {"question": waiting.question}
        except StoreDamaged as error:
            return "failed", failure(self.id, error)
        except StoreError as error:  # nothing is wrong with the run, so a queue will take it up again
            return "interrupted", {"error": str(error)}
        except Exception as error:  # noqa: BLE001
            return "failed", failure(self.id, error)

    async def _keep_lease(self) -> None:
        """Until the work has ended. If the lease is lost, so is the right to go on."""
        journal = self._attempt.journal
        try:
            while not (await asyncio.wait([self._work], timeout=LEASE_SECONDS / 3))[0]:
                if journal.lease:
                    await journal.store.renew(journal.lease)
        finally:
            self._work.cancel()
            await asyncio.wait([self._work])


def failure(run_id: str, error: Exception) -> dict[str, Any]:
    """The outcome of a run that this error has failed."""
    if isinstance(error, FlowrunError):
        kinds = {"bad_usage": isinstance(error, UsageError), "step_failed": isinstance(error, NodeError)}
        return {"error": str(error), **kinds}
    logger.error("run %s met an error in flowrun or a plug-in", run_id, exc_info=error, extra={"run_id": run_id})
    return {"error": f"an error in flowrun or a plug-in: {type(error).__name__}: {error}"}
