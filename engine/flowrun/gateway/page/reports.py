"""Finds what a run wrote for a reader, and makes it ready to show."""

import asyncio
import contextlib
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from flowrun.api.engine import Engine
from flowrun.errors import FlowrunError, UsageError
from flowrun.export import Details
from flowrun.export.composing import compose
from flowrun.export.diagrams import NotDrawn, draw_diagram
from flowrun.export.rendering import MAX_CHARACTERS
from flowrun.export.report import Diagram, Report, walk
from flowrun.gateway.page.claims import Claim, Ties
from flowrun.gateway.page.markup import Markup
from flowrun.gateway.views import artifacts_in
from flowrun.store import RunRecord

_DIAGRAMS, _DIAGRAM_SECONDS = 12, 15


class Source(BaseModel):
    source_id: str
    reference: int | None
    title: str
    url_or_path: str


async def report_of(engine: Engine, run: RunRecord) -> dict[str, Any]:
    markdown, claims, sources = await _audited(engine, run) or (_response(run), [], [])
    if len(markdown) > MAX_CHARACTERS:
        raise UsageError(f"the report has {len(markdown):,} characters, and the page shows {MAX_CHARACTERS:,}")
    report = await asyncio.to_thread(compose, markdown, Details())
    drawings = await _drawings(engine, report)
    references = {source.reference: source.source_id for source in sources if source.reference}
    document = await asyncio.to_thread(lambda: Markup(Ties(report, claims, references), drawings).article(report))
    return {"document": document if markdown.strip() else None, "claims": claims, "sources": sources}


async def _audited(engine: Engine, run: RunRecord) -> tuple[str, list[Claim], list[Source]] | None:
    """The last report that export_report wrote. Any flow can write files of these names, so their shape is checked."""
    entries = await engine.store.entries(run.id)
    files = {each.filename: each.artifact_id for each in artifacts_in(entries)}
    exporters = {entry.node for entry in entries if entry.kind == "manifest"}
    names = [entry.label for entry in entries if entry.kind == "file" and entry.node in exporters]
    for stem in reversed([name.removesuffix(".claims.json") for name in names if name.endswith(".claims.json")]):
        with contextlib.suppress(KeyError, ValidationError):
            text, claims, sources = [
                await engine.store.blob(files[f"{stem}.{suffix}"]) for suffix in ("md", "claims.json", "sources.json")
            ]
            return (
                text.decode(errors="replace"),
                TypeAdapter(list[Claim]).validate_json(claims),
                TypeAdapter(list[Source]).validate_json(sources),
            )
    return None


def _response(run: RunRecord) -> str:
    response = run.outcome.get("outputs", {}).get("response")
    return response if isinstance(response, str) else ""


async def _drawings(engine: Engine, report: Report) -> dict[str, bytes]:
    """Each diagram's SVG, by its source. They are drawn by native code, which is kept out of the server's process."""
    drawings = {}
    for source in [block.source for block in walk(report.body) if isinstance(block, Diagram)][:_DIAGRAMS]:
        with contextlib.suppress(NotDrawn, FlowrunError):
            drawn = await engine.host.workers.run(draw_diagram, source, report.language, timeout=_DIAGRAM_SECONDS)
            drawings[source] = drawn.svg
    return drawings
