"""Runs, journal entries and files as callers see them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from flowrun.api.results import Result
from flowrun.gateway.service import NotFound, Service
from flowrun.run.journal import Spending
from flowrun.store import Entry, RunRecord
from flowrun.store.records import GOING, Status


@dataclass
class RunSummary:
    run_id: str
    bundle_id: str
    bundle_version: str
    bundle_sha256: str
    title: str
    status: Status
    created_at: str
    updated_at: str


@dataclass
class Artifact:
    artifact_id: str  # the sha256 of its bytes
    filename: str
    content_type: str
    size_bytes: int


@dataclass
class RunView(RunSummary):
    going: bool  # whether it will go on by itself
    input_data: dict[str, Any]
    output: dict[str, Any]
    error: str
    bad_usage: bool
    waiting: dict[str, Any] | None
    warnings: list[str]
    artifacts: list[Artifact]
    sources: int
    usage: Spending
    usage_by_node: dict[str, Spending]
    seconds: float


@dataclass
class Effect:
    type: str
    label: str


@dataclass
class LedgerRecord:
    seq: int
    run_id: str
    step_id: str
    node_id: str  # FLOW/NODE
    status: Literal["completed", "failed", "superseded"]
    effect: Effect
    result: Any
    usage: dict[str, Any] | None
    at: float
    seconds: float


def summarize(record: RunRecord) -> RunSummary:
    times = (datetime.fromtimestamp(each, UTC).isoformat() for each in (record.created, record.updated))
    return RunSummary(record.id, record.flow, record.version, record.bundle_sha256, record.title, record.status, *times)


async def view_run(service: Service, run_id: str) -> RunView:
    record = await service.run(run_id)
    going = record.status in GOING and await service.engine.store.is_going(run_id)
    if record.status in GOING and not going:  # it may have ended between the two questions
        record = await service.run(run_id)
    entries = await service.engine.store.entries(run_id)
    result = Result.of(record, entries)
    return RunView(
        **vars(summarize(record)),
        going=going,
        input_data=result.inputs,
        output=result.outputs,
        error=service.discreet(result.error),
        bad_usage=result.bad_usage,
        waiting=result.question,
        warnings=[service.discreet(warning) for warning in result.warnings],
        artifacts=artifacts_in(entries),
        sources=result.sources,
        usage=result.usage,
        usage_by_node=result.usage_by_node,
        seconds=result.seconds,
    )


def artifacts_in(entries: list[Entry]) -> list[Artifact]:
    """The last version of each file."""
    files = (entry.result for entry in entries if entry.kind == "file" and not entry.superseded)
    latest = {file["file_path"]: file for file in files if "sha256" in file}
    return [Artifact(file["sha256"], name, file["content_type"], file["bytes"]) for name, file in latest.items()]


async def find_artifact(service: Service, run_id: str, artifact_id: str) -> Artifact:
    """Only a file of this run, though the store holds much else by its hash."""
    for artifact in artifacts_in(await service.engine.journal((await service.run(run_id)).id)):
        if artifact.artifact_id == artifact_id:
            return artifact
    raise NotFound(f"run {run_id} has no artifact {artifact_id[:100]!r}")


def ledger_record(service: Service, run_id: str, entry: Entry) -> LedgerRecord:
    label, result = entry.label, entry.result
    if entry.setback or entry.kind == "warning":
        label = service.discreet(label)
        result = {key: service.discreet(value) if isinstance(value, str) else value for key, value in result.items()}
    if entry.kind == "tool" and result["source"]:  # a source's whole text can be megabytes
        source = dict(result["source"])
        result = result | {"source": {"title": source.pop("document")["title"], **source}}
    status: Any = "superseded" if entry.superseded else "failed" if entry.setback else "completed"
    effect = Effect(entry.kind, label)
    return LedgerRecord(
        entry.seq, run_id, entry.place, entry.node, status, effect, result, entry.usage, entry.at, entry.seconds
    )
