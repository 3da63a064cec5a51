"""What searching and fetching return and raise."""

from dataclasses import dataclass

from flowrun.errors import NodeError
from flowrun.evidence.source import Document


@dataclass(frozen=True)
class Hit:
    """One search result. Its snippet helps to choose what to read, and is never evidence."""

    title: str
    url: str
    snippet: str = ""
    published: str = ""  # an ISO date, where the backend gives one


@dataclass(frozen=True)
class Found:
    """The hits of a search, best first, and what was lost on the way."""

    hits: tuple[Hit, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Page:
    """A fetched page."""

    url: str  # after redirects
    document: Document
    fetched_at: str  # ISO, in UTC; for a cached page, when it was really fetched


class SearchFailed(NodeError):
    """No backend could answer, which is not the same as finding nothing."""


class FetchFailed(NodeError):
    """A page was refused or could not be read. The message is the cause alone."""
