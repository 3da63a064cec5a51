import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.evidence.readers import read_document, sentence_spans


def passages(text, name="a.md"):
    document = read_document(text.encode(), name)
    return [(document.text[span.start : span.end], span) for span in document.spans]


def test_a_passage_keeps_the_headings_above_it():
    found = passages("# Plan\n\nIntro.\n\n## Cost\n\n### Boats\n\nDear.\n\n## Dates\n\nSoon.")
    assert [(text, span.heading) for text, span in found] == [
        ("Intro.", ""),
        ("Dear.", "Cost › Boats"),
        ("Soon.", "Dates"),
    ]


@pytest.mark.parametrize(
    "sentence", ["The Dr. Who fan paid 6.40 for ticket no. 7 today. ", "渡轮每天开行三十个班次，从不停航。"]
)
def test_a_long_paragraph_is_cut_at_sentence_ends(sentence):
    texts = [text for text, _ in passages(sentence * 300)]
    assert all(400 <= len(text) <= 1200 for text in texts[:-1])
    assert all(text.startswith(sentence.strip()) and text.endswith(sentence.strip()) for text in texts)
    assert sum(text.count(sentence.strip()) for text in texts) == 300


def test_a_list_stays_with_its_lead_in():
    text = "Filler sentence here. " * 25 + "\n\nThree things are needed:\n\n" + "- An item of some length.\n" * 20
    assert passages(text)[1][0].startswith("Three things are needed:\n\n- An item")
    assert passages(text)[1][0].count("- An item") == 20


def test_a_long_table_carries_its_header():
    found = passages("Year,Passengers\n" + "".join(f"{year},{year * 7}\n" for year in range(1700, 2000)), "a.csv")
    assert found[0][0].startswith("| Year | Passengers |")
    assert [span.table_header for _, span in found] == ["", *["| Year | Passengers |"] * (len(found) - 1)]
    assert len(found) > 2


@given(
    st.lists(
        st.tuples(st.sampled_from(["word ", "End. ", "x", "渡", "\n\n", ":\n\n- "]), st.integers(1, 700)), max_size=6
    )
)
def test_passages_hold_all_the_text_and_none_is_huge(runs):
    document = read_document(("Start. " + "".join(part * times for part, times in runs)).encode(), "a.md")
    texts = [document.text[span.start : span.end] for span in document.spans]
    assert "".join("".join(texts).split()) == "".join(document.text.split())
    assert max(map(len, texts)) <= 1600


def test_sentences_end_only_where_they_do():
    text = '1. Mr. J. Doe paid $3.50, e.g. On Monday. "Why?" he asked. 好。是吗？\nEnd'
    assert [text[start:end] for start, end in sentence_spans(text)] == [
        "1. Mr. J. Doe paid $3.50, e.g. On Monday.",
        '"Why?" he asked.',
        "好。",
        "是吗？",
        "End",
    ]


def test_importing_loads_no_heavy_library():
    heavy = "trafilatura lxml pypdfium2 docx openpyxl markdown_it chardet Stemmer"
    code = f"import sys, flowrun.evidence.retrieval; print(*set({heavy.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
