"""Pure nodes run in the host's own process, so the time and memory that a flow spends in them are bounded here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from flowrun.editor.values import ITEM_SIZE
from flowrun.flow.data import MAX_VALUE_SIZE, plain
from flowrun.run.interpreter import Step
from flowrun.run.state import Attempt, Runaway

MAX_CPU_SECONDS = 30
_SMALL = 256  # values under this size are not counted
_TURN_SECONDS = 0.02


@dataclass
class _Holder:
    remembered: Sequence[int] = ()  # the ids of its latest value and of that value's parts


class Meter:
    """What one attempt at a run has spent and holds."""

    def __init__(self) -> None:
        self._seconds = self._next_turn = 0.0
        self._holders: dict[Hashable, _Holder] = {}
        # Each value is kept beside its size, so that no other can take its id.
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

    def _size(self, value: Any) -> int:
        if isinstance(value, str):
            return len(value) + ITEM_SIZE
        _, size = self._sizes.get(id(value)) or plain(value)
        return size

    def hold(self, step: Step, owner: Hashable, value: Any, parts: Sequence[Any] = (), size: int = 0) -> None:
        """Count a value in place of its owner's last one. Its `size`, or the `parts` that it shares, save measuring it.

        Sizes are remembered, so that a loop does not measure a long list anew in each pass.
        """
        sized = [(part, self._size(part)) for part in parts]
        size = ITEM_SIZE + sum(part_size for _, part_size in sized) if parts else size or self._size(value)
        if size > MAX_VALUE_SIZE:
            _, size = plain(value)  # which refuses it, unless the parts overstated it
        if size < _SMALL:
            return
        holder = self._holders.setdefault((owner, step.scope.depth), _Holder())
        for old in holder.remembered:
            self._sizes.pop(old, None)
        known = {id(each): (each, each_size) for each, each_size in [*sized, (value, size)] if each_size >= _SMALL}
        self._sizes |= known
        holder.remembered = list(known)
        step.hold(holder, size)


_METERS: WeakKeyDictionary[Attempt, Meter] = WeakKeyDictionary()


def meter_of(step: Step) -> Meter:
    return _METERS.get(step.attempt) or _METERS.setdefault(step.attempt, Meter())
