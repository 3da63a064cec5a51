"""Each citation of an audited report leads to the passages that its own sentence cited."""

import random

import pytest

from flowrun import Engine
from flowrun.export import Details
from flowrun.export.composing import compose
from flowrun.gateway.page.claims import Claim, Ties
from flowrun.gateway.page.markup import Markup

pytestmark = pytest.mark.anyio

# Markdown that passes the audit, and for each citation that a reader sees in it, the passages behind it.
CASES = [
    ("The ferries cost €38.5 million [a.2]. They enter service in May 2033 [a.3].", ["a.2", "a.3"]),
    ("Ferries are costly. [a.2] Trials come first. [a.3]", ["a.2", "a.3"]),
    ("Service starts in May 2033 [a.3][b.1].", ["a.3", "b.1"]),
    ("The **2 ferries** [a.1] have *chargers* at `€4 million` [a.2].", ["a.1 a.2", "a.1 a.2"]),
    ("Ferries matter [a.1]. Ferries matter [a.2]. Ferries matter a lot [a.3].", ["a.1", "a.2", "a.3"]),
    ("Findings [a.2]", ["a.2"]),
    ("The gap is €7.7 million [= 46.2 - 38.5] [a.2][b.1].", ["a.2", "b.1"]),
    ('They start "in May" [original: 渡轮将于2033年5月投入运营] [a.3].', ["a.3"]),
    ("渡轮将于2033年5月投入运营[a.3]。渡轮很贵[a.2]。", ["a.3", "a.2"]),
    ("The price $p_f$ & the <rest> is €38.5 million [a.2].", ["a.2"]),
    ("- A fleet of 2 [a.1]\n- Chargers\n  1. They cost €4 million [a.2]", ["a.1", "a.2"]),
    ("| Item | Known |\n|---|---|\n| Fleet | yes [a.1] |\n| Price: all [a.3] | yes [a.2] |", ["a.1", "a.3", "a.2"]),
    ("### Chargers cost €4 million [a.2]\n\n> each of them named after an island [a.1]", ["a.2", "a.1"]),
    ("[a.1] The fleet is small.", ["a.1"]),
]


@pytest.fixture
async def cited(notes, writer):
    """For each citation of a text once it is a report, its claim's passages in its source; None if it has no claim."""
    flow = writer(exports=False)
    async with Engine() as engine:

        async def run(text, change=lambda markdown: markdown):
            result = await engine.run(flow, {"text": text}, docs=[notes])
            assert result.status == "completed", result.error
            written = result.outputs["report"]
            rows = {row["claim_id"]: row for row in written["claim_evidence_matrix"]}
            assert [row for row in rows.values() if "reason" in row] == []
            names = {each["source_id"]: each["url_or_path"][-4] for each in written["source_ledger"]}
            references = {each["reference"]: each["source_id"] for each in written["source_ledger"]}
            report = compose(change(written["report_markdown"]), Details())
            tree = Markup(Ties(report, [Claim(**row) for row in rows.values()], references), {}).article(report)
            assert words(tree) == words(Markup(Ties(report, [], references), {}).article(report))

            def passages(citation):
                source, evidence = citation["data-source"], rows[citation["data-claim"]]["evidence"]
                ids = [each["passage_id"] for each in evidence if each["source_id"] == source]
                return " ".join(ids).replace(source, names[source])

            return [passages(each) if "data-claim" in each else None for each in citations(tree)]

        yield run


def words(tree):
    return tree if isinstance(tree, str) else "".join(map(words, tree[2:]))


def citations(tree):
    if not isinstance(tree, str):
        yield from [tree[1]] if tree[1].get("class") == "citation" else ()
        yield from (found for child in tree[2:] for found in citations(child))


async def test_each_citation_leads_to_its_own_passages(cited):
    assert [(text, await cited(text)) for text, _ in CASES] == CASES


async def test_so_it_does_among_repeats_in_any_order(cited):
    for seed in range(8):
        cases = random.Random(seed).choices(CASES, k=15)
        assert await cited("\n\n---\n\n".join(text for text, _ in cases)) == [id for _, ids in cases for id in ids]


async def test_a_sentence_that_is_not_found_takes_no_neighbours_passage(cited):
    text = "The fleet is small [a.1]. Chargers are dear [a.2]. Trials come first [a.3]."
    assert await cited(text, lambda markdown: markdown.replace("dear", "cheap")) == ["a.1", None, "a.3"]


async def test_twins_are_not_guessed_at_when_one_is_lost(cited):
    text = "Ferries matter [a.1]. Ferries matter [a.2]."
    assert await cited(text, lambda markdown: markdown.replace("matter", "float", 1)) == [None, None]
