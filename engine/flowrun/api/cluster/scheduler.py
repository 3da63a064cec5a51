"""Hands run ids to Temporal."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import cache

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError

from flowrun.api.cluster.workflow import SILENCE_SECONDS, TASK_QUEUE, RunWorkflow
from flowrun.errors import Halt, UsageError
from flowrun.store import Store

# Temporal is told again of a run that is still unattended after this long, in case it has lost its own data.
REMINDER_SECONDS = 300
_CALL_SECONDS = 3


class TemporalError(Halt):
    """Temporal did not answer, or refused."""


class TemporalScheduler:
    def __init__(self, address: str, store: Store) -> None:
        if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", address.strip(), re.ASCII):
            raise UsageError("setting temporal_address (FLOWRUN_TEMPORAL_ADDRESS): write it as HOST:PORT")
        self._address, self._store = address.strip(), store
        self._client: Client | None = None

    @contextlib.asynccontextmanager
    async def calling(self, seconds: float = _CALL_SECONDS) -> AsyncIterator[Client]:
        """The namespace, TLS and API key come from Temporal's own variables, such as TEMPORAL_NAMESPACE."""
        try:
            async with asyncio.timeout(seconds):
                if not self._client:
                    config = ClientConfig.load_client_connect_config(disable_file=True)
                    config["target_host"] = self._address
                    self._client = await Client.connect(**config, runtime=_runtime())
                yield self._client
        except (RPCError, RuntimeError, TimeoutError) as error:
            raise self.failure(error) from None

    def failure(self, error: Exception) -> TemporalError:
        # A failed connection comes as a dump of nested Rust errors, whose last message is the cause.
        messages = re.findall(r'message: "([^"]+)"', str(error))
        cause = messages[-1] if messages else str(error) or "no answer"
        return TemporalError(
            f"cannot use Temporal at {self._address}: {cause}; check that it is up, and FLOWRUN_TEMPORAL_ADDRESS"
        )

    async def schedule(self, run_id: str) -> None:
        async with self.calling() as client:
            await client.start_workflow(
                RunWorkflow.run,
                run_id,
                id=_workflow_id(run_id),
                task_queue=TASK_QUEUE,
                task_timeout=timedelta(seconds=SILENCE_SECONDS),
                start_signal="go",
                rpc_timeout=timedelta(seconds=_CALL_SECONDS),
            )
        await self._store.mark_scheduled(run_id, REMINDER_SECONDS)

    async def stop(self, run_id: str) -> None:
        with contextlib.suppress(TemporalError):  # it has no workflow, or its holder will find itself shut out
            async with self.calling() as client:
                await client.get_workflow_handle(_workflow_id(run_id)).signal(RunWorkflow.stop)

    async def aclose(self) -> None:
        """Temporal's client has nothing to close."""


@cache
def _runtime() -> Runtime:
    """By default Temporal's core logs to standard output, which may be carrying JSON or MCP."""
    logs = LoggingConfig(LoggingConfig.default.filter, LogForwardingConfig(logging.getLogger("temporalio")))
    return Runtime(telemetry=TelemetryConfig(logging=logs))


def _workflow_id(run_id: str) -> str:
    return f"flowrun-{run_id}"
