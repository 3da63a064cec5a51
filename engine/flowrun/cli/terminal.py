"""What every command shares: exit statuses, safe printing, and an engine to work with."""

import json
import os
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from flowrun.errors import UsageError

if TYPE_CHECKING:
    from flowrun import Engine, Result

T = TypeVar("T")

EXIT_FAILED, EXIT_USAGE, EXIT_WAITING, EXIT_INTERRUPTED = 1, 2, 3, 130

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Text from pages, files and models must not be able to drive the terminal."""
    return _CONTROL.sub("", text)


def tell(text: str, **style: Any) -> None:
    click.secho(inert(text), err=True, **style)


def show(text: str, **style: Any) -> None:
    click.secho(inert(text), **style)


def show_json(value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    click.echo(_CONTROL.sub(lambda character: f"\\u{ord(character[0]):04x}", text))


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """The last column is cut to fit a terminal."""
    cells = [[" ".join(str(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = os.get_terminal_size().columns if sys.stdout.isatty() else 0
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    lines = [line[: room - 1] + "…" if 40 < room < len(line) else line for line in lines]
    show(lines[0], bold=True)
    show("\n".join(lines[1:]))


def short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress_figures(sources: int, tokens: int, cost: float | None) -> list[str]:
    """Those that are not zero."""
    dollars = cost and (f"${cost:.2f}" if cost >= 0.1 else f"${cost:.4f}")
    return [each for each in (sources and count(sources, "source"), tokens and count(tokens, "token"), dollars) if each]


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"


def figures(result: "Result") -> str:
    used = progress_figures(result.sources, result.usage.tokens, result.usage.cost)
    warned = [count(len(result.warnings), "warning")] if result.warnings else []
    return " · ".join([duration(result.seconds), *used, *warned])


def parse_json(text: str, what: str) -> Any:
    """JSON as typed, or from a file as `@path`."""
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except OSError as error:
        raise UsageError(f"{what}: cannot read {text[1:]}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{what} is not valid JSON: {error}") from None


def with_engine(work: "Callable[[Engine], Awaitable[T]]") -> T:
    import asyncio

    from flowrun import Engine

    async def run() -> T:
        async with Engine() as engine:
            return await work(engine)

    return asyncio.run(run())
