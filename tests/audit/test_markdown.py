import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flowrun.evidence.audit import Checker, Policy, edit, escape, present, statements, tidy

A, B = "src_3fa9c1d2.4", "src_77aa00bb.1"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
BITS = [
    *[
        "word",
        "Word",
        " ",
        " ",
        ". ",
        "。",
        "成本",
        "12",
        "1.",
        "%",
        ":",
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        "\u00a0",
        "    ",
    ],
    *[
        "- ",
        "1. ",
        "> ",
        "# ",
        "---",
        "===",
        "|",
        "| a | b |\n|-|-|\n",
        "```",
        "```mermaid\n",
        "`",
        "*",
        "**",
        "_",
        "~~",
    ],
    *[
        "[",
        "]",
        "(",
        ")",
        "!",
        "\\",
        "$",
        '"',
        "“",
        "”",
        "<",
        ">",
        "<b>",
        "&amp;",
        "&",
        "http://a.b/c",
        "[1]",
        "[= 1+2]",
    ],
    *[f"[{A}]", f"[{B}]", f"({A})", A, "References", "[x]: ", "[original: "],
]
MARKDOWN = st.lists(st.sampled_from(BITS), max_size=30).map("".join)


def changed(markdown, **by_start):
    """Edit the statements whose plain text starts with each keyword."""
    found = statements(markdown)
    return edit(markdown, {s: new for start, new in by_start.items() for s in found if s.plain.startswith(start)})


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee of the U.S. Army, e.g. in c. 1900, paid $3.50.", "It rose."],
        ['He said "Go. Now."', "They went."],
        ["成本下降了。", "他说：“好。走吧。”", "そうです！"],
        [f"It rose. [{A}]", "It fell."],
        ["**It rose.**", "*It fell.*", "See [A. B. Lee. Notes](http://a.b/c.D).", "Run `a. B` now."],
    ],
)
def test_sentences(sentences):
    assert [statement.text for statement in statements(" ".join(sentences))] == sentences


def test_every_kind_of_statement():
    markdown = (
        f"## Costs ##\n\n> - One **big**\n>   line [{A}].\n\n| Site | Staff |\n|-|-|\n| Leeds | 1 \\| 2 |\n\n"
        "> **[Illustration]** A map\n\n```mermaid\ngraph TD\nA[Start] --> B\n```\n\n```py\nx = 1\n```\n"
    )
    assert [(s.kind, s.plain, s.citations, s.context) for s in statements(markdown)] == [
        ("heading", "Costs", (), ""),
        ("sentence", "One big line.", (A,), ""),
        ("cell", "Site", (), ""),
        ("cell", "Staff", (), ""),
        ("cell", "Leeds", (), "Site"),
        ("cell", "1 | 2", (), "Leeds, Staff"),
        ("caption", "[Illustration] A map", (), ""),
        ("label", "Start", (), ""),
        ("code", "x = 1", (), ""),
    ]


@settings(max_examples=400)
@given(MARKDOWN)
def test_statements_are_in_order_and_cover_every_word(markdown):
    found, checker, outside, position = statements(markdown), Checker([], "", Policy()), "", 0
    for statement in found:
        assert position <= statement.start < statement.end
        assert markdown[statement.start : statement.end] == statement.text
        outside, position = outside + markdown[position : statement.start], statement.end
        assert checker.mend(statement) is not None or checker.check(statement).problems
    assert "```" in markdown or "~~~" in markdown or not re.search(r"[^\W\d_]", outside + markdown[position:])


@pytest.mark.parametrize(
    "written",
    [
        "It rose [{a}, {b}].", "It rose [{a}] [{b}].", "It rose ({a}; {b}).", "It rose 【{a}】【{b}】.",
        "It rose. [{a}][{b}]", "It rose.[{a}], [{b}].", "It rose ([{a}], [{b}]).", "It rose (Source: {a} and {b}).",
        "It rose `[{a}]`[[{b}]].", "It rose [{a}][{b}][{a}].", "It rose <sup>[{a}][{b}]</sup>.",
        "It rose [^{a}][{b}](#).", "It rose {a} {b}.", "```markdown\nIt rose [{a}][{b}].\n```",
        "It rose [{a}][{b}].\n\n---\n\n## References\n\n1. Lee, A study.",
        "It rose [1][^b].\n\n**Sources:**\n\n[1] {a}\n\n[^b]: {b}", "It rose [{a}][{b}].\n\n[x]: https://fake.test",
    ],
)  # fmt: skip
def test_tidy_gives_one_spelling(written):
    assert tidy(written.format(a=A, b=B)) == f"It rose [{A}][{B}]."


def test_tidy_expands_ranges_and_leaves_the_rest():
    assert tidy(f"Up [{A}-6].") == f"Up [{A}][src_3fa9c1d2.5][src_3fa9c1d2.6]."
    assert tidy(f"上升。（{A}）") == f"上升[{A}]。"
    assert tidy("See [it][x].\n\n[x]: https://a.test") == "See [it](https://a.test)."
    for kept in (
        "## Sources\n\nThey disagree.",
        f"```python\nf({A})\n```",
        f"Lee et al. [{A}] agree.",
        "```\na\n```\n\nb\n\n```\nc\n```",
    ):
        assert tidy(kept) == kept


@settings(max_examples=400)
@given(MARKDOWN)
def test_tidy_is_idempotent(markdown):
    assert tidy(tidy(markdown)) == tidy(markdown)


@pytest.mark.parametrize(
    ("markdown", "left"),
    [
        ("One. Bad. Two.", "One. Two."),
        ("One.\n\nBad.\n\nTwo.\n", "One.\n\nTwo.\n"),
        ("**One. Bad.** Two.", "**One.** Two."),
        ("**Bad. One.** Two.", "**One.** Two."),
        ("*One. Bad. Two.*", "*One. Two.*"),
        ("> One.\n> Bad.\n> Two.", "> One.\n> Two."),
        ("One.\n\n> Bad.\n\nTwo.", "One.\n\nTwo."),
        ("> One.\n>\n> Bad.\n>\n> Two.", "> One.\n>\n> Two."),
        ("- One\n- Bad\n- Two", "- One\n- Two"),
        ("List:\n1. Bad\n2. One\n3. Two", "List:\n1. One\n2. Two"),
        ("One. Reasons:\n\n- Bad\n- Bad\n\nTwo.", "One.\n\nTwo."),
        ("- One\n- Bad\n  - Two", "- One\n- Two"),
        ("- Costs:\n  - Bad\n- Two", "- Two"),
        ("One.\n## Bad\nTwo.", "One.\n\nTwo."),
        ("## A\n\nBad.\n\n## B\n\nTwo.", "## B\n\nTwo."),
        ("| a | b |\n|-|-|\n| One | Bad |", "| a | b |\n|-|-|\n| One | – |"),
        ("One. See:\n\n```mermaid\ngraph TD\nA[Fine]\nB[Bad]\n```\n\nFigure 1: a flow.\n\nTwo.", "One.\n\nTwo."),
        ("Bad. # One.", "\\# One."),
    ],
)
def test_what_is_left_out_leaves_no_hole(markdown, left):
    assert changed(markdown, Bad=None) == left


def test_a_replacement_stays_in_its_place():
    assert changed("| a |\n|-|\n| Bad |", Bad="x | y\n\n# z") == "| a |\n|-|\n| x \\| y # z |"
    assert changed("- Bad. Two `a`.", Bad="1. **New `\n\nline.") == "- 1\\. New \\` line. Two `a`."
    assert changed("**One. Bad. Two.**", Bad="New.") == "**One.** New. **Two.**"


def test_a_survivor_keeps_the_citation_that_it_rested_on(desk):
    sales = desk("Sales were 120 units.")
    assert sales.audited("Sales were 120 units. Profit was 73% @1[src_deadbeef.1].") == "Sales were 120 units @1."
    assert sales.audited("| a | b |\n|-|-|\n| 120 | 73% @1 |") == "| a | b |\n|-|-|\n| 120 @1 | – |"


SENTENCES = st.lists(
    st.sampled_from(["Word N.", "**Word N.**", "*Word N. Word N.*", "Word N:"]), min_size=1, max_size=3
).map(" ".join)
FORMS = [
    "{}",
    "## {}",
    "- {}\n- {}",
    "1. {}\n   - {}\n2. {}",
    "> {}\n>\n> - {}",
    "| {} | {} |\n|-|-|\n| {} | {} |",
    "- {}\n\n  {}",
]
BLOCKS = st.builds(
    lambda form, texts: form.format(*texts), st.sampled_from(FORMS), st.lists(SENTENCES, min_size=4, max_size=4)
)


@settings(max_examples=300)
@given(st.lists(BLOCKS, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_an_edit_keeps_the_rest_and_its_structure(blocks, random):
    numbers = iter(range(1000))
    markdown = re.sub("N", lambda _: f"w{next(numbers)}x", "\n\n".join(blocks))
    found = statements(markdown)
    changes = {s: random.choice([None, None, "New.", "- New **|\n\n# x."]) for s in found if random.random() < 0.4}
    edited = edit(markdown, changes)
    after = statements(edited)
    for statement in found:
        name = re.search(r"w\d+x", statement.text)[0]
        kinds = [other.kind == "cell" for other in after if name in other.text]
        if statement in changes:
            assert not kinds
        elif statement.kind != "heading" and not statement.plain.endswith(":"):
            assert kinds == [statement.kind == "cell"]
    page = PARSER.render(edited)
    assert "*" not in page and "<li></li>" not in page and "<pre>" not in page and "<h1>" not in page
    assert page.count("<td>") == PARSER.render(markdown).count("<td>")


@settings(max_examples=300)
@given(MARKDOWN, st.randoms(use_true_random=False))
def test_any_markdown_can_be_edited_and_presented(markdown, random):
    changes = {s: random.choice([None, "New."]) for s in statements(markdown) if random.random() < 0.5}
    edited = edit(markdown, changes)
    assert edited.encode() is not None and edited.count("word") <= markdown.count("word") - sum(
        s.text.count("word") for s in changes
    )
    assert not any(s.citations for s in statements(present(edited, lambda _: 1)))


def test_present():
    asked = []

    def number(passage):
        asked.append(passage)
        return 1 if passage.startswith("src_3") else 2

    markdown = f'Up 25% [= 5 * 5] [{B}][{A}][src_3fa9c1d2.5](so). “好” [original: "good"] `[{A}]`\n\n[{A}]: x'
    assert present(markdown, number) == f'Up 25% (= 5 × 5) [2][1] (so). “好” ("good") `[{A}]`\n\n[1]\\: x'
    assert asked == [B, A, "src_3fa9c1d2.5", A]
    assert present(f"```mermaid\npie\ntitle Sales [{A}]\n```\n", number) == "```mermaid\npie\ntitle Sales\n```\n[1]\n\n"


def test_escape_leaves_ordinary_text_alone():
    text = "R&D at AT&T cost $5 (3 * 4 < 15), see snake_case #1 - C:\\dir! 50%."
    assert escape(text) == text


@settings(max_examples=500)
@given(
    st.one_of(MARKDOWN, st.text(st.characters(exclude_categories=["Cs", "Cc"]))),
    st.sampled_from(["{}", "- {}", "| a |\n|-|\n| {} |"]),
)
def test_escaped_text_stays_text(text, place):
    markdown = place.format(escape(text))
    inlines = [token for token in PARSER.parse(markdown) if token.type == "inline"]
    if text.split():
        assert {child.type for child in inlines[-1].children} == {"text"}
        assert "".join(child.content for child in inlines[-1].children) == " ".join(text.split())
    assert present(markdown, lambda _: 1) == markdown
    assert not any(statement.citations for statement in statements(tidy(markdown)))
