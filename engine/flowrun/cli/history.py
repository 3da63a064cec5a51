"""Commands that look at stored runs."""

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

import click

from flowrun.cli import shared
from flowrun.cli.terminal import figures, short, show, show_json, show_table, tell, with_engine
from flowrun.errors import UsageError

if TYPE_CHECKING:
    from flowrun import Engine, Result
    from flowrun.run.journal import Spending


@click.command()
@click.option("-n", "--limit", default=20, type=click.IntRange(1, 10**9), help="How many.", show_default=True)
@shared.as_json
def runs(limit: int, as_json: bool) -> None:
    """List runs, newest first."""
    records = with_engine(lambda engine: engine.runs(limit))
    listed = [(run, datetime.fromtimestamp(run.created).astimezone()) for run in records]
    if as_json:
        keys = ("id", "flow", "version", "bundle_sha256", "status", "title")
        show_json([{key: getattr(run, key) for key in keys} | {"started": at.isoformat()} for run, at in listed])
    elif listed:
        rows = [(run.id, f"{at:%Y-%m-%d %H:%M}", run.status, run.flow, run.title) for run, at in listed]
        show_table(("RUN", "STARTED", "STATUS", "FLOW", "REQUEST"), rows)
    else:
        tell('No runs yet. Try: flowrun deep-research "a question" --docs a-folder')


@click.command("show")
@click.argument("run", default="last")
@click.option("--journal", is_flag=True, help="List every effect.")
@click.option("--entry", type=int, metavar="N", help="Print one effect's request and result.")
@click.option("--pending", is_flag=True, help="Print the output that waits for review.")
@shared.as_json
def show_run(run: str, journal: bool, entry: int | None, pending: bool, as_json: bool) -> None:
    """Show how a run stands and what it used. RUN is an id, or `last`."""

    async def look(engine: "Engine") -> None:
        result = await engine.result(run)
        if pending:
            if not result.question:
                raise UsageError(f"run {result.run_id} is not waiting; it is {result.status}")
            show_json(result.question.get("value", result.question))
        elif entry is not None:
            found = {each.seq: each for each in await engine.journal(result.run_id)}
            if entry not in found:
                raise UsageError(f"run {result.run_id} has no entry {entry}; --journal lists those that it has")
            show_json(asdict(found[entry]) | {"request": await engine.store.request(result.run_id, entry)})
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
        rows = [_usage_row(*each) for each in (*result.usage_by_node.items(), ("total", result.usage))]
        show_table(("NODE", "CALLS", "TOKENS IN", "CACHED", "OUT", "COST"), rows)
    if result.status not in ("completed", "running"):
        show(f"\nGo on with: flowrun resume {result.run_id}")


def _usage_row(node: str, used: "Spending") -> list[str]:
    counts = (used.calls, used.input_tokens, used.cached_tokens, used.output_tokens)
    return [node, *(f"{each:,}" for each in counts), "unknown" if used.cost is None else f"${used.cost:.4f}"]


COMMANDS = [runs, show_run]
