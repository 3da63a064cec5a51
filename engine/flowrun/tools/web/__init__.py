"""Web search and page fetching, behind the network guard."""

from flowrun.tools.web.filters import Filters
from flowrun.tools.web.limits import Limits
from flowrun.tools.web.results import FetchFailed, Found, Hit, Page, SearchFailed
from flowrun.tools.web.urls import normalise_url
from flowrun.tools.web.web import Web

__all__ = ["FetchFailed", "Filters", "Found", "Hit", "Limits", "Page", "SearchFailed", "Web", "normalise_url"]
