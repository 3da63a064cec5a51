from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.evidence.readers import read_document
from flowrun.evidence.retrieval import extract, rank, split_request
from flowrun.evidence.source import Source

EXAMPLE = Path(__file__).parents[2] / "examples" / "harbour-ferry"


def passages(*texts):
    sources = [
        Source(f"src_{at:08}", f"{at}.md", read_document(text.encode(), "x.md")) for at, text in enumerate(texts)
    ]
    return [passage for source in sources for passage in source.passages]


def ranked(query, *texts, limit=9):
    return [passage.text for passage in rank([query], passages(*texts), limit)]


def quoted(question, *texts):
    return [excerpt.text for excerpt in extract(question, [question], passages(*texts), 6).excerpts]


def test_only_what_matches_is_ranked_best_first():
    found = ranked("charging the batteries", "Gulls nest here.", "A battery is heavy.", "The battery charges at night.")
    assert found == ["The battery charges at night.", "A battery is heavy."]


def test_spelling_does_not_matter():
    assert len(ranked("harbor organization 1200", "The harbour.", "An organisation.", "Just 1,200.", "No.")) == 3


def test_a_heading_speaks_for_its_passages():
    assert ranked("fares", "Intro.\n\n## Fares\n\nSix euros.") == ["Six euros."]


def test_repeats_are_dropped_and_disagreements_kept():
    text = "The authority said on Monday that the two new ferries will cost {} million euros, chargers and all."
    assert ranked("ferry cost", text.format(38), text.format(38) + " Yes.", text.format(46)) == [
        text.format(38),
        text.format(46),
    ]


@pytest.mark.parametrize(
    "furniture",
    [
        "Intro.\n\n## References\n\nThe ferry book.",
        "Copyright 2031 Ferry Ltd. All rights reserved.",
        "Home | Ferry times | News | Contact",
        "The ferry . . . . . . . . 3",
        "Doe, J. (2019). The ferry. Journal of Boats.",
    ],
)
def test_boilerplate_is_left_out(furniture):
    assert ranked("ferry", furniture, "The ferry is late.") == ["The ferry is late."]


def test_one_source_does_not_take_every_place():
    long = "".join(f"## Part {number}\n\nThe ferry cost is item {number}.\n\n" for number in range(20))
    assert "They dispute the ferry and its cost." in ranked(
        "ferry cost", long, "They dispute the ferry and its cost.", limit=4
    )


@pytest.mark.parametrize(
    ("question", "talk", "answer"),
    [
        (
            "What does the ferry cost?",
            "The cost of the ferry is a hot topic.",
            "The price of the ferry is €38 million.",
        ),
        ("When did the ferry open?", "The ferry is open to all.", "The ferry opened to cars in 1994."),
        ("How many seats has the ferry?", "The ferry has red seats.", "The ferry was given 300 seats."),
        ("渡轮票价是多少？", "渡轮票价引起了争议。", "渡轮的票价是 6 元。"),
    ],
)
def test_the_kind_of_answer_asked_for_comes_first(question, talk, answer):
    assert quoted(question, talk, answer)[0] == answer


def test_the_version_asked_about_comes_before_one_that_only_mentions_it():
    notes = "".join(f"## Note {word}\n\nThe {word} was cleaned.\n\n" for word in ("deck", "hull", "keel", "mast") * 9)
    answer = "Security updates end in October 2030."
    aside = "Support for Tern 3.13 ends in October 2029, and then security support is for 3.14."
    found = quoted(
        "When does security support for Tern 3.14 end?", f"# Tern 3.14 support\n\n{notes}## Lifespan\n\n{answer}", aside
    )
    assert found[:2] == [answer, aside]


def test_an_excerpt_brings_what_it_introduces_and_what_it_refers_to():
    other = "Gulls nest on the old pier every spring, and nobody minds them.\n\n"
    criteria = "The criteria for a licence are:\n\n- A sound hull.\n- Two lifeboats."
    assert quoted("What are the criteria for a licence?", other + criteria) == [criteria]
    cause = "Ice forms on the plug.\n\nThis delays winter sailings."
    assert quoted("What delays winter sailings?", other + cause) == [cause]


def test_a_row_comes_with_its_header():
    (found,) = quoted("How many passengers in 2028?", "| Year | Passengers |\n|-|-|\n| 2028 | 803 |\n| 2029 | 812 |")
    assert found == "| Year | Passengers |\n| 2028 | 803 |"


@pytest.mark.parametrize(
    ("question", "missing"),
    [
        ("What is the ferry's hull alloy?", ["hull", "alloy"]),
        ("What does the ferry ticket cost in Lisbon?", ["Lisbon"]),
        ("火星的大气成分是什么？", ["火星", "大气成分"]),
    ],
)
def test_a_question_that_the_documents_do_not_touch_gets_nothing(question, missing):
    found = extract(question, [question], passages("A ferry ticket costs €6.", "渡轮的成本很大。"), 6)
    assert (found.excerpts, found.missing) == ([], missing)


WORDS = st.lists(
    st.sampled_from(["ferry ", "cost ", "5% ", "It ", ". ", ":\n\n- ", "\n\n", "\n\n    ", "| a | ", "渡轮。"])
)


@given(st.lists(WORDS.map(lambda words: "Ferry " + "".join(words)), max_size=3), WORDS.map("".join) | st.text())
def test_excerpts_stand_inside_their_passages(texts, question):
    pool = passages(*texts)
    assert rank([question], pool, 3) == rank([question], passages(*texts), 3)
    for excerpt in extract(question, [question], pool, 3).excerpts:
        assert excerpt.passage.span.start <= excerpt.start < excerpt.end <= excerpt.passage.span.end


@pytest.mark.anyio
async def test_the_example_shows_where_its_sources_disagree(library):
    docs, briefs = library(EXAMPLE), []
    for part in split_request("What will the electric ferries cost, and when will they enter service?"):
        read = [await docs.read(match.name) for match in await docs.search(part.queries, 6)]
        sources = {f"src_{document.sha256[:8]}": (name, document) for name, document in read}
        pool = [passage for id, source in sources.items() for passage in Source(id, *source).passages]
        excerpts = extract(part.question, part.queries, pool, 4).excerpts
        briefs.append(" ".join(sources[e.passage.source_id][1].text[e.start : e.end] for e in excerpts))
    assert all(figure in briefs[0] for figure in ("€38.5 million", "€46.2 million", "41 million euros"))
    assert all(date in briefs[1] for date in ("May 2033", "February 2034", "April 2034"))
    assert "fictional" not in "".join(briefs)
