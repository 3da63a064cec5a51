"""Runs a research flow over the tasks of DeepResearch Bench, and writes the file that its scorer reads.

Run the same command again to go on: finished tasks are skipped, and stopped ones resume from their journals.
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import click

from flowrun import Engine, FlowrunError, Result, UsageError
from flowrun.api.catalog import Loaded

Task = dict[str, Any]


def read_tasks(path: Path) -> list[Task]:
    tasks: dict[str, Task] = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            task = json.loads(line) if line.strip() else None
            if task is not None and (not task["prompt"].strip() or tasks.setdefault(str(task["id"]), task) is not task):
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UsageError(f'{path}:{number}: a task is an object with an "id" of its own and a "prompt"') from None
    return list(tasks.values())


def save(path: Path, text: str) -> None:
    """Whole or not at all, so that stopping at any moment loses nothing."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_text(text, "utf-8")
    draft.replace(path)


class Bench:
    """The output file, and beside it a record of how it is being made and of each task's run."""

    def __init__(self, engine: Engine, flow: Loaded, output: Path, inputs: Task, options: Task) -> None:
        self.engine, self.flow, self.output, self.inputs, self.options = engine, flow, output, inputs, options
        self.folder = output.with_name(f"{output.stem}.runs")
        self.record = self.folder / "runs.json"
        model = [engine.settings.provider, engine.settings.model]
        self.setup = {"bundle": flow.bundle.sha256, "inputs": inputs, "model": model}
        earlier = json.loads(self.record.read_bytes()) if self.record.exists() else {}
        is_same = earlier.get("setup") == self.setup
        if output.exists() and not is_same:
            raise UsageError(f"{output} was begun with another flow, model or inputs; choose another file")
        self.runs: dict[str, str] = earlier["runs"] if is_same else {}
        lines = output.read_bytes().splitlines() if output.exists() else []
        self.articles = {str(each["id"]): each for each in map(json.loads, lines)}

    async def finish(self, name: str, prompt: str) -> Result:
        if name in self.runs:
            result = await self.engine.result(self.runs[name])
            if result.status == "completed":
                return result
            run = await self.engine.resume(result.run_id, max_cost=self.options["max_cost"])
        else:
            run = await self.engine.start(self.flow, self.inputs | {"prompt": prompt}, out=self.folder, **self.options)
            self.runs[name] = run.id
            self.folder.mkdir(parents=True, exist_ok=True)
            save(self.record, json.dumps({"setup": self.setup, "runs": self.runs}, indent=2))
        return await run.result()

    async def answer(self, task: Task, slots: asyncio.Semaphore) -> None:
        name = str(task["id"])
        async with slots:
            result = await self.finish(name, task["prompt"])
        if result.bad_usage:  # every other task would meet it too
            raise UsageError(result.error)
        outcome = f"{result.status}, {result.seconds:.0f} s, {result.usage.tokens:,} tokens {result.error}"
        click.echo(f"task {name}, run {result.run_id}: {outcome.strip()}", err=True)
        if result.status == "completed":
            # The scorer checks citations, which a response in a dictated form may lack.
            article = result.outputs.get("report_markdown") or result.outputs["response"]
            self.articles[name] = {"id": task["id"], "prompt": task["prompt"], "article": article}
            save(self.output, "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in self.articles.values()))


async def run_all(flow: str, tasks: list[Task], output: Path, jobs: int, inputs: Task, options: Task) -> int:
    """How many tasks still have no article."""
    async with Engine() as engine:
        bench, slots = Bench(engine, await engine.load(flow), output, inputs, options), asyncio.Semaphore(jobs)
        await asyncio.gather(*(bench.answer(task, slots) for task in tasks if str(task["id"]) not in bench.articles))
        return sum(str(task["id"]) not in bench.articles for task in tasks)


@click.command(help=__doc__)
@click.argument("queries", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--flow", default="deep-research", show_default=True, help="An id, id@version or path.")
@click.option("--inputs", default="{}", metavar="JSON", help='Further inputs, such as {"effort": "thorough"}.')
@click.option("--jobs", default=4, show_default=True, type=click.IntRange(1), help="How many tasks run at a time.")
@click.option("--limit", type=click.IntRange(1), help="Run only this many tasks, from the first.")
@click.option("--language", help="Run only the tasks in this language: en or zh.")
@click.option("--max-cost", type=float, help="US dollars for each task.")
def main(
    queries: Path, output: Path, flow: str, inputs: str, jobs: int, limit: int | None, language: str, max_cost: float
) -> None:
    try:
        given = json.loads(inputs)
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise click.BadParameter("it must be a JSON object", param_hint="--inputs")
    try:
        tasks = [task for task in read_tasks(queries) if language in (None, task.get("language"))][:limit]
        if not tasks:
            raise UsageError(f"{queries} holds no task" + (f' in the language "{language}"' if language else ""))
        left = asyncio.run(run_all(flow, tasks, output, jobs, given, {"max_cost": max_cost}))
    except (FlowrunError, OSError) as error:
        click.echo(error, err=True)
        sys.exit(2)
    click.echo(f"{len(tasks) - left} of {len(tasks)} tasks have an article in {output}", err=True)
    sys.exit(1 if left else 0)


if __name__ == "__main__":
    main()
