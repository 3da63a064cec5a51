"""Research and reasoning under short routes of their own. Each is a bundle, with one input renamed."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from flowrun.gateway.http import Body, Events, Folders, Json, Served, to_json
from flowrun.gateway.service import NotFound, Service
from flowrun.gateway.views import RunView, view_run
from flowrun.gateway.waiting import take_ticket, wait_for
from flowrun.store import Entry

router = APIRouter(prefix="/api/v1", tags=["research and reasoning"])


class Research(Body):
    question: str = Field(serialization_alias="request")
    max_depth: int | None = Field(default=None, description="The most rounds.")
    docs: Folders = Field(default=None, exclude=True)


class Reason(Body):
    query: str = Field(serialization_alias="request")
    strategy: str | None = Field(default=None, examples=["direct", "chain_of_thought", "tree_of_thought"])
    use_extended_thinking: bool | None = None


class Compare(Body):
    query: str = Field(serialization_alias="request")
    strategies: list[str] | None = None


BUNDLES: dict[type[Body], str] = {Research: "deep-reason", Reason: "reason", Compare: "compare-reasoning"}

# Each stage's message, and how far into a round it stands. Planning comes before the rounds, and reporting after.
_STAGES = {
    "planning": ("Breaking the question into parts", 0),
    "searching": ("Searching for sources", 0.2),
    "analysing": ("Drawing findings from the sources", 0.4),
    "reasoning": ("Reasoning from the findings", 0.6),
    "verifying": ("Looking for contradictions and gaps", 0.8),
    "iterating": ("Refining the plan for another round", 1),
    "reporting": ("Writing and checking the report", float("inf")),
}


@dataclass
class Task:
    task_id: str
    status: str = "queued"  # then a stage; at last completed, failed, cancelled, paused or waiting
    message: str = "Waiting to start"
    progress_pct: int = 0
    metadata: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] | None = None
    error: str | None = None


class _Progress:
    """Nobody knows how many rounds there will be, so each takes half of what is left."""

    def __init__(self, run_id: str) -> None:
        self.task, self._rounds = Task(run_id), 0

    def advance(self, entry: Entry) -> bool:
        """Whether the entry begins a stage."""
        if entry.kind != "stage" or entry.superseded:
            return False
        message, part = _STAGES.get(entry.label, (entry.label.capitalize(), 0))
        percent = max(self.task.progress_pct, round(90 - 85 * 0.5 ** (self._rounds + part)))
        metadata = {"iteration": self._rounds + 1, "node": entry.node, "seconds": entry.at}
        self.task = Task(self.task.task_id, entry.label, message, percent, metadata)
        if entry.label == "iterating":
            self._rounds += 1
        return True

    def end(self, run: RunView) -> Task:
        message, metadata = run.error or f"The research is {run.status}", _facts(run)
        if run.status == "completed":
            return Task(run.run_id, run.status, message, 100, metadata, run.output)
        return Task(run.run_id, run.status, message, self.task.progress_pct, metadata, error=run.error or None)


def _facts(run: RunView) -> dict[str, Any]:
    return {"usage": run.usage, "seconds": run.seconds, "warnings": run.warnings, "artifacts": run.artifacts}


def _inputs(body: Body) -> dict[str, Any]:
    return body.model_dump(by_alias=True, exclude_none=True)


async def _start(request: Request, service: Service, body: Research) -> str:
    listing = await service.find(BUNDLES[Research])
    run_id = request.state.run_id = await service.start(listing, _inputs(body), body.docs)
    return run_id


async def _answer(request: Request, service: Service, body: Body) -> Json:
    ticket = await take_ticket(request, await service.find(BUNDLES[type(body)]), _inputs(body), None)
    run = await wait_for(request, ticket)
    return Json(run.output | {"run_id": run.run_id} | _facts(run))


@router.post("/research", response_model=Task)
async def start_research(request: Request, service: Served, body: Research) -> Json:
    """Start `deep-reason`. The `task_id` is the run's id."""
    return Json(Task(await _start(request, service, body)))


@router.post("/research/stream", response_class=Response, responses=Events.DECLARED)
async def stream_research(request: Request, service: Served, body: Research) -> Events:
    """Start `deep-reason`, and send an event for each stage, named after it. The last is `completed` or `failed`."""
    run_id = await _start(request, service, body)

    async def tasks() -> AsyncIterator[Task]:
        progress = _Progress(run_id)
        async for entry in service.engine.queue.follow(run_id):
            if progress.advance(entry):
                yield progress.task
        yield progress.end(await view_run(service, run_id))

    # A stage's name is the flow's own text, and an event's name must be one line.
    return Events({"event": " ".join(task.status.split()), "data": to_json(task)} async for task in tasks())


@router.get("/research/{task_id}", response_model=Task)
async def get_research(request: Request, service: Served, task_id: str) -> Json:
    run, progress = await view_run(service, task_id), _Progress(task_id)
    if run.bundle_id != BUNDLES[Research]:
        raise NotFound(f"run {task_id} is not a research task; see /api/gateway/runs/{task_id}")
    request.state.run_id = task_id
    for entry in await service.engine.journal(task_id):
        progress.advance(entry)
    return Json(progress.task if run.going else progress.end(run))


@router.post("/reason")
async def reason(request: Request, service: Served, body: Reason) -> Json:
    """Run `reason`, and answer with its outputs: `answer`, `confidence`, `steps`, `strategy` and `tokens`."""
    return await _answer(request, service, body)


@router.post("/compare-reasoning")
async def compare_reasoning(request: Request, service: Served, body: Compare) -> Json:
    """Run `compare-reasoning`, and answer with its outputs: `comparison` has a row for each strategy."""
    return await _answer(request, service, body)
