"""The user's caps on tokens and cost, and a flow's own limit on a part of the run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flowrun.run.journal import Journal

# A round or turn that starts with less than this left could not finish, and would only waste it.
_WORTH_STARTING = 0.4


@dataclass(frozen=True)
class Limit:
    minutes: float | None = None
    share: float = 1.0  # of the caps


class Budget:
    def __init__(self, journal: Journal, max_tokens: int | None, max_cost: float | None) -> None:
        self._journal, self._max_tokens, self._max_cost = journal, max_tokens, max_cost
        self._promised_tokens, self._promised_cost = 0, 0.0

    def used_up(self, limit: Limit) -> str | None:
        """Why nothing new should start under this limit, if so."""
        spent, usable = self._journal.spent, limit.share * (1 - _WORTH_STARTING)
        if limit.minutes is not None and self._journal.clock >= limit.minutes * 60:
            return f"its {limit.minutes:g} minutes were over"
        if self._max_tokens is not None and spent.tokens >= self._max_tokens * usable:
            return f"it had used its share of the cap of {self._max_tokens:,} tokens"
        if self._max_cost is not None and (spent.cost or 0) >= self._max_cost * usable:
            return f"it had used its share of the cap of ${self._max_cost:g}"
        return None

    @contextmanager
    def allow(self, limit: Limit, branches: int) -> Iterator[tuple[int | None, float | None]]:
        """The tokens and dollars that one call may spend. They are set aside until it ends, so the caps hold."""
        spent, tokens, cost = self._journal.spent, None, None
        if self._max_tokens is not None:
            tokens = max(0, int(self._max_tokens * limit.share - spent.tokens - self._promised_tokens) // branches)
        if self._max_cost is not None:
            cost = max(0, (self._max_cost * limit.share - (spent.cost or 0) - self._promised_cost) / branches)
        self._promised_tokens += tokens or 0
        self._promised_cost += cost or 0
        try:
            yield tokens, cost
        finally:
            self._promised_tokens -= tokens or 0
            self._promised_cost -= cost or 0
