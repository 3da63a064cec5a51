"""Seeing a run through: its progress, its questions, and what it ends with."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import click

from flowrun import Engine, Result, Run, UsageError
from flowrun.api.answers import fit_answer
from flowrun.cli import terminal
from flowrun.cli.progress import Progress
from flowrun.cli.terminal import figures, inert, parse_json, short, show, show_json, tell, with_engine

Begin = Callable[[Engine], Awaitable[Run]]
_OPENING_LINES = 24


def attend(begin: Begin, as_json: bool) -> NoReturn:
    """Run to the end, putting the run's questions to the user if there is a terminal, and exit."""
    result = _watch(begin)
    while result.question and sys.stdin.isatty() and sys.stderr.isatty():
        try:
            answer = ask(result.question)
        except click.Abort:
            break
        result = _watch(lambda engine: engine.resume(result.run_id, answer))  # noqa: B023 (called at once)
    if result.status == "completed":
        _show_outputs(result, as_json)
    sys.exit(conclude(result))


def _watch(begin: Begin) -> Result:
    progress, results = Progress(), list[Result]()

    async def watch(engine: Engine) -> None:
        run = await begin(engine)
        try:
            async for event in run:
                progress.see(event)
        except asyncio.CancelledError:  # Ctrl-C
            await run.stop()
        results.append(await run.result())

    try:
        with progress.shown():
            with_engine(watch)
    except KeyboardInterrupt:
        if not results:
            sys.exit(terminal.EXIT_INTERRUPTED)
    return results[0]


def ask(question: dict[str, Any]) -> Any:
    tell(question["prompt"], bold=True)
    for number, choice in enumerate(question.get("choices", ()), 1):
        tell(f"  {number}. {choice}")
    draft = json.dumps(question.get("value"), indent=2, ensure_ascii=False) + "\n"
    if "value" in question:
        tell(draft)
    while True:
        try:
            if "value" not in question:
                return fit_answer(question, _typed_answer(question.get("choices", [])))
            if click.confirm("Edit it?", default=False, err=True):
                draft = click.edit(draft, extension=".json") or draft
            return fit_answer(question, parse_json(draft, "the edited output"))
        except UsageError as error:
            tell(str(error), fg="red")


def _typed_answer(choices: list[str]) -> str:
    typed: str = click.prompt("Answer", err=True)
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    return typed if typed in choices else numbered.get(typed.strip(), typed)


def _show_outputs(result: Result, as_json: bool) -> None:
    response = result.outputs.get("response")
    if as_json or not isinstance(response, str):
        show_json(result.outputs)
    elif not sys.stdout.isatty():
        show(response.removesuffix("\n"))
    else:
        from rich.console import Console
        from rich.markdown import Markdown
        from rich.segment import Segments

        console = Console(width=min(Console().width, 110))
        lines = console.render_lines(Markdown(inert(response), hyperlinks=False), pad=False, new_lines=True)
        # A report that is in a file is only begun here, so that its paths stay on the screen.
        shown = lines[: max(_OPENING_LINES, console.height - 16)] if result.files else lines
        console.print(Segments(segment for line in shown for segment in line), end="")
        console.print("…\n" if len(shown) < len(lines) else "", style="dim")


def conclude(result: Result) -> int:
    """Say how the run ended and what to do next. Returns the exit status."""
    resume = f"flowrun resume {result.run_id}"
    if result.status == "completed":
        tell(f"Done: run {result.run_id} · {figures(result)}", fg="green")
        for path in sorted(result.files, key=lambda path: (path.suffix == ".json", path.suffix != ".md")):
            tell(f"  {short(path)}")
        return 0
    if question := result.question:
        tell(f"Waiting: {question['prompt']} {' / '.join(question.get('choices', ()))}".strip(), fg="yellow")
        if "value" in question:
            tell(f"  see it:   flowrun show {result.run_id} --pending > edit.json")
            tell(f"  go on:    {resume} --answer @edit.json")
        else:
            tell(f"  answer:   {resume} --answer TEXT")
        return terminal.EXIT_WAITING
    if result.status != "failed":
        tell(f"Stopped after {figures(result)}. Go on with: {resume}", fg="yellow")
        return terminal.EXIT_INTERRUPTED
    tell(f"flowrun: {result.error}", fg="red")
    if result.bad_usage:
        return terminal.EXIT_USAGE
    tell(f"Failed after {figures(result)}. To try again from where it stopped: {resume}")
    return terminal.EXIT_FAILED
