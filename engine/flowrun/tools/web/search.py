"""Asking several backends at once, and merging what they find."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from flowrun.errors import Halt, UsageError
from flowrun.hints import suggest
from flowrun.settings import Settings
from flowrun.tools.web.backends import BACKENDS, Backend, Denied
from flowrun.tools.web.client import Client
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.limits import Limits
from flowrun.tools.web.pace import Trouble
from flowrun.tools.web.queries import tidy
from flowrun.tools.web.results import Found, Hit, SearchFailed
from flowrun.tools.web.urls import normalise_url

_FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion


class Searcher:
    def __init__(self, settings: Settings, limits: Limits, endpoints: Mapping[str, str]) -> None:
        self._client = Client()
        self._backends = {
            kind.name: kind(settings, self._client, limits, endpoints.get(kind.name, kind.endpoint))
            for kind in BACKENDS
        }

    def choose(self, names: Sequence[str]) -> list[Backend]:
        chosen = []
        for name in dict.fromkeys(word for typed in names for word in typed.lower().replace(",", " ").split()):
            if name not in self._backends:
                hint = 'did you mean "ddgs"?' if name in ("duckduckgo", "ddg") else suggest(name, self._backends)
                raise UsageError(f'no search backend "{name}"; {hint}')
            self._backends[name].check()
            chosen.append(self._backends[name])
        if not chosen:
            raise UsageError(f"no search backend is named; {suggest('', self._backends)}")
        return chosen

    async def search(self, query: str, names: Sequence[str], limit: int, filters: Filters) -> Found:
        backends = self.choose(names)
        if not (query := tidy(query)):
            raise SearchFailed("search failed: the query is empty")
        limit = max(limit, 1)
        results = await asyncio.gather(*(_ask(backend, query, limit, filters) for backend in backends))
        answers = [result for result in results if isinstance(result, Found)]
        outcomes = zip(backends, results, strict=True)
        failures = [f"{backend.name}: {result}" for backend, result in outcomes if isinstance(result, Trouble)]
        if not answers:
            error = Halt if all(isinstance(result, Denied) for result in results) else SearchFailed
            raise error("search failed: " + "; ".join(failures))

        warnings = [f"search failed on {failure}" for failure in failures]
        warnings += [warning for answer in answers for warning in answer.warnings]
        hits = _merge([answer.hits for answer in answers], filters)
        if not hits and any(answer.hits for answer in answers):
            warnings.append("the search found pages, but the domain and date filters ruled out all of them")
        return Found(tuple(hits[:limit]), tuple(warnings))

    async def aclose(self) -> None:
        await self._client.aclose()


async def _ask(backend: Backend, query: str, limit: int, filters: Filters) -> Found | Trouble:
    try:
        return await backend.search(query, limit, filters)
    except Trouble as trouble:
        return trouble


def _merge(rankings: Sequence[Sequence[Hit]], filters: Filters) -> list[Hit]:
    """Reciprocal rank fusion of the hits that pass the filters. Ties go to the backend that was named first."""
    merged: dict[str, Hit] = {}
    scores: dict[str, float] = defaultdict(float)
    for ranking in rankings:
        seen = set()
        for hit in ranking:
            if filters.against_url(hit.url) or (page := _page_of(hit.url)) in seen:
                continue
            seen.add(page)
            scores[page] += 1 / (_FUSION_OFFSET + len(seen))
            first = merged.get(page, hit)
            merged[page] = replace(
                first,
                title=first.title or hit.title,
                snippet=first.snippet or hit.snippet,
                published=first.published or hit.published,
            )
    best_first = (merged[page] for page in sorted(merged, key=lambda page: -scores[page]))
    return [hit for hit in best_first if not filters.against_date(hit.published)]


def _page_of(url: str) -> str:
    """Backends disagree on a page's scheme, `www.` and final slash."""
    return re.sub(r"^https?://(www\.)?", "", normalise_url(url)).rstrip("/")
