"""What every request passes through."""

import asyncio
import logging
import time

from fastapi import FastAPI, Request
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from flowrun.gateway.access import has_token, refusal
from flowrun.gateway.faults import explain, fault

logger = logging.getLogger("flowrun.gateway")

MAX_BODY_BYTES = 4 * 2**20
_TOO_LARGE = "the request is too large: a body may have 4 MB, and an uploaded bundle 64 MB"
_STOPPING = "the server is stopping; its runs go on when it is back"
# A route that sets one of these itself keeps its own.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Door:
    """Turns a stranger away before their body is read, adds the protective headers, and logs the request."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self._app
        request, started, status = Request(scope), time.monotonic(), 0

        async def protect(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        async def answer(message: Message) -> None:
            if message.get("status") == 413:  # Starlette's own is plain text, and does not give the limit
                await fault(request, 413, _TOO_LARGE)(scope, receive, protect)
            elif status != 413:
                await protect(message)

        try:
            if request.method in ("GET", "HEAD") or has_token(request):  # each route that needs it checks it too
                await self._app(scope, receive, answer)
            else:
                refused = await explain(request, refusal())
                await refused(scope, receive, protect)
        except asyncio.CancelledError:
            if not status:
                await fault(request, 503, _STOPPING)(scope, receive, protect)
        finally:
            _log(request, status, time.monotonic() - started)


def _log(request: Request, status: int, seconds: float) -> None:
    """Neither the query nor any header is logged, and nor is a token that was pasted into the path."""
    path = request.scope["path"].replace(request.app.state.token, "…")[:300]
    if path != "/health":
        facts = {"method": request.method, "path": path, "status": status or 500, "ms": round(seconds * 1000)}
        logger.info("request", extra=facts | {"run_id": getattr(request.state, "run_id", None)})
