"""What the user decides for one run, beside its inputs. It is stored with the run, so a resumed run keeps it."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from flowrun.errors import UsageError
from flowrun.flow.model import Program
from flowrun.hints import suggest
from flowrun.store import RunRecord
from flowrun.tools.web import Filters

_OWN = {"own": True}


@dataclass
class Options:
    docs: Sequence[str] = ()
    search: Sequence[str] = ()
    out: str = "."  # blank for a queued run, whose files stay in the store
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
    # The engine's own:
    settled: bool = field(default=False, metadata=_OWN)  # whether the host has filled in what the user left open
    named_models: Sequence[str] = field(default=(), metadata=_OWN)
    skipped: Sequence[str] = field(default=(), metadata=_OWN)  # the documents that could not be read
    answers: dict[str, Any] = field(default_factory=dict, metadata=_OWN)  # by the place that asked
    retry: str = field(default="", metadata=_OWN)  # see `first_late_setback`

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
        chosen = cls(**values)
        chosen.docs, chosen.out = [_absolute(path) for path in chosen.docs], _absolute(chosen.out)
        return chosen

    def changed(self, **options: Any) -> Self:
        given = self.given(**options)
        return replace(self, **{name: getattr(given, name) for name, value in options.items() if value is not None})

    def take_models_from(self, inputs: dict[str, Any]) -> None:
        """Inputs called provider, model or …_model are how a user names models to a flow."""
        named = {name: value.strip() for name, value in inputs.items() if isinstance(value, str)}
        self.provider, self.model = named.get("provider") or self.provider, named.get("model") or self.model
        self.named_models = [value for name, value in named.items() if name.endswith("_model") and value]

    def put_in(self, record: RunRecord) -> RunRecord:
        return replace(record, options=asdict(self))

    @property
    def filters(self) -> Filters:
        return Filters(tuple(self.allow_domains), tuple(self.block_domains), _day(self.since), _day(self.until))


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise UsageError(f'"{text}" is not a date; write it as 2026-01-31') from None


def _absolute(path: str) -> str:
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
