"""What a branch of a run has read so far, as its journal tells it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from flowrun.evidence.source import Passage
from flowrun.evidence.store import Evidence, Snapshot, Snapshots
from flowrun.flow.data import as_text
from flowrun.run.interpreter import Step
from flowrun.store import Entry
from flowrun.tools.web import normalise_url

# A tool call as the journal holds it: tool, arguments, text, leads, source, warnings, error.
Outcome = dict[str, Any]

URL = re.compile(r"https?://[^\s<>\"\\，。；）]+", re.IGNORECASE)


def target_of(arguments: Mapping[str, Any]) -> str:
    """What a call is aimed at: its address, file or query."""
    return next((as_text(arguments[key]) for key in ("url", "file_path", "query", "code") if key in arguments), "")


def location_key(location: str) -> str:
    return normalise_url(location) if URL.match(location) else location


def outcomes_of(step: Step) -> list[Outcome]:
    return [entry.result for entry in step.history("tool")]


def count_sources(step: Step) -> int:
    return len(step.scope.trail.index(_by_id))


def evidence_of(step: Step) -> Evidence:
    return Evidence(step.use(Snapshots), step.scope.trail.index(_by_id).values())


def passages_named(step: Step, ids: Iterable[str]) -> list[Passage]:
    """This takes no longer for all else that has been read."""
    read, ids = step.scope.trail.index(_by_id), list(ids)
    sources = (passage_id.partition(".")[0] for passage_id in ids)
    evidence = Evidence(step.use(Snapshots), (read[source] for source in sources if source in read))
    return [evidence.passage(each) for each in ids]


def stored_by_location(step: Step) -> Mapping[str, Snapshot]:
    """The snapshots read so far, by where they were asked for and where they were found."""
    return step.scope.trail.index(_by_location)


def has_met(step: Step, address: str) -> bool:
    """Whether a person's answer, a search result or a page has given this normalised address."""
    return address in stored_by_location(step) or address in step.scope.trail.index(_by_address)


def _by_id(entry: Entry) -> Iterator[tuple[str, Snapshot]]:
    if entry.kind == "tool" and (source := entry.result["source"]):
        yield source["id"], source


def _by_location(entry: Entry) -> Iterator[tuple[str, Snapshot]]:
    for _, source in _by_id(entry):
        for location in (target_of(entry.result["arguments"]), source["location"]):
            yield location_key(location), source


def _by_address(entry: Entry) -> Iterator[tuple[str, Entry]]:
    addresses = URL.findall(as_text(entry.result)) if entry.kind == "answer" else []
    if entry.kind == "tool":
        addresses += [lead["location"] for lead in entry.result["leads"]]
        addresses += [link for _, source in _by_id(entry) for link in source["document"]["links"]]
    return ((normalise_url(address), entry) for address in addresses)


async def best_passages(step: Step, queries: Sequence[str], among: Sequence[Passage], limit: int) -> list[str]:
    """Ids, best first. Journalled, so that a better ranking in a later flowrun does not strand a stored run."""

    async def search() -> list[str]:
        from flowrun.evidence.retrieval import rank

        return [passage.id for passage in rank(queries, among, limit)]

    sources = list(dict.fromkeys(passage.source_id for passage in among))
    ids: list[str] = await step.effect("rank", [queries, sources, limit], search, label="; ".join(queries)[:200])
    return ids


async def passages_read(step: Step, outcome: Outcome, focus: str, limit: int) -> list[Passage]:
    """What to show of a source that was just read: the passages on the call's query or the focus, or its start."""
    if not outcome["source"]:
        return []
    first_reading = step.scope.trail.index(_by_id)[outcome["source"]["id"]]
    passages = step.use(Snapshots).source(first_reading).passages
    query = outcome["arguments"].get("query") or focus
    ids = await best_passages(step, [query], passages, limit) if query and len(passages) > limit else []
    return passages_named(step, ids) or passages[:limit]
