"""Nodes that find evidence, and keep the record of the search."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Annotated, Any

from flowrun.errors import NodeError
from flowrun.export.languages import Language
from flowrun.flow.declare import Between, Outputs, node_type
from flowrun.nodes.agents import Tools
from flowrun.nodes.dispatch import Call, describe_lead, dispatch, usable_tools
from flowrun.nodes.reading import (
    Outcome,
    best_passages,
    count_sources,
    evidence_of,
    location_key,
    outcomes_of,
    stored_by_location,
    target_of,
)
from flowrun.run.interpreter import Step
from flowrun.run.state import StepError

_READING_WAVES = 3
_LEADS_SHOWN = 10

Queries = Annotated[Sequence[str], "Search queries."]
Limit = Annotated[int, "How many passages to give.", Between(0, 1000)]
Texts = Sequence[str]


@node_type(
    "gather",
    outputs={
        "passages": "The ids of the best passages of all that the run has read.",
        "added": "How many sources it added.",
        "leads": "Results that it did not read, as text for a model.",
    },
)
async def gather(
    step: Step,
    *,
    queries: Queries,
    tools: Tools,
    max_sources: Annotated[int, "The most sources that it may add. With 0 it only searches.", Between(0, 500)],
    question: Annotated[str, "What the passages should answer, beside the queries."] = "",
    passages: Limit = 12,
) -> Outputs:
    """Search the documents and the web at once, read the best results, and rank their passages. It needs no model.

    It uses skim_files with read_file, and web_search with fetch_url, as far as `tools` and the run allow them.
    """
    usable = {tool.name for tool in usable_tools(step, tools)}
    before, asked = count_sources(step), list(dict.fromkeys(filter(None, [*queries, question])))
    # What has been read already may come up again, and some pages will not open.
    wanted = max_sources + before if max_sources else _LEADS_SHOWN
    searches: list[Call] = []
    if "skim_files" in usable:
        searches.append(("skim_files", {"query": "\n".join(asked), "limit": min(wanted, 500)}))
    if "web_search" in usable:
        count = min(max(10, 2 * max_sources), 20)
        searches += [("web_search", {"query": query, "num_results": count}) for query in dict.fromkeys(queries)]
    found = await dispatch(step, searches, tools, None)
    if found and all(outcome["error"] for outcome in found):
        raise NodeError(found[0]["error"])

    unread = _unread(step, found)
    for _ in range(_READING_WAVES):
        slots = max_sources - (count_sources(step) - before)
        batch = [location for location, (call, _) in unread.items() if call[0] in usable][:slots]
        await dispatch(step, [unread.pop(location)[0] for location in batch], tools, slots)
    evidence = evidence_of(step)
    # What was just read takes turns with the best of all, or earlier rounds' sources could keep it from being seen.
    added = [passage for source in list(evidence.sources.values())[before:] for passage in source.passages]
    pools = [pool for pool in (evidence.passages, before and added) if pool and passages]
    best = [await best_passages(step, asked, pool, passages) for pool in pools]
    return {
        "passages": list(dict.fromkeys(filter(None, chain(*zip_longest(*best)))))[:passages],
        "added": len(evidence.sources) - before,
        "leads": [lead for _, lead in list(unread.values())[:_LEADS_SHOWN]],
    }


def _unread(step: Step, found: list[Outcome]) -> dict[str, tuple[Call, str]]:
    """For each result, the call that reads it and its description. Every search's best comes before any's second."""
    tried = {location_key(target_of(outcome["arguments"])) for outcome in outcomes_of(step) if outcome["error"]}
    known = tried | stored_by_location(step).keys()
    ranked = [[(outcome["tool"], lead) for lead in outcome["leads"]] for outcome in found]
    unread: dict[str, tuple[Call, str]] = {}
    for tool, lead in filter(None, chain(*zip_longest(*ranked))):
        location = lead["location"]
        call = ("fetch_url", {"url": location}) if tool == "web_search" else ("read_file", {"file_path": location})
        if location_key(location) not in known:
            unread.setdefault(location_key(location), (call, describe_lead(lead)))
    return unread


@node_type("rank", outputs={"passages": "The ids, best first."})
async def rank(
    step: Step,
    *,
    queries: Queries,
    passages: Limit = 12,
    first: Annotated[Texts, "Ids to put before all others, such as those that findings cite."] = (),
) -> Outputs:
    """Choose passages from all that the run has read."""
    best = await best_passages(step, queries, evidence_of(step).passages, passages)
    return {"passages": list(dict.fromkeys([*first, *best]))[:passages]}


@node_type("require_evidence", outputs={"sources": "How many sources the run has read."})
async def require_evidence(
    step: Step, *, found: Annotated[bool, "Whether any of what was read bears on the request."] = True
) -> Outputs:
    """Fail, saying why, if the run has read nothing or found nothing in it."""
    sources = count_sources(step)
    if sources and found:
        return {"sources": sources}
    raise StepError("", f"there is no evidence, so no report was written: {_why_nothing(step, sources)}")


def _why_nothing(step: Step, sources: int) -> str:
    outcomes = outcomes_of(step)
    searches = [each for each in outcomes if "query" in each["arguments"] and not _reads(each)]
    unread = Counter(each["error"] for each in outcomes if _reads(each) and each["error"])
    failures = [entry.result["error"] for entry in step.history("failure")]
    if sources:
        failed = f" (a step failed: {failures[0]})" if failures else ""
        return f"nothing in what was read ({sources} in all) answers the request{failed}; reword it, or add sources"
    if unread:
        causes = "; ".join(f"{times} × {cause}" for cause, times in unread.most_common(3))
        return f"the search had results, but none could be read ({causes})"
    if errors := [each["error"] for each in searches if each["error"]]:
        return str(errors[0])
    if not searches:
        return "no search tool was allowed; check --docs, --search and FLOWRUN_TOOLS"
    return "the search found nothing; reword the request, or add --docs or another --search"


def _reads(outcome: Outcome) -> bool:
    return "url" in outcome["arguments"] or "file_path" in outcome["arguments"]


@node_type("split_request", outputs={"sub_questions": "Each part: question and queries.", "language": "By its script."})
async def split_request(step: Step, *, request: Annotated[str, "The request."]) -> Outputs:
    """Cut a request into its questions, each with search queries. It needs no model."""
    from flowrun.evidence import retrieval

    parts = [{"question": part.question, "queries": part.queries} for part in retrieval.split_request(request)]
    split: Outputs = await step.note(
        "split", {"sub_questions": parts, "language": Language.of(request, "", {}).primary}
    )
    return split


@node_type(
    "extract", outputs={"sections": "For compose_report: one for each question.", "quoted": "How many excerpts."}
)
async def extract(
    step: Step,
    *,
    questions: Annotated[list[dict[str, Any]], "Each with a question and its queries."],
    labels: Annotated[dict[str, Any], "Wording, by key: further, not_found and missing_words."],
    excerpts: Annotated[int, "The most for each question.", Between(1, 100)] = 5,
) -> Outputs:
    """Quote, word for word, the sentences that best answer each question, with no repeats. It needs no model."""

    async def quote() -> list[dict[str, Any]]:
        from flowrun.evidence.brief import quote_answers

        return quote_answers(questions, evidence_of(step).passages, excerpts, labels)

    if not all(isinstance(each.get("question"), str) and isinstance(each.get("queries"), list) for each in questions):
        raise NodeError('each of the questions needs a "question" and a list of "queries"')
    sections = await step.effect("extract", [questions, excerpts], quote)
    return {"sections": sections, "quoted": sum(len(section["claims"]) for section in sections)}


@node_type("log_round")
async def log_round(
    step: Step,
    *,
    findings: Annotated[Texts, "What this round found."] = (),
    guidance: Annotated[Texts, "What the last review asked of it."] = (),
    gaps: Annotated[Texts, "What is still open."] = (),
    reason: Annotated[str, "Why the research goes on or stops."] = "",
) -> Outputs:
    """End a round in the iteration log. Its queries and sources are taken from the journal."""
    rounds, queries, sources, earlier = 0, list[str](), list[str](), set[str]()
    for entry in step.history("tool", "round"):
        if entry.kind == "round":
            rounds, queries, sources, earlier = rounds + 1, [], [], earlier | {*sources}
        elif source := entry.result["source"]:
            sources.append(source["id"])
        elif not _reads(entry.result):
            queries += str(entry.result["arguments"].get("query", "")).splitlines()
    record = {
        "round_index": rounds,
        "queries": list(dict.fromkeys(queries)),
        "new_source_ids": [source for source in dict.fromkeys(sources) if source not in earlier],
        "new_findings": list(findings),
        "review_guidance_used": list(guidance),
        "remaining_gaps": list(gaps),
        "continue_reason": reason,
    }
    await step.note("round", record, label=reason[:200])
    return {}


NODE_TYPES = (gather, rank, require_evidence, split_request, extract, log_round)
