"""The command that runs a cluster's queued runs."""

from typing import TYPE_CHECKING

import click

from flowrun.cli.terminal import show, with_engine

if TYPE_CHECKING:
    from flowrun import Engine


@click.command()
def worker() -> None:
    """Run a cluster's queued runs, FLOWRUN_SLOTS at a time."""
    with_engine(_work)


async def _work(engine: "Engine") -> None:
    import asyncio
    import signal

    from flowrun.api.cluster.worker import work
    from flowrun.gateway.logs import log_as_json

    log_as_json()
    loop, told_to_end = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(told_to_end.set))
    await work(engine, told_to_end, lambda: show(f"flowrun is working, with {engine.settings.slots} slots"))


COMMANDS = [worker]
