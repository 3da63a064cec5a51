import subprocess
import sys

import pytest

from flowrun.evidence.audit import statements

SAID = "The chief said: “We don’t expect costs to fall this year, and the long-term outlook is not good.”"
SALES = "Acme's sales rose from 120 units in 2020 to 150 units in 2023. It earned $1.2 million, then $1.5 million."


def test_importing_loads_no_parser():
    code = "import sys, flowrun.evidence.audit; sys.exit('markdown_it' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "citation",
    [
        "[src_deadbeef.1]",
        "[src_a0000001.9]",
        "[src_a0000001]",
        "[99]",
        "[^1]",
        "[1, 2]",
        "【3】",
        "[Source 2]",
        "`src_deadbeef.1`",
    ],
)
def test_a_citation_is_a_stored_passage(desk, citation):
    assert len(desk("It is so.").problems(f"It is so @1{citation}.")) == 1


@pytest.mark.parametrize(
    "link",
    [
        "[a](URL)",
        "<URL>",
        "URL",
        "(URL)",
        '<a href="URL">a</a>',
        "![a](URL)",
        "[a](<URL> 't')",
        "`URL`",
        "\n\n[a]: URL\n\n",
    ],
)
def test_a_link_is_a_source_that_was_read(desk, link):
    assert not desk("x").problems(f"See {link.replace('URL', 'http://www.acme.test/1/#top')}.".removesuffix("."))
    assert desk("x").problems(f"See {link.replace('URL', 'https://acme.test/1/more')}.")


@pytest.mark.parametrize(
    "markdown",
    [
        "www.fake.org",
        "fake.com/study",
        "[a](notes.md)",
        "[a [b [c]]](//x)",
        "h&#116;tps://fake.test",
        "doi:10.1234/ab",
        "a@fake.org",
    ],
)
def test_other_addresses_are_checked_too(desk, markdown):
    assert desk("x").problems(f"See {markdown} now.")


@pytest.mark.parametrize(
    "sentence",
    [
        'He said "we don\'t expect costs to fall" @1.', "He said “we don’t expect … to fall this year” @1.",
        '"[T]he long term outlook is *not* good," he said @1.', 'He said "we don\'t expect [the] costs to fall" @1.',
        'This is no "silver bullet" @1.', "The so-called 'cost curve' is the firms' idea, isn't it.",
        "这是“双刃剑” @1。",
        '他说“前景不佳” [original: "the long-term outlook is not good"] @1。',
        "> We don't expect costs to fall this year @1.", 'See "The Outlook: Costs to Fall".',
        "> **Note:** this is my own view @1.", 'A 12" pipe and a 14" one @1.',
    ],
)  # fmt: skip
def test_honest_quotations_pass(desk, sentence):
    assert desk(SAID + " 12 14", title="The Outlook").problems(sentence) == []


@pytest.mark.parametrize(
    "sentence",
    [
        'He said "we expect costs to fall this year" @1.', 'He said "we don\'t expect costs to fall".',
        'He said "a disaster" @1.', "He said “the long-term outlook is … good” @1.",
        "He said “outlook is not good … we don’t expect” @1.", "It is “[a total and utter] outlook” @1.",
        "It is 'the worst year we have had' @1.", "他说“成本一定会下降” @1。",
        '他说“成本下降了” [original: "costs have fallen"] @1。', "> Costs will surely fall this year @1.",
        '"We have lied to the board" [original: "the long-term outlook is not good"] @1.',
        "He said “costs will soar. And soar @1.", "> Costs will soar.\n> — The chief",
        'See "A Grand Theory of Widget Pricing" @1.',
    ],
)  # fmt: skip
def test_invented_quotations_fail(desk, sentence):
    assert any("quotation" in problem for problem in desk(SAID).problems(sentence))


def test_a_quotation_may_run_into_the_next_passage(desk):
    assert not desk("We tried hard.", "Then we gave up.", one_source=True).problems(
        '"We tried hard. Then we gave up" @1@2.'
    )


@pytest.mark.parametrize(
    "derived",
    [
        "25% [= (150 - 120) / 120 * 100]", "25% [= (150 − 120) ÷ 120]", "1.3 times [= 150 / 120]",
        "30 more units [= 150 - 120]", "$2.7 million [= 1.2 + 1.5]", "$2.7 million [= 1,200,000 + 1,500,000]",
        "135 [= (120 + 150) / 2]", "7.7% a year [= ((150 / 120) ^ (1 / 3) - 1) × 100]", "12.5 a month [= 150 / 12]",
        "about 8,000 [= 1200000 / 150]",
    ],
)  # fmt: skip
def test_a_derived_figure_passes_by_its_formula(desk, derived):
    (verdict,) = desk(SALES).verdicts(f"That is {derived} @1.").values()
    assert (verdict.problems, verdict.checks) == ((), ("citations", "formula"))


@pytest.mark.parametrize(
    ("derived", "problem"),
    [
        ("26% [= (150 - 120) / 120 * 100]", "gives 25, not 26%"), ("25.4% [= 150 / 120 - 1]", "gives 0.25"),
        ("$2.7 billion [= 1.2 + 1.5]", "gives 2.7"), ("73% [= 73]", "uses 73"), ("73 [= 150 - 77]", "uses 77"),
        ("100 [= 150 / 150 * 100]", "does not derive"), ("99 [= 100 - 1]", "does not derive"),
        ("147 [= 150 - 1 - 1 - 1]", "uses 1"), ("138 a month [= 150 - 12]", "uses 12"),
        ("9 [= __import__('os')]", "not plain arithmetic"), ("9 [= 9 ^ 9 ^ 9]", "not plain"),
        ("9 [= 150 // 120]", "not plain"), ("more [= 150 - 120]", "follows no figure"),
        ("73% or 30 [= 150 - 120]", "73% is not"), ("150% [= 150]", "makes a percentage"),
        ("20% [= 2020 / 100]", "makes a percentage"), ("12% [= 120 / 1000 * 100]", "makes a percentage"),
    ],
)  # fmt: skip
def test_a_formula_launders_nothing(desk, derived, problem):
    (found,) = desk(SALES).problems(f"That is {derived} @1.")
    assert problem in found


def test_one_ratio_gives_a_percentage(desk):
    shares = desk("Its share was 0.12, or 25% by value, and 1 in 20 failed.")
    assert not shares.problems("So 12% [= 0.12 * 100], 75% [= 100 - 25], 25% [= 25] and 5% [= 1 / 20] @1.")


def test_a_formula_without_a_value_fails(desk):
    sales = desk(SALES)
    (statement,) = statements(sales.cited("It is 30 [= 150 − 120] @1."))
    assert sales.checker.formulas(statement) == ["150 - 120"]
    assert "could not be computed" in sales.checker.check(statement, {"150 - 120": None}).problems[0]


@pytest.mark.parametrize(
    "markdown",
    [
        "Sales were 120 units. Then they were 150 @1.", "Sales grew @1:\n\n- from 120\n- to 150",
        "## Sales reach 150\n\nThey grew @1.", "| Year | Units | Source |\n|-|-|-|\n| 2020 | 120 | @1 |",
        "| Year | Units @1 |\n|-|-|\n| first | 120 |", "| Year | Units |\n|-|-|\n| 2020 | 120 |\n\nSource: @1",
        "Sales reached 150 units:\n\n- They grew @1.",
    ],
)  # fmt: skip
def test_a_statement_inherits_the_citations_around_it(desk, markdown):
    assert not desk(SALES).problems(markdown)
    assert desk("Nothing.").problems(markdown)


def test_citations_do_not_reach_other_paragraphs_items_or_rows(desk):
    for markdown in (
        "It was 150.\n\nIt grew @1.",
        "- It was 150.\n- It grew @1.",
        "| a | b |\n|-|-|\n| x | 150 |\n| y | @1 |",
    ):
        assert desk(SALES).problems(markdown) == ["the figure 150 has no citation"]


def test_an_opinion_stays_analysis_beside_a_citation(desk):
    verdicts = desk(SALES).verdicts("This seems a wise bet. Acme's sales rose. It earned more @1.").values()
    assert [bool(verdict.citations) for verdict in verdicts] == [False, True, True]


def test_policies(desk):
    free = desk(SALES, figures="free")
    assert not free.problems("There are 168 primes below 1,000, or 16.8% [= 168 / 1000 * 100].")
    assert free.problems("So 17 [= 4 * 4].")
    assert free.problems("Sales were 151 @1.")
    assert desk(SALES, uncited="reject").problems("## Outlook\n\nIt grew @1. It looks good.") == ["it cites no passage"]
