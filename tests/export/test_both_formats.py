import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.errors import NodeError
from flowrun.export import CitedPassage


def test_the_title_block_holds_the_question_date_and_facts(either):
    file = either(
        "# Tides\n\nText.", question="Why two a day?", date="2025-03-04T23:30:00-08:00", facts=(("Effort", "quick"),)
    )
    assert re.search("Tides Question Why two a day\\? Date.+4 March 2025", file.text, re.I)
    assert "quick" in file.text


def test_the_given_title_is_used_only_where_the_markdown_has_none(either):
    assert "Given" in either("Text.", title="Given").text
    assert "Given" not in either("# Own\n\nText.", title="Given").text


def test_labels_follow_the_script_and_can_be_replaced(word):
    evidence = (CitedPassage(1, quote="q"),)
    assert "证据" in word("# 潮汐的成因\n\n月球的引力。", evidence=evidence).text
    assert "根拠" in word("# 潮の満ち引きについて", evidence=evidence).text
    assert "證據" in word("# Tides", language="zh_TW", evidence=evidence).text
    assert "Bewijs" in word("# Getijden", language="nl", labels={"evidence": "Bewijs"}, evidence=evidence).text


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 and $10.",
        "From US$5–US$10, or $5-$10, or $5/$10.",
        "Either 5$ or 10$; 5$/month,10$/year.",
        "Set $HOME and $PATH.",
    ],
)
def test_prices_stay_text(either, text):
    assert text in either(text).text


def test_nothing_is_lost_to_extra_cells_deep_nesting_or_a_tall_header(either):
    tall = "|" + "long " * 1500 + "kept|b|\n|-|-|\n|c|d|"
    text = either(f"|a|b|\n|-|-|\n|one|two|three|\n\n{'>' * 150} deepest\n\n{tall}").text
    assert all(word in text for word in ("three", "deepest", "kept"))


def test_control_characters_and_a_byte_order_mark_do_no_harm(either):
    dirty = "a\x00\x07\x1b\ufffe\ud800z"
    file = either(
        f"\ufeff# Title\r\n\r\n{dirty} &#11;&#xFFFF; `{dirty}` $\\text{{&#1;}}$",
        question=dirty,
        facts=((dirty, dirty),),
        labels={"evidence": dirty},
        evidence=(CitedPassage(1, dirty, dirty, dirty, dirty),),
    )
    assert file.text.startswith("Title")
    assert file.text.lower().count("az") >= 8


def test_an_empty_report_is_a_blank_page(either):
    assert either("").text.strip() in ("", "1")


def test_a_diagram_that_does_not_parse_is_a_captioned_listing(either):
    file = either("```mermaid\nflowchart TD\nA[unclosed --> B\n```")
    assert re.search(r"A\[unclosed --> B Diagram 1", file.text)
    assert file.warnings[0].startswith("Diagram 1 is shown as its source")


@pytest.mark.parametrize("latex", [r"\nosuchcommand{x}", r"\left( x", r"\left(" * 14 + "x" + r"\right)" * 14])
def test_a_formula_that_cannot_be_set_is_shown_as_its_source(either, latex):
    file = either(f"See ${latex}$.")
    assert latex.replace(" ", "") in file.text.replace(" ", "")
    assert "is shown as its source" in file.warnings[0]


@pytest.mark.parametrize("block", ["```math\n{}\n```", "$$\n{}\n$$"])
def test_a_formula_over_the_limit_is_shown_as_its_source(either, block):
    file = either(block.format(r"\sum_i x \\ " * 1200))
    assert file.text.count("\\") == 3600
    assert file.warnings[0].endswith("it has over 2,000 characters")


def test_footnotes_keep_their_text(either):
    text = either("Tides[^1] rise[^2].\n\n[^1]: Ibid.\n\n[^2]: https://example.org/a").text
    assert "Tides[^1] rise[^2]. [^1]: Ibid. [^2]: https://example.org/a" in text


def test_a_bad_date_and_an_oversized_report_are_refused_with_the_remedy(word):
    with pytest.raises(NodeError, match=r"03/04/2025.*ISO 8601"):
        word("Text", date="03/04/2025")
    with pytest.raises(NodeError, match="split it"):
        word("word " * 500_000)


PIECES = [
    *"\n\n\n  >>-*_#|$[]()`\\<&~:!",
    *(
        "\n\n",
        "1. ",
        "- ",
        "## ",
        "**",
        "$$",
        "[1]",
        "\n|-|-|\n",
        "<br>",
        "</sub>",
        "<sup>",
        "    ",
        "中文",
        "שלום",
        "x^",
    ),
    *("\n# R\n1. ", "\n[1] ", "https://a.b/", "— ", "> **[I]** ", "\\frac", "{", "}"),
]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6), min_size=4, max_size=12))
def test_any_markdown_exports_with_its_words(either, groups):
    # Link addresses and formulas are not text, so the words stand in paragraphs of their own.
    markdown = "".join(f"{''.join(group)}\n\nword{number}z\n\n" for number, group in enumerate(groups))
    text = either(markdown, evidence=(CitedPassage(1, quote="q"),)).text
    assert all(f"word{number}z" in text for number in range(len(groups)))
