"""What only the page asks for. All of it is read from the store, since a run may have been run on another machine."""

import asyncio
from pathlib import Path
from xml.etree import ElementTree

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from flowrun.api.host import snapshots_in
from flowrun.flow.graph import outline, to_svg
from flowrun.flow.model import Program
from flowrun.gateway.http import Json, Served
from flowrun.gateway.page.markup import Tree, tree_of
from flowrun.gateway.page.reports import report_of
from flowrun.gateway.runs import NamedRun
from flowrun.gateway.service import NotFound

router = APIRouter(prefix="/api/page/runs/{run_id}", tags=["page"])
static_router = APIRouter(include_in_schema=False)

_FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
# Not left to `mimetypes`, whose answers on Windows come from the registry.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# With no Trusted Types policy allowed, the browser itself refuses to turn any string into markup or script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


@static_router.get("/")
async def index() -> Response:
    return await static("index.html")


@static_router.get("/page/{name}")
async def static(name: str) -> Response:
    if not (path := _FILES.get(name)):
        raise NotFound("the page has no such file")
    return FileResponse(path, headers={"Content-Security-Policy": _POLICY}, media_type=_TYPES.get(path.suffix))


@router.get("/graph")
async def get_graph(service: Served, run: NamedRun) -> Json:
    """The drawing of the run's flow, with its subflows."""
    return Json({"svg": await asyncio.to_thread(_draw, await service.engine.launcher.program_of(run))})


def _draw(program: Program) -> Tree:
    return tree_of(ElementTree.fromstring(to_svg(outline(program, subflows=True))))


@router.get("/report")
async def get_report(service: Served, run: NamedRun) -> Json:
    """The run's report with its claims and sources; or, if it wrote none, its response."""
    return Json(await report_of(service.engine, run))


@router.get("/sources/{source_id}")
async def get_source(service: Served, run: NamedRun, source_id: str) -> Json:
    """The text that the run stored of a source. A claim's offsets count its code points."""
    for snapshot in snapshots_in(await service.engine.store.entries(run.id)):
        if snapshot["id"] == source_id:
            facts = {key: snapshot[key] for key in ("id", "location", "fetched_at")}
            return Json(facts | {key: snapshot["document"][key] for key in ("title", "text", "published")})
    raise NotFound(f"run {run.id} has read no source {source_id[:100]!r}")
