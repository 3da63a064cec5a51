"""Commands that serve the installed bundles."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowrun.cli.terminal import show, with_engine
from flowrun.errors import UsageError

if TYPE_CHECKING:
    from flowrun import Engine
    from flowrun.gateway.service import Service

_OFFER = (
    click.option("--docs", multiple=True, metavar="[NAME=]PATH", help="A folder to offer. Without --search, no web."),
    click.option("--search", multiple=True, metavar="BACKEND", help="ddgs, searxng, tavily, brave, wikipedia, …"),
    click.option("--max-tokens", type=int, metavar="N", help="A cap on the tokens of each run."),
    click.option("--max-cost", type=float, metavar="USD", help="A cap on the cost of each run."),
    click.option(
        "--max-runs", type=click.IntRange(1), default=1000, show_default=True, help="How many may be queued or running."
    ),
)


def _with_offer(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OFFER):
        command = option(command)
    return command


@contextlib.contextmanager
def _needing_serve_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(f'this needs {error.name}; in flowrun\'s checkout, run: pip install ".[serve]"') from None


def _service(engine: "Engine", docs: tuple[str, ...], **limits: Any) -> "Service":
    from flowrun.api.options import Options
    from flowrun.gateway.logs import log_as_json
    from flowrun.gateway.offer import Offer, name_folders
    from flowrun.gateway.service import Service

    offer = Offer(name_folders(docs), **limits)
    Options.given(**offer.options(None, reads=True))  # a bad cap is refused now, and not at the first run
    if not engine.settings.temporal_address:  # a cluster's documents and keys are with its workers
        engine.host.web.check(offer.search)
        for path in offer.docs.values():
            if not Path(path).exists():
                raise UsageError(f"--docs {path}: there is no such folder or file")
    log_as_json()
    return Service(engine, offer)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8080, type=click.IntRange(0, 65535), show_default=True, help="0 for any free one.")
@_with_offer
def serve(host: str, port: int, **offer: Any) -> None:
    """Serve the bundles over HTTP and in a browser."""
    with _needing_serve_extra():
        from flowrun.gateway import server

    def announce(link: str) -> None:
        show(f"flowrun is serving at {link}")

    with contextlib.suppress(KeyboardInterrupt):
        with_engine(lambda engine: server.serve(_service(engine, **offer), host, port, announce))


@click.command()
@_with_offer
def mcp(**offer: Any) -> None:
    """Offer the bundles to an agent, as MCP tools over stdio."""
    with _needing_serve_extra():
        from flowrun.gateway import agents

    with contextlib.suppress(KeyboardInterrupt):
        with_engine(lambda engine: agents.serve(_service(engine, **offer)))


COMMANDS = [serve, mcp]
