"""Routes on runs: starting them, how they stand, their ledgers and their files."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import Field

from flowrun.gateway.http import Body, Events, Folders, Json, Name, Served, download, to_json
from flowrun.gateway.views import (
    Artifact,
    LedgerRecord,
    RunSummary,
    RunView,
    artifacts_in,
    find_artifact,
    ledger_record,
    summarize,
    view_run,
)
from flowrun.store import RunRecord

router = APIRouter(prefix="/api/gateway/runs", tags=["runs"])

_FAR = 2**31 - 1
Cursor = Annotated[int, Query(ge=0, le=_FAR, description="How many records have been seen already.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Start(Body):
    bundle_id: Name = Field(description="An id, `id@version` or a sha256.", examples=["deep-research"])
    bundle_version: Name | None = None
    flow_id: Name | None = Field(None, description="The entry point, in a bundle that has several.")
    input_data: dict[str, Any] = Field(default_factory=dict)
    docs: Folders = None
    session_id: Name | None = Field(None, description="Taken and not used.")


@dataclass
class Started:
    run_id: str
    bundle_id: str
    bundle_version: str


@dataclass
class Runs:
    items: list[RunSummary]


@dataclass
class Ledger:
    items: list[LedgerRecord]
    next_after: int


@dataclass
class Artifacts:
    items: list[Artifact]


async def _named(request: Request, service: Served, run_id: str) -> RunRecord:
    record = await service.run(run_id)
    request.state.run_id = record.id
    return record


NamedRun = Annotated[RunRecord, Depends(_named)]


@router.post("/start", response_model=Started)
async def start_run(request: Request, service: Served, body: Start) -> Json:
    """Check the inputs and queue a run. Once this answers, no crash loses it."""
    listing = await service.find(body.bundle_id, body.bundle_version)
    entry = await service.entry(listing, body.flow_id)
    run_id = request.state.run_id = await service.start(listing, body.input_data, body.docs, entry)
    return Json(Started(run_id, listing.id, listing.version))


@router.get("", response_model=Runs)
async def list_runs(service: Served, limit: Limit = 50, offset: Annotated[int, Query(ge=0, le=_FAR)] = 0) -> Json:
    """The newest first."""
    return Json(Runs([summarize(record) for record in await service.engine.runs(limit, offset)]))


@router.get("/{run_id}", response_model=RunView)
async def get_run(service: Served, run: NamedRun) -> Json:
    return Json(await view_run(service, run.id))


@router.get("/{run_id}/input_data")
async def get_input_data(run: NamedRun) -> Json:
    return Json({"run_id": run.id, "bundle_id": run.flow, "bundle_version": run.version, "input_data": run.inputs})


@router.get("/{run_id}/ledger", response_model=Ledger)
async def get_ledger(service: Served, run: NamedRun, after: Cursor = 0, limit: Limit = 200) -> Json:
    """A page of the run's journal. Pass `next_after` as `after` for the next."""
    entries = await service.engine.store.entries(run.id, after, limit)
    items = [ledger_record(service, run.id, each) for each in entries]
    return Json(Ledger(items, next_after=items[-1].seq if items else after))


@router.get("/{run_id}/ledger/stream", response_class=Response, responses=Events.DECLARED)
async def stream_ledger(
    service: Served, run: NamedRun, after: Cursor = 0, last_event_id: Annotated[int, Header(ge=0, le=_FAR)] = 0
) -> Events:
    """A `step` event for each record as it is written; then, when the run ends, waits or is paused, `done`."""

    async def events() -> AsyncIterator[dict[str, Any]]:
        async for entry in service.engine.queue.follow(run.id, max(after, last_event_id)):
            step = {"cursor": entry.seq, "record": ledger_record(service, run.id, entry)}
            yield {"event": "step", "id": str(entry.seq), "data": to_json(step)}
        yield {"event": "done", "data": to_json(await view_run(service, run.id))}

    return Events(events())


async def _artifact(service: Served, run: NamedRun, artifact_id: str) -> Artifact:
    return await find_artifact(service, run.id, artifact_id)


NamedArtifact = Annotated[Artifact, Depends(_artifact)]


@router.get("/{run_id}/artifacts", response_model=Artifacts)
async def list_artifacts(service: Served, run: NamedRun) -> Json:
    return Json(Artifacts(artifacts_in(await service.engine.journal(run.id))))


@router.get("/{run_id}/artifacts/{artifact_id}", response_model=Artifact)
async def get_artifact(artifact: NamedArtifact) -> Json:
    return Json(artifact)


@router.get("/{run_id}/artifacts/{artifact_id}/content", response_class=Response)
async def download_artifact(service: Served, artifact: NamedArtifact) -> Response:
    return download(await service.engine.store.blob(artifact.artifact_id), artifact.filename, artifact.content_type)
