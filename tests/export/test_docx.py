from datetime import UTC, datetime

import pytest

from flowrun.export import CitedPassage

REPORT = """\
# Tides

> Two sentences were left out.

### Causes

The *moon* pulls [1][2], not `[1]`, \\[2\\] or [9].

##### Detail

1. First
   - Inner

   More of the first.
2. Second

> The very words.

— **Almanac**, p. 3 [1]

> **[Illustration]** The bulge.

```
code
  indented
```

| Port | Range |
|:-:|---|
| Brest | 7.2 |

### References

1. **Almanac**. <https://example.org/a>
2. Atlas
"""


def citations(file):
    links = file.find("//w:hyperlink[starts-with(@w:anchor, 'reference')]")
    return [("".join(link.itertext()), file.find("string(@w:anchor)", link)) for link in links]


def test_every_block_has_a_named_style(word):
    assert word(REPORT).styled() == [
        ("Title", "Tides"),
        ("Notice", "Two sentences were left out."),
        ("Heading 1", "Causes"),
        ("Normal", "The moon pulls [1][2], not [1], [2] or [9]."),
        ("Heading 2", "Detail"),
        ("List Number", "First"),
        ("List Bullet", "Inner"),
        ("List Continue", "More of the first."),
        ("List Number", "Second"),
        ("Quote", "The very words."),
        ("Source", "— Almanac, p. 3 [1]"),
        ("Illustration", "[Illustration] The bulge."),
        ("Code Block", "code\n  indented"),
        ("Heading 1", "References"),
        ("Bibliography", "Almanac. https://example.org/a"),
        ("Bibliography", "Atlas"),
    ]


def test_whatever_is_referred_to_exists(word):
    file = word(
        REPORT + "\n" + "word " * 1500, question="Why?", date="2025-01-01", evidence=(CitedPassage(1), CitedPassage(7))
    )
    styles = set(file.find("//w:style/@w:styleId", "word/styles.xml"))
    for part in ("word/document.xml", "word/header.xml", "word/footer.xml"):
        assert set(file.find("//w:pStyle/@w:val | //w:rStyle/@w:val | //w:tblStyle/@w:val", part)) <= styles
    assert set(file.find("//w:numId/@w:val")) <= set(file.find("//w:num/@w:numId", "word/numbering.xml"))
    bookmarks = file.find("//w:bookmarkStart/@w:name")
    assert len(bookmarks) == len(set(bookmarks))
    assert {"evidence_1", "reference_2"} <= set(file.find("//w:hyperlink/@w:anchor")) <= set(bookmarks)


def test_only_real_citations_are_linked(word):
    assert citations(word(REPORT)) == [("[1]", "reference_1"), ("[2]", "reference_2"), ("[1]", "reference_1")]


@pytest.mark.parametrize(
    "references", ["1. One\n3. Three", "[1] One  \n[3] Three\n\n---", "[1] One\n\n[3] Three", "- [1] One\n- [3] Three"]
)
def test_other_styles_of_references(word, references):
    file = word(f"A [3], b [1, 3], c [2].\n\n## 参考文献\n\n{references}")
    assert citations(file) == [("[3]", "reference_3"), ("[1", "reference_1"), (", 3]", "reference_3")]
    assert file.styled()[-2:] == [("Bibliography", "One"), ("Bibliography", "Three")]
    assert file.find("//w:startOverride/@w:val", "word/numbering.xml") == ["1", "3"]


def test_a_source_line_may_follow_its_quote_or_close_it(word):
    file = word(
        "## A\n\n> One\n\nAlmanac [1]\n\n> Two\n>\n> — Atlas\n\n> Three\n\nA sentence [1].\n\n## R\n\n1. Almanac"
    )
    assert [style for style, _ in file.styled()[1:7]] == ["Quote", "Source", "Quote", "Source", "Quote", "Normal"]


def test_a_closing_list_that_nothing_cites_is_not_the_references(word):
    assert word("## Next steps\n\n1. Decide").styled()[-1] == ("List Number", "Decide")


def test_each_list_counts_for_itself(word):
    file = word("1. a\n1. b\n\nText\n\n5. c")
    first, second, third = file.find("//w:numId/@w:val")
    assert first == second != third
    assert file.find(f"//w:num[@w:numId={third}]//w:startOverride/@w:val", "word/numbering.xml") == ["5"]


def test_tables_have_a_repeating_header_and_alignment(word):
    file = word(REPORT)
    assert [[cell.text for cell in row.cells] for row in file.document.tables[0].rows] == [
        ["Port", "Range"],
        ["Brest", "7.2"],
    ]
    assert file.find("//w:tr[w:trPr/w:tblHeader]//w:t/text()") == ["Port", "Range"]
    assert file.find("//w:tr[2]//w:jc/@w:val") == ["center", "right"]


def test_the_contents_field_is_filled(word):
    file = word("# T\n\n" + "".join(f"## Part {n}\n\n{'word ' * 500}\n\n" for n in "ABC"))
    assert file.find("//w:sdt//w:instrText/text()")[0].startswith(" TOC ")
    assert file.find("//w:sdt//w:hyperlink//w:t/text()") == ["Part A", "Part B", "Part C"]
    assert len(file.find("//w:fldChar[@w:fldCharType='begin']")) == len(file.find("//w:fldChar[@w:fldCharType='end']"))


def test_properties(word):
    properties = word(
        "# " + "T" * 300, question="Why?", language="fr", date="2025-03-04T23:30:00-08:00"
    ).document.core_properties
    assert (properties.title, properties.subject, properties.language) == ("T" * 255, "Why?", "fr")
    assert properties.created == properties.modified == datetime(2025, 3, 5, 7, 30, tzinfo=UTC)


def test_links_to_the_web_and_to_headings(word):
    file = word(
        "## The method\n\nSee [it](#the-method), [no](#nowhere) (https://example.org/a_(b)). 见https://example.org/c。"
    )
    assert file.addresses() == ["https://example.org/a_(b)", "https://example.org/c"]
    assert file.find("//w:hyperlink/@w:anchor") == file.find("//w:bookmarkStart/@w:name")


def test_arabic_is_right_to_left_but_its_english_is_not(word):
    file = word("# تقرير عن المد والجزر\n\nيسبب القمر Spring tide مرتين\n\n> An English quote.")
    assert file.find("//w:style[@w:styleId='Normal']//w:bidi", "word/styles.xml")
    assert file.find("//w:p[2]/w:r[not(w:rPr/w:rtl)]/w:t/text()") == ["Spring tide"]
    assert file.find("//w:p[3]//w:bidi/@w:val") == ["0"]


def test_formulas_are_equations(word):
    file = word("$\\frac{a}{b^2}$ and \\( t \\), not \\(this\\) or \\[that\\]\n\n\\[\n\\sum_{i=1}^n \\sqrt{x} < 1\n\\]")
    assert file.find("//m:f/m:den//m:sSup/m:sup//m:t/text()") == ["2"]
    assert file.find("//m:oMathPara//m:nary/m:e//m:t/text()") == ["x", "<", "1"]
    assert len(file.find("//m:oMath")) == 3
    assert "not (this) or [that]" in file.text


def test_an_equation_shows_no_term_that_is_hidden_or_struck_out(word):
    file = word(r"$\boxed{a} \phantom{+ b}$ and $\cancel{c} d$")
    assert "".join(file.find("//m:t/text()")).strip() == "".join(file.find("//m:borderBox//m:t/text()")) == "a"
    assert r"\cancel{c} d" in file.text


@pytest.mark.needs_pdf
def test_a_diagram_is_a_picture_with_a_description(word):
    pytest.importorskip("merman")
    file = word("```mermaid\nflowchart LR\nA --> B\n```")
    assert file.find("//wp:docPr/@descr") == ["flowchart LR A --> B"]
    assert "word/media/diagram1.png" in file.names
    assert file.styled()[-1] == ("Caption", "Diagram 1")
