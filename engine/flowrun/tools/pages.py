"""The tools that search and read the web."""

from collections.abc import Sequence
from typing import Annotated

from flowrun.flow.declare import Between, Role
from flowrun.tools.declare import Lead, Reach, Reading, ToolResult, tool

Query = Annotated[str, "A few key words, as typed into a search engine."]
Address = Annotated[str, "An address from a search result, a page's links or the request.", Role("address")]
Focus = Annotated[str, "What to look for in it. Without this, it is shown from its start."]


async def _search(reach: Reach, query: str, limit: int) -> ToolResult:
    found = await reach.web.search(query, reach.backends, limit, reach.filters)
    leads = [Lead(hit.title, hit.url, " ".join(filter(None, (hit.published, hit.snippet[:400])))) for hit in found.hits]
    return ToolResult(f"{len(leads)} results.", leads, warnings=found.warnings)


@tool(needs="web")
async def web_search(
    reach: Reach, *, query: Query, num_results: Annotated[int, "How many results.", Between(1, 100)] = 10
) -> ToolResult:
    """Search the web. Results are leads, not evidence: read a page with fetch_url before relying on it."""
    return await _search(reach, query, num_results)


@tool(needs="web")
async def skim_websearch(
    reach: Reach,
    *,
    query: Query,
    required_terms: Annotated[Sequence[str], "Keep only results that mention one of these."] = (),
    num_results: Annotated[int, "How many results.", Between(1, 20)] = 5,
) -> ToolResult:
    """A narrower web search, to see whether anything is written on a point."""
    found = await _search(reach, query, 20 if required_terms else num_results)
    terms = [term.casefold() for term in required_terms] or [""]
    leads = [lead for lead in found.leads if any(term in f"{lead.title} {lead.snippet}".casefold() for term in terms)]
    return ToolResult(f"{len(leads[:num_results])} results.", leads[:num_results], warnings=found.warnings)


@tool(needs="web", stores=True)
async def fetch_url(reach: Reach, *, url: Address, query: Focus = "") -> ToolResult:
    """Read a web page or online document as a source, and get passages that can be cited."""
    page = await reach.web.fetch(url, reach.filters)
    return ToolResult(reading=Reading(page.document, page.url, "web", page.fetched_at))


@tool(needs="web")
async def skim_url(reach: Reach, *, url: Address) -> ToolResult:
    """See a page's title, headings and opening, to judge whether it is worth a fetch_url. This cannot be cited."""
    page = await reach.web.fetch(url, reach.filters)
    document = page.document
    headings = list(dict.fromkeys(span.heading for span in document.spans if span.heading))[:12]
    outline = [document.published, "; ".join(headings), document.text[:1200]]
    return ToolResult("A preview.", [Lead(document.title, page.url, "\n".join(filter(None, outline)))])
