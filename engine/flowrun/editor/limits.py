"""Pure nodes run in the host's own process, so the time and memory that a flow spends in them are bounded here."""

import json
from collections.abc import Hashable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

from flowrun.flow.data import MAX_VALUE_SIZE, check_size, plain
from flowrun.run.interpreter import Step
from flowrun.run.state import Attempt, Runaway

MAX_PASSES = 10_000
MAX_CPU_SECONDS = 30
ITEM_SIZE = 8
_SMALL = 256
_TURN_SECONDS = 0.02


class Meter:
    """What one attempt at a run has spent and holds."""

    def __init__(self) -> None:
        self._seconds = self._next_turn = 0.0
        self._holders: dict[Hashable, list[Any]] = {}
        self._sizes: dict[int, tuple[Any, int]] = {}

    def spend(self, step: Step, seconds: float) -> bool:
        """Whether it is time to let other work run."""
        self._seconds += seconds
        if self._seconds < self._next_turn:
            return False
        if self._seconds > MAX_CPU_SECONDS:
            raise Runaway(f"{step.locate()}: the flow's data nodes took over {MAX_CPU_SECONDS} s; does it ever end?")
        self._next_turn = self._seconds + _TURN_SECONDS
        return True

    def size(self, value: Any) -> int:
        if isinstance(value, str):
            return len(value) + ITEM_SIZE
        known = self._sizes.get(id(value))
        return known[1] if known else plain(value)[1]

    def hold(self, step: Step, owner: Hashable, value: Any, at_most: int | None = None) -> None:
        """Count a value in place of its owner's last one.

        The sizes of the values held are remembered, so a list that grows by an item a pass is not measured anew.
        """
        size = check_size(self.size(value) if at_most is None or at_most > MAX_VALUE_SIZE else at_most)
        if size < _SMALL:
            return
        holder = self._holders.setdefault((owner, step.scope.depth), [None])
        self._sizes.pop(holder[0], None)
        holder[0], self._sizes[id(value)] = id(value), (value, size)
        step.hold(holder, size)


_METERS: WeakKeyDictionary[Attempt, Meter] = WeakKeyDictionary()


def meter_of(step: Step) -> Meter:
    return _METERS.get(step.attempt) or _METERS.setdefault(step.attempt, Meter())


def bounded(value: Any) -> Any:
    """A value that is safe to walk: shared parts can make a small one stand for a vast one."""
    return plain(value)[0] if isinstance(value, dict | list) else value


def text(value: Any, null: str = "") -> str:
    """A value as the editor's nodes write it, which is as Python does."""
    return null if value is None else str(bounded(value))


def joined(parts: Iterable[str], separator: str = "") -> str:
    kept, size = [], 0
    for part in parts:
        size = check_size(size + (len(part) + len(separator) or 1))
        kept.append(part)
    return separator.join(kept)


def to_json(value: Any, **style: Any) -> str:
    return joined(json.JSONEncoder(ensure_ascii=False, **style).iterencode(bounded(value)))
