"""The HTTP application: its routes, and what every request passes through."""

import asyncio
import logging
import time
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowrun import __version__
from flowrun.gateway import bundles, chat, commands, page, reasoning, runs
from flowrun.gateway.access import guard, has_token, refusal
from flowrun.gateway.faults import HANDLED, Fault, explain, fault
from flowrun.gateway.http import Json
from flowrun.gateway.service import Service

logger = logging.getLogger("flowrun.gateway")

MAX_BODY_BYTES = 4 * 2**20
_TOO_LARGE = "the request is too large: a body may have 4 MB, and an uploaded bundle 64 MB"
_STOPPING = "the server is stopping; its runs go on when it is back"
_REFERENCE = Path(__file__).parent / "reference"
# A route that sets one of these itself keeps its own.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(service: Service, token: str) -> ASGIApp:
    app = FastAPI(
        title="flowrun",
        version=__version__,
        openapi_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Fault, "description": "Refused"}},
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service, app.state.token = service, token
    for kind in HANDLED:
        app.add_exception_handler(kind, explain)

    @app.get("/health", tags=["server"])
    async def health() -> dict[str, str]:
        """Whether the server is up. It needs no token, and does not touch the store."""
        return {"status": "ok"}

    for face in (bundles, runs, commands, chat, reasoning):
        app.include_router(face.router, dependencies=[Depends(guard)])
    _add_reference(app)
    page.mount(app, service.engine, guard)
    return _Door(app)


def _add_reference(app: FastAPI) -> None:
    """/docs is static files alone. They ask for the token, and fetch the schema with it."""

    @app.get("/openapi.json", include_in_schema=False, dependencies=[Depends(guard)])
    async def schema() -> Json:
        return Json(await asyncio.to_thread(app.openapi))

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(_REFERENCE / "index.html")

    app.mount("/docs", StaticFiles(directory=_REFERENCE, packages=[("fastapi_swagger", "resources")]))


class _Door:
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
            is_let_in = request.method in ("GET", "HEAD") or has_token(request)
            await (self._app if is_let_in else await explain(request, refusal()))(scope, receive, answer)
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
