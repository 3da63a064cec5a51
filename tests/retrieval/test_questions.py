import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.evidence.retrieval import split_request


@pytest.mark.parametrize(
    "text",
    [
        "What are the pros and cons of tariffs?",
        "Who founded the yard and when?",
        "When the ferry is full, what happens to bicycles?",
        "Explain why and how the bridge failed.",
        "battery ferries",
        "如果渡轮满员，自行车怎么办？",
    ],
)
def test_one_question_stays_one(text):
    assert [part.question for part in split_request(text)] == [text]


@pytest.mark.parametrize(
    ("text", "parts", "subject"),
    [
        ("What do ferries cost, and when do they sail?", ["What do ferries cost?", "When do they sail?"], "ferries"),
        ("Who built the Tern? How old is it?", ["Who built the Tern?", "How old is it?"], "Tern"),
        ("Research solar panels:\n1. cost per watt\n2. lifetime", ["cost per watt", "lifetime"], "solar panels"),
        (
            "I live in Leeds. Which ovens are good? What do they cost?",
            ["Which ovens are good?", "What do they cost?"],
            "ovens",
        ),
        ("渡轮票价是多少，它什么时候开通？", ["渡轮票价是多少？", "它什么时候开通？"], "渡轮"),
    ],
)
def test_parts_carry_the_subject_over(text, parts, subject):
    found = split_request(text)
    assert [part.question for part in found] == parts
    assert subject in found[-1].queries[0]


def test_a_part_with_its_own_subject_borrows_none():
    second = split_request("What does the Tern cost, and when does the winter timetable start?")[1]
    assert second.queries == ["When does the winter timetable start"]


def test_each_side_of_a_comparison_is_searched():
    assert split_request("Compare diesel engines with batteries")[0].queries[1:] == ["diesel engines", "batteries"]


@given(
    st.lists(
        st.sampled_from(["what is ", "harbour ", "Tern", ", and ", "? ", "\n- ", "渡轮", "多少，"]) | st.text(),
        max_size=200,
    )
)
def test_any_request_gives_a_few_parts_with_short_queries(pieces):
    request = "".join(pieces)
    parts = split_request(request)
    assert bool(parts) == bool(request.strip())
    assert len(parts) <= 6
    assert all(
        part.question and part.queries and all(0 < len(query) <= 200 for query in part.queries) for part in parts
    )


def test_a_long_request_gives_short_queries():
    (part,) = split_request(
        "Assess the Skerrow ferry, covering " + ", ".join(f"topic{number}" for number in range(120))
    )
    assert all(len(query) <= 200 and "Skerrow" in query for query in part.queries)
