"""Prices, from the data that ships with genai-prices. Nothing is fetched."""

from collections.abc import Callable
from dataclasses import dataclass

from flowrun.models.providers import Endpoint


@dataclass(frozen=True)
class Price:
    # US dollars for tokens: in (cached ones included), out, read from the cache, written to it.
    cost: Callable[[int, int, int, int], float]
    window: int | None = None


FREE = Price(lambda *tokens: 0.0)


def find_price(endpoint: Endpoint, model: str) -> Price | None:
    provider = endpoint.provider
    if provider.free:
        return FREE
    if not provider.prices and not endpoint.url.startswith("https:"):
        return None  # no priced service is reached this way, so the slow import is spared

    from genai_prices import Usage
    from genai_prices.data_snapshot import get_snapshot

    try:
        seller, found = get_snapshot().find_provider_model(
            model.removeprefix("models/"), None, provider.prices or None, None if provider.prices else endpoint.url
        )
    except LookupError:
        return None

    def cost(sent: int, received: int, read: int, written: int) -> float:
        usage = Usage(input_tokens=sent, output_tokens=received, cache_read_tokens=read, cache_write_tokens=written)
        return float(found.calc_price(usage, seller).total_price)

    # An entry without figures, such as a router that picks a model for each call, is not a free model.
    return Price(cost, found.context_window) if cost(1000, 1000, 0, 0) or model.endswith(":free") else None
