"""The blocking entry: the async engine, run to the end of one attempt."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from flowrun.api.engine import Engine, FlowName
from flowrun.api.results import Result, RunFailed
from flowrun.api.running import Run
from flowrun.run.events import Event

Watcher = Callable[[Event], object]


def run_flow(
    flow: FlowName,
    inputs: Mapping[str, Any] | None = None,
    /,
    *,
    on_event: Watcher | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Run a flow until it completes or waits for an answer. Raises `RunFailed` if it fails."""
    return _block(lambda engine: engine.start(flow, inputs, **options), on_event, settings)


def resume_run(
    run: str,
    answer: Any = None,
    *,
    on_event: Watcher | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Go on with a run that was interrupted, has failed, or waits for this answer."""
    return _block(lambda engine: engine.resume(run, answer, **options), on_event, settings)


def _block(
    begin: Callable[[Engine], Awaitable[Run]], watcher: Watcher | None, settings: Mapping[str, Any] | None
) -> Result:
    async def attend() -> Result:
        async with Engine(**(settings or {})) as engine:
            run = await begin(engine)
            if watcher:
                async for event in run:
                    watcher(event)
            return await run.result()

    if _has_loop():  # as in a notebook
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(asyncio.run, attend()).result()
    else:
        result = asyncio.run(attend())
    if result.status == "failed":
        raise RunFailed(result)
    return result


def _has_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
