"""Listening, from the first request to a clean stop."""

import gc
import signal
import socket
from collections.abc import Callable
from urllib.parse import quote

import uvicorn

from flowrun.errors import UsageError
from flowrun.gateway.access import find_token
from flowrun.gateway.app import create_app
from flowrun.gateway.service import Service

_BACKLOG = 2048


async def serve(service: Service, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Until a signal comes. `announce` is given the link, once requests to it will be answered."""
    token = find_token(service.engine.settings)
    config = uvicorn.Config(
        create_app(service, token),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        backlog=_BACKLOG,
        server_header=False,
        timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again when it has stopped, which would end the process with its runs still held.
    signal.signal(signal.SIGTERM, server.handle_exit)
    with _listen(host, port) as listener:
        _keep_pauses_short()
        await service.engine.queue.open()
        link = _link(host, port=listener.getsockname()[1])
        # A token that the operator set is theirs already, and a container's output is a log.
        announce(link if service.engine.settings.token else f"{link}#token={quote(token, safe='')}")
        await server.serve([listener])


def _link(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}/" if ":" in reachable else f"http://{reachable}:{port}/"


def _keep_pauses_short() -> None:
    """Or every request would wait while the first run imports these, and while a full collection walks every run."""
    import flowrun.evidence.brief
    import flowrun.models.call
    import flowrun.nodes.auditing
    import flowrun.tools.web.fetch
    import flowrun.tools.web.search  # noqa: F401

    gc.freeze()
    gc.set_threshold(1000, 5, 500)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(f"cannot listen on {host}:{port}: {cause}; choose another --port or --host") from None
    # asyncio does not set this on such a socket, and without it each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
