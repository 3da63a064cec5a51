import re

import pypdfium2
import pytest

from flowrun.export import CitedPassage

pytestmark = pytest.mark.needs_pdf
RIGHT_MARGIN = 534.5  # in points, with one to spare for a glyph whose ink overhangs it
LONG = "# Tides\n\n" + "".join(f"## Part {n}\n\n{'The sea rises and falls. ' * 130}\n\n" for n in "ABCD")


def test_a_long_report_has_contents_with_true_page_numbers(pdf):
    file = pdf(LONG)
    pages = [next(i for i, text in enumerate(file.pages) if f"Part {name} The sea" in text) for name in "ABCD"]
    assert len(set(pages)) > 2
    for name, page in zip("ABCD", pages, strict=True):
        _, bottom, _, top = file.box(f"Part {name}")
        line = file.document[0].get_textpage().get_text_bounded(480, bottom, 595, top)
        assert line.strip() == str(page + 1)
    assert {target for _, target in file.links()} == set(pages)
    assert "Contents" not in pdf("# T\n\n## A\n\n## B\n\n## C").text


def test_bookmarks_header_and_properties(pdf):
    file = pdf(LONG, date="2025-03-04T23:30:00-08:00", language="en-GB", question="Why?")
    assert [(mark.level, mark.get_title()) for mark in file.document.get_toc()][:2] == [(0, "Tides"), (1, "Part A")]
    assert "Tides" in file.pages[1]
    assert file.pages[1].endswith("2")
    properties = file.document.get_metadata_dict()
    assert (properties["Title"], properties["Subject"]) == ("Tides", "Why?")
    assert properties["CreationDate"].startswith("D:20250305073000")
    assert pypdfium2.raw.FPDFCatalog_IsTagged(file.document)


def test_a_citation_leads_to_its_reference_and_that_to_its_passages(pdf):
    markdown = (
        f"# T\n\nA claim [2].\n\n{'Filler text. ' * 400}\n\n## Sources\n\n1. One\n2. Two <https://example.org/two>"
    )
    file = pdf(markdown, evidence=(CitedPassage(2, "src_ab.4", "Two", "p. 3", "The *very* words."),))
    assert len(file.pages) == 3
    assert set(file.links()) == {(0, 1), (1, "https://example.org/two"), (1, 2), (2, 1)}
    assert "[2] Two The *very* words. p. 3 · src_ab.4" in file.pages[2]


def test_lists_keep_their_numbers_and_nesting(pdf):
    file = pdf("3. Three\n4. Four\n   - Inner\n7. Seven")
    for number, text in (("3.", "Three"), ("4.", "Four"), ("7.", "Seven")):
        assert file.box(number)[1] == pytest.approx(file.box(text)[1], abs=1)
    assert file.box("Inner")[0] > file.box("Four")[0] + 10


def test_a_table_repeats_its_header_and_keeps_its_alignment(pdf):
    file = pdf("| Name | Remark |\n|---|--:|\n| a | a longer remarkX |\n| b | briefY |\n" + "| c | d |\n" * 60)
    assert len(file.pages) > 1
    assert all("Name Remark" in page for page in file.pages)
    assert file.box("X")[2] == pytest.approx(file.box("Y")[2], abs=1)


def test_nothing_overruns_the_margin(pdf):
    cells = [f"heading{n}z" for n in range(30)]
    table = f"|{'|'.join(cells)}|\n{'|-' * 30}|\n{'|1,234,567' * 30}|"
    file = pdf(f"# {'W' * 60}\n\n{table}\n\n```\n{'code' * 200}\n```\n\nhttps://example.org/{'a' * 900}")
    assert all(cell in file.text for cell in cells)
    for page in file.document:
        text = page.get_textpage()
        assert max(text.get_charbox(index)[2] for index in range(text.count_chars())) < RIGHT_MARGIN


@pytest.mark.needs_pdf("Hebrew font")
def test_hebrew_runs_from_the_right_with_english_phrases_in_their_own_order(pdf):
    file = pdf("אבג דהו זחט **Free** Threading כלמ")
    positions = [file.box(text)[0] for text in ("כ", "Free", "Threading", "ז", "א")]
    assert positions == sorted(positions)
    assert positions[-1] > 500
    assert not file.warnings


@pytest.mark.needs_pdf("Chinese font")
def test_chinese_is_printed_with_bold_beside_punctuation(pdf):
    file = pdf("# 史观\n\n所谓**“整体史观”**强调\n联系，$\\text{比率}=1$。")
    assert "所谓“整体史观”强调联系" in file.text.replace(" ", "")
    assert "比率" in file.text.replace(" ", "")
    assert not file.warnings


def test_missing_glyphs_are_reported_with_a_remedy(pdf):
    # Unassigned, so that no machine has a font for it.
    (warning,) = pdf("A rare \U0003fff0 character.").warnings
    assert "U+3FFF0" in warning
    assert re.search("install|pacman|apk", warning.partition(";")[2])


def test_formulas_and_diagrams_are_drawn(pdf):
    pytest.importorskip("merman")
    file = pdf("$$\n\\left(\\sum_i \\frac{a}{b}\\right)\n$$\n\n```mermaid\nflowchart LR\nA[Plan] --> B[Write]\n```")
    assert not file.warnings
    assert file.text.replace(" ", "") == "PlanWriteDiagram11"
    assert file.box("P")[1] == pytest.approx(file.box("W")[1], abs=1)
