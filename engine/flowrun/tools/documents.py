"""The tools that search and read the user's documents, and what an earlier run read."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Annotated

from flowrun.errors import NodeError
from flowrun.flow.declare import Between
from flowrun.hints import suggest
from flowrun.tools.declare import Lead, Reach, Reading, ToolResult, tool
from flowrun.tools.pages import Focus


@tool(needs="docs")
async def skim_files(
    reach: Reach,
    *,
    query: Annotated[str, "What to look for; put alternatives on lines of their own. Without it, a listing."] = "",
    paths: Annotated[Sequence[str], "Preview just these documents."] = (),
    limit: Annotated[int, "How many documents.", Between(1, 500)] = 10,
) -> ToolResult:
    """Search the user's own documents. Results are leads, not evidence: read one with read_file before citing it."""
    if paths:
        readings = [await _read(reach, path) for path in paths[:limit]]
        leads = [Lead(each.document.title, each.location, each.document.text[:600]) for each in readings]
    else:
        queries = [line for line in query.splitlines() if line.strip()]
        in_turn = chain(*zip_longest(_recall(reach, queries, limit), await _search(reach, queries, limit)))
        leads = list({lead.location: lead for lead in in_turn if lead}.values())[:limit]
    return ToolResult(f"{len(leads)} documents.", leads)


@tool(needs="docs", stores=True)
async def read_file(
    reach: Reach, *, file_path: Annotated[str, "A document's name, as skim_files gives it."], query: Focus = ""
) -> ToolResult:
    """Read one of the user's documents as a source, and get passages that can be cited."""
    return ToolResult(reading=await _read(reach, file_path))


async def _search(reach: Reach, queries: list[str], limit: int) -> list[Lead]:
    if not reach.library:
        return []
    matches = await (reach.library.search(queries, limit) if queries else reach.library.listing(limit))
    return [Lead(match.title, match.name, match.preview) for match in matches]


def _recall(reach: Reach, queries: list[str], limit: int) -> list[Lead]:
    """The same search, in what an earlier run read."""
    from flowrun.evidence.retrieval import rank

    passages = [passage for source, _, _ in reach.earlier.values() for passage in source.passages]
    leads: dict[str, Lead] = {}
    for passage in rank(queries, passages, 4 * limit) if queries and passages else passages:
        leads.setdefault(passage.location, Lead(passage.title, passage.location, passage.text))
    return list(leads.values())


async def _read(reach: Reach, name: str) -> Reading:
    """A document that is still at hand is read as it is now."""
    try:
        if not reach.library:
            raise NodeError(f'no document "{name}"; {suggest(name, reach.earlier)}')
        name, document = await reach.library.read(name)
    except NodeError:
        if name not in reach.earlier:
            raise
        source, kind, fetched_at = reach.earlier[name]
        return Reading(source.document, name, kind, fetched_at)
    return Reading(document, name, "file")
