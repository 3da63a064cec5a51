"""What one call has spent, and what its allowance still buys."""

import math
from bisect import bisect_left
from collections.abc import Callable

from flowrun.models.apis.base import Completion
from flowrun.models.prices import Price
from flowrun.models.request import Allowance, Usage

LEAST_REPLY = 200


class Meter:
    def __init__(self, allowance: Allowance, price: Price | None, cache_writes: bool) -> None:
        self.allowance, self.price, self.cache_writes = allowance, price, cache_writes
        self.usage = Usage(cost=0.0 if price else None)

    def add(self, completion: Completion, estimated_prompt: int) -> None:
        """Count an attempt. Where the server reported nothing, as when a stream breaks, the estimates stand in."""
        sent = completion.input_tokens or estimated_prompt
        received = completion.output_tokens if completion.finish else 0
        received = received or math.ceil(completion.characters / 3)
        read = min(completion.cache_read, sent)
        cost, before = completion.cost, self.usage
        if cost is None and self.price:
            cost = self.price.cost(sent, received, read, completion.cache_written)
        total = before.cost if cost is None else cost + (before.cost or 0)
        self.usage = Usage(
            before.input_tokens + sent, before.output_tokens + received, before.cached_tokens + read, total
        )

    def affords(self, prompt: int, reply: int) -> bool:
        tokens, cost, used = self.allowance.tokens, self.allowance.cost, self.usage
        if tokens is not None and prompt + reply > tokens - used.input_tokens - used.output_tokens:
            return False
        if cost is None or self.price is None:
            return True
        written = prompt if self.cache_writes else 0
        return self.price.cost(prompt, reply, 0, written) <= max(cost - (used.cost or 0), 0)

    def most_prompt(self, instructions: int) -> float:
        """Half of what is left, which pays for the reply and a second attempt; more if instructions take that."""
        if self.allowance == Allowance():
            return math.inf
        whole = _largest(lambda prompt: self.affords(prompt, LEAST_REPLY), 1 << 24)
        return max(whole / 2, instructions + (whole - instructions) / 3)

    def most_reply(self, prompt: int, wish: int) -> int:
        return _largest(lambda reply: self.affords(prompt, reply), wish)


def _largest(fits: Callable[[int], bool], most: int) -> int:
    """The largest size up to `most` that fits, or 0."""
    if fits(most):
        return most
    first_misfit = bisect_left(range(most), True, key=lambda size: not fits(size))
    return max(first_misfit - 1, 0)
