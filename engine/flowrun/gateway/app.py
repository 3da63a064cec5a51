"""The HTTP application, put together from its routes."""

import asyncio
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from flowrun import __version__
from flowrun.gateway import bundles, chat, commands, reasoning, runs
from flowrun.gateway.access import guard
from flowrun.gateway.door import MAX_BODY_BYTES, Door
from flowrun.gateway.faults import HANDLED, Fault, explain
from flowrun.gateway.http import Json
from flowrun.gateway.page import routes as page
from flowrun.gateway.service import Service

_REFERENCE = Path(__file__).parent / "reference"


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

    for face in (bundles, runs, commands, chat, reasoning, page):
        app.include_router(face.router, dependencies=[Depends(guard)])
    app.include_router(page.static_router)
    _add_reference(app)
    return Door(app)


def _add_reference(app: FastAPI) -> None:
    """/docs is static files alone. They ask for the token, and fetch the schema with it."""

    @app.get("/openapi.json", include_in_schema=False, dependencies=[Depends(guard)])
    async def schema() -> Json:
        return Json(await asyncio.to_thread(app.openapi))

    @app.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(_REFERENCE / "index.html")

    app.mount("/docs", StaticFiles(directory=_REFERENCE, packages=[("fastapi_swagger", "resources")]))
