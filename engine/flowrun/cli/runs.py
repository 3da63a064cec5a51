"""Commands that take a stored run further: resuming it, and making its files again."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowrun.cli import shared
from flowrun.cli.terminal import parse_json, short, show, tell, with_engine
from flowrun.errors import FlowrunError

if TYPE_CHECKING:
    from flowrun import Engine, Run


@click.command()
@click.argument("run", default="last")
@click.option("--answer", metavar="TEXT", help="The answer that it waits for. For a review: JSON, or @FILE.")
@click.option("--out", metavar="DIR", help="Write into this folder instead.")
@shared.max_tokens
@shared.max_cost
@shared.as_json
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


COMMANDS = [resume, replay, export]
