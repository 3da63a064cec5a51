"""The search backends. To add one, subclass `Backend` and list it here."""

from flowrun.tools.web.backends.arxiv import Arxiv
from flowrun.tools.web.backends.base import Backend, Denied
from flowrun.tools.web.backends.brave import Brave
from flowrun.tools.web.backends.ddgs import Ddgs
from flowrun.tools.web.backends.openrouter import OpenRouter
from flowrun.tools.web.backends.searxng import Searxng
from flowrun.tools.web.backends.tavily import Tavily
from flowrun.tools.web.backends.wikipedia import Wikipedia

BACKENDS: tuple[type[Backend], ...] = (Ddgs, Searxng, Tavily, Brave, OpenRouter, Wikipedia, Arxiv)

__all__ = ["BACKENDS", "Backend", "Denied"]
