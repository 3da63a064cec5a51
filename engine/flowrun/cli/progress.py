"""Progress on stderr: one live line at a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowrun import Event
from flowrun.cli.terminal import duration, inert, progress_figures, short, tell

_WARNINGS_SHOWN = 8
_CHARACTERS_A_TOKEN = 4


class Progress:
    def __init__(self) -> None:
        self.stage, self.detail = "starting", ""
        self._started, self._is_live = time.monotonic(), sys.stderr.isatty()
        self._sources: set[str] = set()
        self._tokens, self._cost, self._warnings = 0, None, 0
        self._streaming: dict[str, int] = {}
        self._print = tell

    @contextmanager
    def shown(self) -> Iterator[None]:
        if not self._is_live:
            yield
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console, spinner = Console(stderr=True, highlight=False), Spinner("dots", style="cyan")

        def line() -> Text:
            parts = (" ", (inert(self.stage), "bold"), f"  {self._figures()}  ", (inert(self.detail), "dim"))
            return Text.assemble(str(spinner.render(time.monotonic())), *parts, no_wrap=True, overflow="ellipsis")

        def print_above(text: str, fg: str = "", dim: bool = False) -> None:
            console.print(Text(inert(text), style="dim" if dim else fg))

        self._print = print_above  # type: ignore[assignment]
        with Live(console=console, get_renderable=line, transient=True, refresh_per_second=10, redirect_stdout=False):
            yield

    def _figures(self) -> str:
        tokens = self._tokens + sum(self._streaming.values()) // _CHARACTERS_A_TOKEN
        used = progress_figures(len(self._sources), tokens, self._cost)
        return " · ".join([*used, duration(time.monotonic() - self._started)])

    def see(self, event: Event) -> None:
        data = event.data
        match event.kind:
            case "started":
                self._print(_opening(event), dim=True)
            case "stage":
                stage = f"{event.message} ({data['passes'][0]})" if data["passes"] else event.message
                if stage != self.stage:
                    self.stage, self.detail = stage, ""
                    if not self._is_live:
                        self._print(f"{stage}: {self._figures()}")
            case "source":
                self._sources.add(data["source_id"])
                self.detail = event.message
            case "streaming":
                self._streaming[data["place"]] = data["characters"]
            case "effect":
                self._tokens, self._cost = data["tokens"], data["cost"]
                self._streaming.pop(data["place"].rpartition(":")[0], None)
            case "message":
                self._print(event.message)
            case "notice":
                self._print(event.message, fg="yellow")
            case "warning":
                self._warnings += 1
                if self._warnings <= _WARNINGS_SHOWN:
                    self._print(f"warning: {event.message}", fg="yellow")


def _opening(event: Event) -> str:
    data = event.data
    reach = [*(short(Path(path)) for path in data["docs"]), *(f"the web ({name})" for name in data["search"])]
    facts = [
        f"{'resuming' if data['resumed'] else 'run'} {event.run_id}",
        event.message,
        data["model"],
        ", ".join(reach),
    ]
    return " · ".join(filter(None, facts))
