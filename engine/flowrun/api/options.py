"""What the user decides for one run, beside its inputs. It is stored with the run, so a resumed run keeps it."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any, Self

from flowrun.errors import UsageError, suggest
from flowrun.flow.model import Program
from flowrun.tools.web import Filters


@dataclass
class Options:
    docs: Sequence[str] = ()
    search: Sequence[str] = ()
    out: str = "."
    allow_domains: Sequence[str] = ()
    block_domains: Sequence[str] = ()
    since: str = ""
    until: str = ""
    provider: str = ""
    model: str = ""
    max_tokens: int | None = None
    max_cost: float | None = None
    reuse: str = ""  # a run whose results answer the calls that are unchanged
    from_run: str = ""  # a run whose sources can be searched and cited
    review: Sequence[str] = ()  # nodes to pause after
    entry: str = ""  # the flow to start, in a bundle with several entry points
    # Worked out when the run is made:
    named_models: Sequence[str] = field(default=(), metadata={"own": True})
    skipped: Sequence[str] = field(default=(), metadata={"own": True})

    @classmethod
    def given(cls, **options: Any) -> Self:
        """Paths and dates become text, and one value stands for a list of one. None means not given."""
        declared = {each.name: each for each in fields(cls) if not each.metadata}
        values: dict[str, Any] = {}
        for name, value in options.items():
            if name not in declared:
                raise UsageError(f'no option "{name}"; {suggest(name, declared)}')
            if value is None:
                continue
            if declared[name].default == ():
                values[name] = [str(item) for item in ([value] if isinstance(value, str | os.PathLike) else value)]
            else:
                values[name] = value if name.startswith("max_") else str(value)
            if name.startswith("max_") and not (isinstance(value, int | float) and 0 < value < float("inf")):
                raise UsageError(f"--{name.replace('_', '-')} must be a number above 0")
        return cls(**values)

    @property
    def filters(self) -> Filters:
        return Filters(tuple(self.allow_domains), tuple(self.block_domains), _day(self.since), _day(self.until))


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise UsageError(f'"{text}" is not a date; write it as 2026-01-31') from None


def absolute(path: str) -> str:
    if not path.strip():
        raise UsageError("a path is empty; is a shell variable not set?")
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100 (a link keeps the name that the user knows it by)


def check_writable(folder: Path) -> None:
    """Without making the folder, since the run may yet be refused."""
    existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    try:
        with tempfile.NamedTemporaryFile(dir=existing, prefix="."):
            pass
    except OSError as error:
        cause = f"{existing} is not a folder" if not existing.is_dir() else f"{existing} cannot be written to"
        raise UsageError(f"--out {folder}: {cause} ({error.strerror}); choose another folder") from None


def find_node(program: Program, name: str) -> str:
    """`FLOW/NODE` for a node that is named so, or by its id alone if that is the root's or is unique."""
    known = [f"{flow.id}/{node}" for flow in program.flows.values() for node in flow.nodes]
    exact = [each for each in known if each in (name, f"{program.root.id}/{name}")]
    found = exact or [each for each in known if each.endswith(f"/{name}")]
    if len(found) > 1:
        raise UsageError(f'"{name}" could be {" or ".join(found)}; give it in full')
    if not found:
        raise UsageError(f'no node "{name}"; {suggest(name, [*program.root.nodes, *known])}')
    return found[0]
