"""Commands on runs."""

import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowrun.cli.terminal import parse_json, short, show, show_json, show_table, tell, with_engine
from flowrun.errors import FlowrunError, UsageError, suggest

if TYPE_CHECKING:
    from flowrun import Engine, Result, Run

AS_JSON: dict[str, Any] = {"is_flag": True, "help": "Print JSON, and nothing else, on stdout."}
MAX_TOKENS: dict[str, Any] = {"type": int, "metavar": "N", "help": "A cap on the tokens of all model calls."}
MAX_COST: dict[str, Any] = {"type": float, "metavar": "USD", "help": "A cap on the cost of all model calls."}


@click.command()
@click.option("-n", "--limit", default=20, type=click.IntRange(1, 10**9), help="How many.", show_default=True)
@click.option("--json", "as_json", **AS_JSON)
def runs(limit: int, as_json: bool) -> None:
    """List runs, newest first."""
    records = with_engine(lambda engine: engine.runs(limit))
    started = [datetime.fromtimestamp(run.created).astimezone() for run in records]
    if as_json:
        keys = ("id", "flow", "version", "bundle_sha256", "status", "title")
        listed = zip(records, started, strict=True)
        show_json([{key: getattr(run, key) for key in keys} | {"started": at.isoformat()} for run, at in listed])
    elif records:
        listed = zip(records, started, strict=True)
        rows = [(run.id, f"{at:%Y-%m-%d %H:%M}", run.status, run.flow, run.title) for run, at in listed]
        show_table(("RUN", "STARTED", "STATUS", "FLOW", "REQUEST"), rows)
    else:
        tell('No runs yet. Try: flowrun deep-research "a question" --docs a-folder')


@click.command("show")
@click.argument("run", default="last")
@click.option("--journal", is_flag=True, help="List every effect.")
@click.option("--entry", type=int, metavar="N", help="Print one effect's request and result.")
@click.option("--pending", is_flag=True, help="Print the output that waits for review.")
@click.option("--json", "as_json", **AS_JSON)
def show_run(run: str, journal: bool, entry: int | None, pending: bool, as_json: bool) -> None:
    """Show how a run stands and what it used. RUN is an id, or `last`."""

    async def look(engine: "Engine") -> None:
        result = await engine.result(run)
        if pending:
            if not result.question:
                raise UsageError(f"run {result.run_id} is not waiting; it is {result.status}")
            show_json(result.question.get("value", result.question))
        elif entry is not None:
            found = {str(each.seq): each for each in await engine.journal(result.run_id)}
            if str(entry) not in found:
                raise UsageError(f"run {result.run_id} has no entry {entry}; {suggest(str(entry), found)}")
            show_json(asdict(found[str(entry)]) | {"request": await engine.store.request(result.run_id, entry)})
        elif journal:
            entries = [each for each in await engine.journal(result.run_id) if not each.superseded]
            rows = [(each.seq, f"{each.at:.2f}", f"{each.seconds:.2f}", each.place, each.label) for each in entries]
            show_table(("N", "AT", "TOOK", "PLACE", "WHAT"), rows)
        elif as_json:
            show_json(asdict(result))
        else:
            _describe(result)

    with_engine(look)


def _describe(result: "Result") -> None:
    from flowrun.cli.attend import figures
    from flowrun.flow.data import preview

    show(f"Run {result.run_id}: {result.status} · {figures(result)}", bold=True)
    show(f"{result.flow} (sha256 {result.bundle_sha256[:12]})")
    sections = {
        "Inputs": [f"{name}: {preview(value, 300)}" for name, value in result.inputs.items() if value != ""],
        "Error": result.error.splitlines(),
        "Waiting for": [result.question["prompt"]] if result.question else [],
        "Warnings": result.warnings,
        "Files": [short(path) for path in result.files],
        "Outputs": [] if result.files else [f"{name}: {preview(value)}" for name, value in result.outputs.items()],
    }
    for title, lines in sections.items():
        if lines:
            show(f"\n{title}", bold=True)
            show("\n".join(f"  {line}" for line in lines))
    if result.usage_by_node:
        show("")
        used = [*result.usage_by_node.items(), ("total", result.usage)]
        rows = [
            (
                node,
                each.calls,
                f"{each.input_tokens:,}",
                f"{each.cached_tokens:,}",
                f"{each.output_tokens:,}",
                _cost(each.cost),
            )
            for node, each in used
        ]
        show_table(("NODE", "CALLS", "TOKENS IN", "CACHED", "OUT", "COST"), rows)
    if result.status not in ("completed", "running"):
        show(f"\nGo on with: flowrun resume {result.run_id}")


def _cost(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"


@click.command()
@click.argument("run", default="last")
@click.option("--answer", metavar="TEXT", help="The answer that it waits for. For a review: JSON, or @FILE.")
@click.option("--out", metavar="DIR", help="Write into this folder instead.")
@click.option("--max-tokens", **MAX_TOKENS)
@click.option("--max-cost", **MAX_COST)
@click.option("--json", "as_json", **AS_JSON)
def resume(run: str, answer: str | None, as_json: bool, **options: Any) -> None:
    """Go on with a run that was stopped, has failed, or waits."""
    from flowrun.cli.attend import attend

    async def begin(engine: "Engine") -> "Run":
        record = await engine.store.run(run)
        is_review = answer is not None and "value" in record.outcome.get("question", {})
        return await engine.resume(record.id, parse_json(str(answer), "--answer") if is_review else answer, **options)

    attend(begin, as_json)


@click.command()
@click.argument("run")
@click.option("--out", required=True, metavar="DIR", help="The folder to write into.")
def replay(run: str, out: str) -> None:
    """Make a run's files afresh from its journal, offline."""
    from flowrun.cli.attend import conclude

    sys.exit(conclude(with_engine(lambda engine: engine.replay(run, out))))


@click.command()
@click.argument("source", metavar="RUN|FILE.md")
@click.option("--out", type=Path, metavar="DIR", help="The folder to write into.")
def export(source: str, out: Path | None) -> None:
    """Write a run's files again, or convert Markdown to PDF and DOCX."""
    if source.isalnum():
        result = with_engine(lambda engine: engine.export(source, out))
        files, warnings, failures = result.files, list[str](), [*filter(None, [result.error]), *result.unwritten]
    else:
        from flowrun.api.reports import convert

        files, warnings, failures = with_engine(lambda engine: convert(engine, Path(source), out))
    for path in files:
        show(short(path))
    for warning in warnings:
        tell(f"warning: {warning}", fg="yellow")
    if failures:
        raise FlowrunError("\n".join(failures))


COMMANDS = [runs, show_run, resume, replay, export]
