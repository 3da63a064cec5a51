"""Where every tool call passes: the allowlists, the rule on addresses, the source slots, and the journal."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from flowrun.errors import NodeError
from flowrun.evidence.source import Passage
from flowrun.evidence.store import Evidence, Snapshots
from flowrun.flow.data import as_text
from flowrun.run.interpreter import Step
from flowrun.tools import Reach, Tool, ToolResult, misfit_arguments
from flowrun.tools.web import normalise_url

Call = tuple[str, dict[str, Any]]
# A call as the journal holds it: tool, arguments, text, leads, source, warnings, error.
Outcome = dict[str, Any]

_URL = re.compile(r"https?://[^\s<>\"\\，。；）]+", re.IGNORECASE)


@dataclass
class Toolbox:
    """The tools that the host lends to one run."""

    tools: Mapping[str, Tool]
    reach: Reach
    snapshots: Snapshots
    given: Iterable[Any]  # the user's inputs and the flow's own files

    @cached_property
    def given_addresses(self) -> set[str]:
        found = [url for value in self.given for url in _URL.findall(as_text(value))]
        return {normalise_url(form) for url in found for form in (url, url.rstrip(".,;:!?'"), url.rstrip(".,;:!?')]"))}


def usable_tools(step: Step, names: Iterable[str]) -> list[Tool]:
    box = step.use(Toolbox)
    allowed = [box.tools[name] for name in dict.fromkeys(names) if name in box.tools and name in step.scope.tools]
    return [tool for tool in allowed if not box.reach.lacks(tool.needs)]


def outcomes_of(step: Step) -> list[Outcome]:
    return [entry.result for entry in step.history("tool")]


def evidence_of(step: Step) -> Evidence:
    read = (outcome["source"] for outcome in outcomes_of(step) if outcome["source"])
    return Evidence(step.use(Toolbox).snapshots, read)


def target_of(arguments: Mapping[str, Any]) -> str:
    """What a call is aimed at: its address, file or query."""
    return next((as_text(arguments[key]) for key in ("url", "file_path", "query", "code") if key in arguments), "")


async def dispatch(step: Step, calls: Sequence[Call], allowed: Collection[str], slots: int | None) -> list[Outcome]:
    """Make the calls at once. At most `slots` of them, the first ones, may add a source."""
    gate = _Gate(step, allowed, slots)
    plans = [(name, arguments, gate.refusal(name, arguments)) for name, arguments in calls]

    async def run(branch: Step, plan: tuple[str, dict[str, Any], str]) -> Outcome:
        return await _call(branch, gate, *plan)

    return await step.concurrently(plans, run) if len(plans) > 1 else [await run(step, plan) for plan in plans]


class _Gate:
    def __init__(self, step: Step, allowed: Collection[str], slots: int | None) -> None:
        self.step, self.box, self.allowed, self.slots = step, step.use(Toolbox), allowed, slots

    @cached_property
    def stored(self) -> dict[str, dict[str, Any]]:
        return stored_by_location(self.step)

    @cached_property
    def found_addresses(self) -> set[str]:
        found = [as_text(entry.result) for entry in self.step.history("answer")]
        found = [url for answer in found for url in _URL.findall(answer)]
        for outcome in outcomes_of(self.step):
            found += [lead["location"] for lead in outcome["leads"]]
            found += outcome["source"]["document"]["links"] if outcome["source"] else ()
        return {*map(normalise_url, found), *self.stored}

    def refusal(self, name: str, arguments: dict[str, Any]) -> str:
        tool = self.box.tools.get(name)
        for owner, names in (("node", self.allowed), ("flow", self.step.scope.tools), ("host", self.box.tools)):
            if name not in names:
                return f"it is not among the tools that this {owner} allows"
        assert tool
        if problem := self.box.reach.lacks(tool.needs) or misfit_arguments(tool.pins, arguments):
            return problem
        for key, value in arguments.items():
            if tool.pins[key].role == "address" and not self._is_known(normalise_url(value)):
                return "its address came from neither the request, a search result nor a page's links"
        if tool.stores and self.slots is not None and location_key(target_of(arguments)) not in self.stored:
            self.slots -= 1
            return "no more sources may be added; work with those already read" if self.slots < 0 else ""
        return ""

    def _is_known(self, address: str) -> bool:
        return address in self.box.given_addresses or address in self.found_addresses


def location_key(location: str) -> str:
    return normalise_url(location) if _URL.match(location) else location


def stored_by_location(step: Step) -> dict[str, dict[str, Any]]:
    """The snapshots read so far, by where they were asked for and where they were found."""
    return {
        location_key(location): outcome["source"]
        for outcome in outcomes_of(step)
        if outcome["source"]
        for location in (target_of(outcome["arguments"]), outcome["source"]["location"])
    }


async def _call(step: Step, gate: _Gate, name: str, arguments: dict[str, Any], refusal: str) -> Outcome:
    box, tool, target = gate.box, gate.box.tools.get(name), target_of(arguments)
    blank: Outcome = {"tool": name, "arguments": arguments, "error": ""} | _as_json(ToolResult(), box.snapshots)

    async def perform() -> Outcome:
        if refusal or tool is None:
            return blank | {"error": f"refused: {refusal}"}
        if tool.stores and (stored := gate.stored.get(location_key(target))):
            return blank | {"source": stored}
        try:
            given = {tool.pins[key].parameter: value for key, value in arguments.items() if value is not None}
            return blank | _as_json(await tool.run(box.reach, **given), box.snapshots)
        except NodeError as error:
            return blank | {"error": str(error)}

    on_web = tool is not None and tool.needs == "web" and not refusal
    request = [name, arguments, [*box.reach.backends, repr(box.reach.filters)] if tool and tool.needs == "web" else []]
    label = " ".join(f"{name[:60]} {target[:200]}".split())
    outcome: Outcome = await step.effect("tool", request, perform, label=label, reusable=on_web)
    if error := outcome["error"]:
        is_search = tool is not None and "query" in tool.pins and not tool.stores
        loss = (
            "refused_calls" if error.startswith("refused: it") else "failed_searches" if is_search else "unread_sources"
        )
        if not error.startswith("refused: no more sources"):
            await step.warn(f"{label}: {error}", loss)
    for warning in outcome["warnings"]:
        await step.warn(f"{label}: {warning}", "failed_searches")
    if source := outcome["source"]:
        step.attempt.events.emit("source", source["location"], source_id=source["id"])
        if lost := source["document"]["lost"]:
            await step.warn(f"{source['location']}: {lost}", "unread_sources")
    return outcome


def _as_json(result: ToolResult, snapshots: Snapshots) -> Outcome:
    reading = result.reading
    source = reading and snapshots.take(reading.document, reading.location, reading.type, reading.fetched_at)
    leads = [asdict(lead) for lead in result.leads]
    return {"text": result.text, "leads": leads, "source": source, "warnings": list(result.warnings)}


def describe_lead(lead: Mapping[str, str]) -> str:
    return f"{lead['title']} ({lead['location']}): {lead['snippet']}"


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
    evidence = evidence_of(step)
    passages = evidence.sources[outcome["source"]["id"]].passages
    query = outcome["arguments"].get("query") or focus
    ids = await best_passages(step, [query], passages, limit) if query and len(passages) > limit else []
    return [evidence.passage(each) for each in ids] or passages[:limit]
