"""Effects: everything that a node does which running it again might not give again."""

import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from flowrun.flow.data import plain
from flowrun.run.journal import JournalMismatch, digest
from flowrun.run.state import Attempt, Scope, Waiting
from flowrun.store import Entry


class Effects:
    """The effects of one place in a run. Each is keyed by that place, its kind and its ordinal, never by time."""

    __slots__ = ("_counts", "attempt", "origin", "place", "scope")

    def __init__(self, attempt: Attempt, scope: Scope, place: str, origin: str) -> None:
        self.attempt, self.scope, self.place, self.origin = attempt, scope, place, origin
        self._counts: dict[str, int] = {}

    def _ordinal(self, kind: str) -> int:
        ordinal = self._counts[kind] = self._counts.get(kind, 0) + 1
        return ordinal

    async def effect(
        self,
        kind: str,
        request: Any,
        perform: Callable[[], Awaitable[Any]],
        *,
        label: str = "",
        reusable: bool = False,
        local: bool = False,
    ) -> Any:
        """The recorded result for this place; or else `perform()`'s, recorded before it is returned.

        An "error" in the result marks a failure that the run outlived, and a model's "usage" is what it used.
        A `reusable` effect may be answered from an earlier run; a `local` one is done afresh in a replay.
        """
        journal, place = self.attempt.journal, f"{self.place}:{kind}#{self._ordinal(kind)}"
        request = plain(request)[0]
        request_hash, replaying = digest(request), journal.lease is None
        entry = None if replaying and local else journal.recorded.get(place)
        if entry is None and (local or not replaying):
            started, earlier = time.monotonic(), journal.reuse(kind, request_hash, place) if reusable else None
            result = earlier.result if earlier else await perform()
            entry = Entry(place, kind, self.origin, f"{label} (reused)" if earlier else label, request_hash, result)
            if isinstance(result, dict) and kind != "answer":
                entry.usage = result.get("usage") if kind == "model" and not earlier else None
                entry.setback = bool(result.get("error"))
            entry.seconds = round(time.monotonic() - started, 3)
            await self.record(entry, request)
        elif entry is None or entry.request_hash != request_hash:
            raise JournalMismatch(
                f"the journal has {'another request' if entry else 'nothing'} at {place}, so this run cannot go on "
                "from it; flowrun or a plug-in has probably changed. Start again with --reuse to keep what still fits"
            )
        self.scope.trail.own.append(entry)
        await self.attempt.turns.take()
        return entry.result

    async def record(self, entry: Entry, request: Any = None) -> None:
        journal = self.attempt.journal
        await journal.append(entry, request)
        self.attempt.events.emit(
            "effect",
            entry.label,
            effect=entry.kind,
            place=entry.place,
            node=entry.node,
            seq=entry.seq,
            tokens=journal.spent.tokens,
            cost=journal.spent.cost,
        )

    async def note(self, kind: str, value: Any, label: str = "") -> Any:
        """Record a value that is at hand but might differ next time, such as a reading of the clock."""

        async def at_hand() -> Any:
            return value

        return await self.effect(kind, None, at_hand, label=label)

    async def warn(self, text: str, loss: str = "") -> None:
        """`loss` is the kind of thing that was lost, by which a report counts it."""

        async def announce() -> dict[str, str]:
            self.attempt.events.emit("warning", text)
            return {"text": text, "loss": loss}

        await self.effect("warning", None, announce, label=text, local=True)

    async def ask(self, question: dict[str, Any]) -> Any:
        """A person's answer. Until there is one, the run waits and holds no process."""
        place = f"{self.place}:answer#{self._counts.get('answer', 0) + 1}"

        async def answer() -> Any:
            if place not in self.attempt.answers:
                raise Waiting({**plain(question)[0], "place": place, "node": self.origin})
            return self.attempt.answers[place]

        return await self.effect("answer", question, answer, label=question["prompt"])

    async def may_go_on(self) -> bool:
        """Whether the budget that this chain is under has room for another round or turn."""
        if self.scope.limit is None:
            return True
        if reason := await self.note("budget", self.attempt.budget.used_up(self.scope.limit)):
            await self.warn(f"The work was cut short because {reason}.", "stopped_early")
        return not reason

    def history(self, *kinds: str) -> Iterator[Entry]:
        """The effects that led up to here, in an order that does not depend on timing."""
        return (entry for entry in self.scope.trail if entry.kind in kinds)
