"""Where every tool call passes: the allowlists, the rule on addresses, the source slots, and the journal."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from flowrun.errors import NodeError
from flowrun.evidence.store import Snapshots
from flowrun.flow.data import as_text
from flowrun.nodes.reading import URL, Outcome, has_met, location_key, stored_by_location, target_of
from flowrun.run.interpreter import Step
from flowrun.tools import Reach, Tool, ToolResult, misfit_arguments
from flowrun.tools.web import normalise_url

Call = tuple[str, dict[str, Any]]

_REFUSED = "refused: "
_NO_SLOT = "no more sources may be added; work with those already read"


@dataclass
class Toolbox:
    """The tools that the host lends to one run."""

    tools: Mapping[str, Tool]
    reach: Reach
    given: Iterable[Any]  # the user's inputs and the flow's own files

    @cached_property
    def given_addresses(self) -> set[str]:
        found = [url for value in self.given for url in URL.findall(as_text(value))]
        return {normalise_url(form) for url in found for form in (url, url.rstrip(".,;:!?'"), url.rstrip(".,;:!?')]"))}


def usable_tools(step: Step, names: Iterable[str]) -> list[Tool]:
    box = step.use(Toolbox)
    allowed = [box.tools[name] for name in dict.fromkeys(names) if name in box.tools and name in step.scope.tools]
    return [tool for tool in allowed if not box.reach.lacks(tool.needs)]


async def dispatch(step: Step, calls: Sequence[Call], allowed: Collection[str], slots: int | None) -> list[Outcome]:
    """Make the calls at once. At most `slots` of them, the first ones, may add a source."""
    gate = _Gate(step, allowed, slots)
    plans = [(name, arguments, gate.refusal(name, arguments)) for name, arguments in calls]

    async def run(branch: Step, plan: tuple[str, dict[str, Any], str]) -> Outcome:
        return await _call(branch, *plan)

    return await step.concurrently(plans, run) if len(plans) > 1 else [await run(step, plan) for plan in plans]


class _Gate:
    def __init__(self, step: Step, allowed: Collection[str], slots: int | None) -> None:
        self.step, self.box, self.allowed, self.slots = step, step.use(Toolbox), allowed, slots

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
        return self._take_slot(target_of(arguments)) if tool.stores else ""

    def _take_slot(self, target: str) -> str:
        if self.slots is None or location_key(target) in stored_by_location(self.step):
            return ""
        self.slots -= 1
        return _NO_SLOT if self.slots < 0 else ""

    def _is_known(self, address: str) -> bool:
        return address in self.box.given_addresses or has_met(self.step, address)


async def _call(step: Step, name: str, arguments: dict[str, Any], refusal: str) -> Outcome:
    box, snapshots, target = step.use(Toolbox), step.use(Snapshots), target_of(arguments)
    tool = box.tools.get(name)
    blank: Outcome = {"tool": name, "arguments": arguments, "error": ""} | _as_json(ToolResult(), snapshots)

    async def perform() -> Outcome:
        if refusal or tool is None:
            return blank | {"error": _REFUSED + refusal}
        if tool.stores and (stored := stored_by_location(step).get(location_key(target))):
            return blank | {"source": stored}
        try:
            given = {tool.pins[key].parameter: value for key, value in arguments.items() if value is not None}
            return blank | _as_json(await tool.run(box.reach, **given), snapshots)
        except NodeError as error:
            return blank | {"error": str(error)}

    on_web = tool is not None and tool.needs == "web"
    request = [name, arguments, [*box.reach.backends, repr(box.reach.filters)] if on_web else []]
    label = " ".join(f"{name[:60]} {target[:200]}".split())
    outcome: Outcome = await step.effect("tool", request, perform, label=label, reusable=on_web and not refusal)
    await _announce(step, outcome, label, tool)
    return outcome


async def _announce(step: Step, outcome: Outcome, label: str, tool: Tool | None) -> None:
    if (error := outcome["error"]) and error != _REFUSED + _NO_SLOT:
        await step.warn(f"{label}: {error}", _loss(error, tool))
    for warning in outcome["warnings"]:
        await step.warn(f"{label}: {warning}", "failed_searches")
    if source := outcome["source"]:
        step.attempt.events.emit("source", source["location"], source_id=source["id"])
        if lost := source["document"]["lost"]:
            await step.warn(f"{source['location']}: {lost}", "unread_sources")


def _loss(error: str, tool: Tool | None) -> str:
    """How a report counts a failed call."""
    if tool is None or error.startswith(_REFUSED):
        return "refused_calls"
    return "failed_searches" if "query" in tool.pins and not tool.stores else "unread_sources"


def _as_json(result: ToolResult, snapshots: Snapshots) -> Outcome:
    reading = result.reading
    source = reading and snapshots.take(reading.document, reading.location, reading.type, reading.fetched_at)
    leads = [asdict(lead) for lead in result.leads]
    return {"text": result.text, "leads": leads, "source": source, "warnings": list(result.warnings)}


def describe_lead(lead: Mapping[str, str]) -> str:
    return f"{lead['title']} ({lead['location']}): {lead['snippet']}"
