"""A run's record of its effects. Resuming is running the flow again over it."""

import hashlib
import sys
import time
from bisect import bisect_left, insort
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from flowrun.errors import Halt
from flowrun.store import Entry, Lease, Store
from flowrun.store.blobs import to_json

Indexer = Callable[[Entry], Iterable[tuple[str, Any]]]

_place_of = attrgetter("place")


class JournalMismatch(Halt):
    """The flow asks for something other than what the journal holds for that place."""


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()


@dataclass
class Spending:
    """What model calls have used. The cost is None once any of them has no known price."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, usage: dict[str, Any]) -> None:
        self.calls += 1
        self.input_tokens += usage["input_tokens"]
        self.output_tokens += usage["output_tokens"]
        self.cached_tokens += usage["cached_tokens"]
        self.cost = None if self.cost is None or usage["cost"] is None else round(self.cost + usage["cost"], 8)


def spending(entries: Iterable[Entry]) -> tuple[Spending, dict[str, Spending]]:
    """In all, and by node."""
    total, by_node = Spending(), dict[str, Spending]()
    for entry in entries:
        if entry.usage:
            total.add(entry.usage)
            by_node.setdefault(entry.node, Spending()).add(entry.usage)
    return total, by_node


def first_late_setback(entries: list[Entry], retry: str) -> int | None:
    """Where to go back to, so that what failed is tried again and no paid call or person's answer is lost.

    `retry` is "steps" for any failure, "files" for the files that could not be made, or blank for none.
    """
    if not retry:
        return None
    kept, first = ("model", "answer", "tool" if retry == "files" else "file"), None
    for entry in reversed([each for each in entries if not each.superseded]):
        if entry.setback and (retry == "steps" or entry.kind == "file"):
            first = entry.seq
        elif entry.kind in kept:
            break
    return first


class Journal:
    """With no lease it is a replay, and writes nothing."""

    def __init__(self, store: Store, lease: Lease | None, entries: list[Entry], earlier: Iterable[Entry] = ()) -> None:
        self.store, self.lease, self.entries = store, lease, entries
        self.recorded = {entry.place: entry for entry in entries if not entry.superseded}
        self.spent = Spending()
        self._last_seq = entries[-1].seq if entries else 0
        self._started = time.monotonic() - max((entry.at for entry in entries), default=0)
        self._files: dict[str, list[Entry]] = {}
        self._paid: list[Entry] = []  # in the order of their places
        for entry in entries:
            self._index(entry)
        self._reusable: dict[tuple[str, str], dict[str, Entry]] = {}
        for entry in (*earlier, *(entry for entry in entries if entry.superseded)):
            if not entry.setback:
                self._reusable.setdefault((entry.kind, entry.request_hash), {})[entry.place] = entry

    @property
    def clock(self) -> float:
        """How long the run has been running, over all its attempts."""
        return time.monotonic() - self._started

    def reuse(self, kind: str, request_hash: str, place: str) -> Entry | None:
        """An earlier result of the same request. Samples of one prompt stay apart by their places."""
        alike = self._reusable.get((kind, request_hash))
        return alike.get(place, next(iter(alike.values()))) if alike else None

    def _index(self, entry: Entry) -> None:
        if entry.kind == "file":
            self._files.setdefault(entry.label, []).append(entry)
        if entry.usage:
            self.spent.add(entry.usage)
            insort(self._paid, entry, key=_place_of)

    def spent_under(self, place: str) -> Spending:
        """By the calls whose places start with this one."""
        first, end = (bisect_left(self._paid, bound, key=_place_of) for bound in (place, place + chr(sys.maxunicode)))
        return spending(self._paid[first:end])[0]

    def versions_of(self, file: str) -> set[str]:
        """The hashes of what this run has written at a path."""
        return {entry.result.get("sha256") for entry in self._files.get(file, ())}

    async def append(self, entry: Entry, request: Any) -> None:
        self._last_seq += 1
        entry.seq, entry.at = self._last_seq, round(self.clock, 3)
        self.entries.append(entry)
        self._index(entry)
        if self.lease:
            await self.store.append(self.lease, entry, request)


@dataclass(slots=True)
class Trail:
    """The entries that one branch can see: those before its fork, then its own. Timing never changes their order."""

    parent: "Trail | None" = None
    own: list[Entry] = field(default_factory=list)
    _indexes: dict[Indexer, tuple[ChainMap[str, Any], int]] = field(default_factory=dict)

    def index(self, pairs_of: Indexer) -> ChainMap[str, Any]:
        """The first value for each key that `pairs_of` finds in the entries. Later calls look only at new entries."""
        if pairs_of not in self._indexes:
            self._indexes[pairs_of] = self.parent.index(pairs_of).new_child() if self.parent else ChainMap(), 0
        index, seen = self._indexes[pairs_of]
        for entry in self.own[seen:]:
            for key, value in pairs_of(entry):
                index.setdefault(key, value)
        self._indexes[pairs_of] = index, len(self.own)
        return index

    def __iter__(self) -> Iterator[Entry]:
        yield from self.parent or ()
        yield from self.own
