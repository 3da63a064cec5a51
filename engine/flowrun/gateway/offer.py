"""What the operator decides for every run, and callers cannot."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowrun.errors import UsageError
from flowrun.hints import suggest


@dataclass(frozen=True)
class Offer:
    docs: dict[str, str] = field(default_factory=dict)  # each folder's path, by the name that callers know
    search: Sequence[str] = ()
    max_cost: float | None = None
    max_tokens: int | None = None
    max_runs: int = 1000  # queued or running, in the whole store

    def options(self, chosen: Sequence[str] | None, reads: bool) -> dict[str, Any]:
        """A run's options, given the folders that its caller named. None stands for all of them."""
        names = list(self.docs if chosen is None else dict.fromkeys(chosen))
        for name in names:
            if name not in self.docs:
                raise UsageError(f'no folder "{name[:100]}" is offered; {suggest(name, self.docs)}')
        # A run with no documents would fall back on the web, which --docs without --search has ruled out.
        if reads and self.docs and not (names or self.search):
            raise UsageError(f"this server does not search the web; choose docs from {', '.join(self.docs)}")
        sources = {"docs": sorted(self.docs[name] for name in names), "search": self.search} if reads else {}
        return {**sources, "max_cost": self.max_cost, "max_tokens": self.max_tokens}


def name_folders(given: Iterable[str]) -> dict[str, str]:
    """Each is `PATH`, which is known by its last part, or `NAME=PATH`."""
    folders: dict[str, str] = {}
    for each in given:
        name, _, path = each.partition("=")
        if not path or "/" in name or Path(each).exists():
            name, path = "", each
        if not path.strip():
            raise UsageError("--docs is empty; is a shell variable not set?")
        path = os.path.abspath(Path(path).expanduser())  # noqa: PTH100 (as a run's options spell it)
        name = name or Path(path).name
        if folders.setdefault(name, path) != path:
            raise UsageError(f'two --docs are called "{name}"; give one another name, as in --docs other={path}')
    return folders
