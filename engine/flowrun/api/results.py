"""How a run stands, or how it ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from flowrun.errors import FlowrunError
from flowrun.run.journal import Spending, spending
from flowrun.store import Entry, RunRecord
from flowrun.store.records import GOING


@dataclass(frozen=True)
class Result:
    run_id: str
    flow: str  # ID@VERSION
    bundle_sha256: str
    status: str  # queued, running, waiting, paused, interrupted, cancelled, failed or completed
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    error: str
    bad_usage: bool  # whether the error is one of input or settings
    question: dict[str, Any] | None  # what a waiting run asks: prompt, and choices or the value under review
    files: list[Path]
    unwritten: list[str]  # why each file that could not be made was not
    warnings: list[str]
    sources: int
    usage: Spending
    usage_by_node: dict[str, Spending]
    seconds: float

    @classmethod
    def of(cls, record: RunRecord, entries: list[Entry]) -> Self:
        outcome = {} if record.status in GOING else record.outcome
        usage, by_node = spending(entries)

        def results(*kinds: str) -> list[dict[str, Any]]:
            return [entry.result for entry in entries if entry.kind in kinds and not entry.superseded]

        files = dict.fromkeys(file["file_path"] for file in results("file") if "sha256" in file)
        return cls(
            run_id=record.id,
            flow=f"{record.flow}@{record.version}",
            bundle_sha256=record.bundle_sha256,
            status=record.status,
            inputs=record.inputs,
            outputs=outcome.get("outputs", {}),
            error=outcome.get("error", ""),
            bad_usage=outcome.get("bad_usage", False),
            question=outcome.get("question"),
            files=[Path(record.options["out"], name) for name in files],
            unwritten=[file["warnings"][0] for file in results("file") if "error" in file],
            warnings=list(dict.fromkeys(warning["text"] for warning in results("warning", "failure"))),
            sources=len({call["source"]["id"] for call in results("tool") if call["source"]}),
            usage=usage,
            usage_by_node=by_node,
            seconds=outcome.get("seconds", entries[-1].at if entries else 0),
        )


class RunFailed(FlowrunError):
    """A run that `run_flow` or `resume_run` waited for has failed. `result.run_id` can be resumed."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.error)
        self.result = result
