"""The package's face. What needs httpx is imported on first use."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from flowrun.tools.web.filters import Filters
from flowrun.tools.web.guard import Guard
from flowrun.tools.web.limits import Limits
from flowrun.tools.web.results import Found, Page

if TYPE_CHECKING:
    from flowrun.settings import Settings
    from flowrun.tools.web.fetch import Fetcher
    from flowrun.tools.web.search import Searcher
    from flowrun.workers import Workers

_UNFILTERED = Filters()


class Web:
    """One for each engine: all runs share its rate limits, connections and cache.

    `endpoints` gives backends, by name, another URL than their public one.
    """

    def __init__(
        self,
        settings: "Settings",
        workers: "Workers",
        *,
        limits: Limits | None = None,
        endpoints: Mapping[str, str] | None = None,
    ) -> None:
        self._settings, self._workers = settings, workers
        self._limits, self._endpoints = limits or Limits(), endpoints or {}
        self._guard = Guard(settings.allow_hosts)

    def check(self, backends: Sequence[str]) -> tuple[str, ...]:
        """The backends' proper names, or a `UsageError` if one is unknown or not set up. Sends nothing."""
        return tuple(backend.name for backend in self._searcher.choose(backends)) if backends else ()

    async def search(
        self, query: str, backends: Sequence[str], limit: int = 10, filters: Filters = _UNFILTERED
    ) -> Found:
        """Ask the backends at once and merge their hits. If all fail, raise `SearchFailed` or, over keys, `Halt`."""
        return await self._searcher.search(query, backends, limit, filters)

    async def fetch(self, url: str, filters: Filters = _UNFILTERED) -> Page:
        """Read a page, or raise `FetchFailed`. What is asked for is `normalise_url(url)`."""
        return await self._fetcher.fetch(url, filters)

    async def aclose(self) -> None:
        for part in ("_searcher", "_fetcher"):
            if started := vars(self).pop(part, None):
                await started.aclose()

    @cached_property
    def _searcher(self) -> "Searcher":
        from flowrun.tools.web.search import Searcher

        return Searcher(self._settings, self._limits, self._endpoints)

    @cached_property
    def _fetcher(self) -> "Fetcher":
        from flowrun.tools.web.fetch import Fetcher

        return Fetcher(self._guard, self._settings.home.expanduser(), self._workers, self._limits)
