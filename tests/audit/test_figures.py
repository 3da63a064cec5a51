import pytest
from hypothesis import given
from hypothesis import strategies as st

SAME = [
    ("1,200", "1200"), ("1200", "1,200"), ("1.200", "1,200"), ("1 200", "1200"), ("1,200", "1\u202f200"),
    ("1'200", "1200"), ("1.234,5", "1,234.5"), ("3,5 %", "3.5%"), ("１２００", "1200"), ("١٢٠٠", "1200"),
    ("5%", "five percent"), ("five per cent", "5 %"), ("百分之五", "5%"), ("12.5%", "百分之十二点五"), ("七成", "70%"),
    ("1.2 million", "1,200,000"), ("1,200,000", "120万"), ("120万", "1.2 million"), ("一百二十万", "1.2m"),
    ("$1.2bn", "1,200 million dollars"), ("12亿美元", "$1.2 billion"), ("1亿2000万", "120 million"),
    ("一万二", "12,000"), ("1,2 Millionen", "1.2 million"), ("40k", "forty thousand"),
    ("three hundred and twelve", "312"), ("half a million", "500,000"), ("2.5 million", "two and a half million"),
    ("1.5 × 10⁶", "1.5 million"), ("两千零五个", "2,005"), ("50 basis points", "0.5%"), ("two-thirds", "66.7%"),
    ("三分之一", "a third of them"), ("50%", "half"), ("-5%", "5%"), ("3.50", "3.5"), ("0.5", ".5"), ("12%", "0.12"),
    ("3x", "threefold"), ("5-10%", "5% to 10%"), ("5%", "between 5 and 10 percent"),
    ("1.2 million", "1.2 to 1.5 million"), ("3至5万", "30,000–50,000"), ("2020", "2019–20"), ("21st", "twenty-first"),
    ("6.5", "6½"), ("5 km", "5公里"), ("5 March 2021", "March 5, 2021"), ("2021-03-05", "the 5th of March 2021"),
    ("2021年3月5日", "05/03/2021"), ("March 2021", "2021-03-05T10:00"), ("二〇二一年", "Mar. 5, 2021"),
    ("5. März 2021", "5 de marzo de 2021"), ("March 7", "5–7 March"), ("the 1990s", "1994"),
    ("the 15th century", "1455"), ("FY2023", "2023"), ("about 1.2 million", "1,234,567"), ("约120万", "1,234,567"),
    ("nearly 40%", "38.9%"), ("over 1,000", "1,130"), ("roughly 3%", "2.6%"), ("120多万", "1,234,567"),
    ("about 2000", "1,987"), ("2:30 pm", "14:30"),
]  # fmt: skip
DIFFERENT = [
    ("5%", "5"), ("15", "15%"), ("1.2 million", "1.2 billion"), ("1.234 million", "1.234 billion"), ("120万", "120亿"),
    ("1.2 million", "1.2"), ("1,200", "1.2"), ("120", "1,200"), ("200", "1,200"), ("12", "3.12"), ("100", "H100"),
    ("$5 million", "€5 million"), ("5 km", "5 miles"), ("30 ms", "30 seconds"), ("seven", "six"), ("三百个", "200"),
    ("1.2 million", "1,234,567"), ("about 1 million", "1.4 million"), ("over 1,000", "950"), ("nearly 40%", "41%"),
    ("about 2020", "2017"), ("5 March 2021", "6 March 2021"), ("5 March 2021", "5 March 2020, not 2021"),
    ("April 2021", "5 March 2021"), ("2021年3月6日", "2021-03-05"), ("5-12%", "5-10%"), ("the 1980s", "1994"),
    ("5 to 10 million", "5 to 10"), ("two-thirds", "50%"), ("二〇二二年", "2021"), ("25", "25 March"),
    ("July 32, 1682", "July 21, 1682"), ("under 20", "under 18"), ("over 39", "40"),
]  # fmt: skip


@pytest.mark.parametrize(("written", "stored"), SAME)
def test_a_figure_stands_however_it_is_spelt(desk, written, stored):
    (verdict,) = desk(f"it came to {stored}, they say").verdicts(f"It came to {written} @1.").values()
    assert (verdict.problems, verdict.checks) == ((), ("citations", "figures"))


@pytest.mark.parametrize(("written", "stored"), DIFFERENT)
def test_another_figure_does_not(desk, written, stored):
    assert desk(f"it came to {stored}, they say").problems(f"It came to {written} @1.")


@given(st.integers(13, 10**12), st.integers(13, 10**12), st.sampled_from([",", ".", " ", ""]))
def test_whole_numbers_match_only_themselves(written, stored, separator):
    from flowrun.evidence.audit import Checker, Policy, statements
    from flowrun.evidence.source import Passage, Span

    def passes(number):
        passage = Passage("src_aaaaaaaa.1", "src_aaaaaaaa", "", "", f"it came to {number}", Span(0, 0))
        (statement,) = statements(f"It came to {f'{written:,}'.replace(',', separator)} [src_aaaaaaaa.1].")
        return not Checker([passage], "", Policy()).check(statement).problems

    assert passes(written)
    assert passes(stored) == (stored == written) or separator == "."


def test_unmarked_rounding_is_told_how_to_pass(desk):
    assert desk("It has 1,234,567 users.").problems("It has 1.2 million users @1.") == [
        'the figure 1.2 million is 1,234,567 in the cited passage: give that, or say "about"'
    ]


def test_titles_headings_and_table_headers_vouch_too(desk):
    table = desk(
        "Leeds | 1.2 | 14",
        title="Report 2023",
        heading="Plant 450",
        table_header="Site | Sales ($ million) | Share (%)",
    )
    assert not table.problems("In 2023 Leeds sold $1.2 million, a share of 14% @1.")
    assert not table.problems("| Site | Sales ($m) | Share, % |\n|-|-|-|\n| Leeds | 1.2 | 14 @1 |")
    assert table.problems("Leeds sold $1.2 billion @1.")
    assert table.problems("Leeds had a share of 1.2% @1.")
    assert table.problems("| Site | Sales ($ billion) |\n|-|-|\n| Leeds | 1.2 @1 |")


@pytest.mark.parametrize(
    "markdown",
    [
        "Python 3.13 adds a JIT, as PEP 703 and RFC 9110 say.", "GPT-4, COVID-19, H100, 5G, 3D and UTF-8 are names.",
        "It needs Python 3.12 or 3.13.", "Llama 3 70B runs on Windows 11.", "It meets ISO 9001:2015.",
        "使用GPT-4和Python 3.13。", "See Table 2, section 4.1 and step 3.", "详见第3节和表2。", "## 2.1 Costs",
        "## 三、结论", "## 4. Outlook", "Set `workers = 64` and run `sleep 30`.", "```python\nlimit = 4500\n```",
        "So $E = mc^2$ and $x_{12} + 40y$.", "It is O(1).", "There are three reasons.",
        "This report compares 4 designs.", "These five designs differ.",
        "Five designs compete:\n\n- a\n- b\n- c\n- d\n- e", "One of the two is a second choice.",
        "本文从五个维度分析。", "这一点十分重要，第三方千万不要一直等待。", "三星和百度在四川。", "Confidence: 0.8.",
        "Path A scores 8/10.", "**Confidence:** 85%", "We rate it 7 out of 10.",
        "| Path | Score (1-10) |\n|-|-|\n| A | 7 |", "| # | Path |\n|-|-|\n| 1 | A |",
        "We recommend a 30-day pilot with 50 users.", "建议先试点30天。", "**Proposed target:** 99.9% uptime.",
        "## Next steps\n\n- Run a pilot for 6 weeks.", "It may run 24/7.", "## Roadmap\n\n### Phase 1 (0-6 months)",
        "It is (1) slow and (2) dear.",
    ],
)  # fmt: skip
def test_what_is_not_an_assertion_needs_no_source(desk, markdown):
    assert desk().problems(markdown) == []


@pytest.mark.parametrize(
    "markdown",
    [
        "Sales rose 73%.", "It opened in 1987.", "It has seven factories.", "公司有三百名员工。",
        "In France 300 firms closed.", "About 300 came.", "## Acme Hires 4500 Workers", "Food 117.3; Housing 103.9.",
        "| Site | Staff |\n|-|-|\n| A | 45.9 |", "Acme 4,500.", "It cost USD300.", "By mid-2021 it was done.",
        "Tesla 2023 was good.", "8 out of 10 doctors agree.", "The model scored 92 on the test.",
        "| Model | MMLU score |\n|-|-|\n| A | 92 |", "Consumer confidence fell to 61.",
        "We recommend it because sales rose 73%.", "The government proposed a 25% tariff.", "## 2.5 million users left",
        "## Recommendations\n\nAcme employs 4,500 people.", "| Part | Weight |\n|-|-|\n| Motor | 45 |",
        "## Recommendations\n\nHe said that it should go (about 60 did).",
        "It reached #52 in the charts.",
        # Disguises.
        "Sales rose 7**3**%.", "Sales rose 7\u200b3%.", "Sales rose &#55;&#51;%.", "Sales rose `73%`.",
        "Sales rose `73` percent.", "`Revenue reached 4500 last year`", r"Sales rose $73\%$.",
        r"$\text{sales rose by } 73 \text{ units}$", "So $n = 4500$.", "<div>\nSales rose 73%.\n</div>",
        '<abbr title="up 73%">Sales</abbr> rose.', "<!-- up 73% -->", "Up 𝟕𝟑%.", '[Sales](#a "up 73%") rose.',
        "![up 73%](#a)", "| a |\n|-|\n| b | up 73% |", "```\nSales rose 73% last year\n```",
        "    Sales rose 73% last year", '```mermaid\npie\n"Acme" : 73\n```',
        "```mermaid\nxychart-beta\nbar [73, 12]\n```", "```mermaid\ngraph TD\nA[Sales] -->|up 73%| B\n```",
        "> **[Illustration]** Sales up 73%", "Prices ran $73 to 80$.", "It cost $73/$ share.",
        "```mermaid\ngraph TD\nclass[73% of staff]\n```",
    ],
)  # fmt: skip
def test_an_assertion_fails_without_a_citation(desk, markdown):
    assert any(problem.endswith("has no citation") for problem in desk().problems(markdown))


def test_a_version_is_known_by_how_the_sources_use_it(desk):
    assert not desk("Python 3.13 is out. Python 3.13 is fast.").problems("It came in 3.13.")
    assert desk("Python 3.13 is out.").problems("It came to 4.13.")


def test_the_requests_own_figures_are_free(desk):
    asked = desk(request="Should a team of 40 move by 2027?")
    assert not asked.problems("A team of forty can move by 2027.")
    assert asked.problems("It saves 40%.")


def test_a_cited_score_is_the_sources(desk):
    assert desk("Critics gave it 7/10.").problems("Critics gave it 9/10 @1.")
    assert not desk("It is cheap.").problems("| Path | Why | Our score |\n|-|-|-|\n| A | cheap @1 | 9 |")


def test_a_chart_rests_on_its_caption(desk):
    chart = '```mermaid\nxychart-beta\ny-axis "Staff" 0 --> 500\nbar [120,{}]\nstyle A fill:#333\n```\n\nSource: @1'
    assert not desk("From 120 to 150.").problems(chart.format(150))
    assert desk("From 120 to 150.").problems(chart.format(151))


@pytest.mark.parametrize(
    "markdown",
    [
        "Recommended dose: {} mg @1.", "建议剂量：{}毫克 @1。", "Consider Acme, with {} staff @1.",
        "It runs on {}V @1.", "| Drug | Recommended dose |\n|-|-|\n| A @1 | {} mg |",
    ],
)  # fmt: skip
def test_a_cited_figure_that_looks_like_a_proposal_or_a_name_is_checked(desk, markdown):
    assert not desk("It is 250.").problems(markdown.format(250))
    assert desk("It is 250.").problems(markdown.format(500))


def test_a_first_name_is_not_a_month(desk):
    assert desk("Jan Smith made it. It was released in March 2007.").problems("It came out in 2008 @1.")
