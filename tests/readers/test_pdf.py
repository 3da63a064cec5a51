import pytest

from flowrun.evidence.readers import Unreadable, read_document


def pdf(*pages, trailer=""):
    """Each page is a list of (x, y, size, text), drawn in that order."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        drawn = "\n".join(f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET" for x, y, size, text in page)
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode("cp1252")


def lines(*texts, top=700):
    return [(60, top - 12 * number, 10, text) for number, text in enumerate(texts)]


def test_wraps_hyphens_and_running_heads_are_resolved():
    def furniture(number):
        return [(60, 810, 8, "Harbour report"), (300, 30, 8, f"Page {number} of 2")]

    first = [
        (60, 730, 16, "Findings"),
        *lines("The long-term plan is sound, but the sub-", "station is late and its long-"),
    ]
    first += lines("term cost is now expected to be more than", top=676)
    second = lines("the budget allows. A new estimate follows.")
    document = read_document(pdf(first + furniture(1), second + furniture(2)), "a.pdf")
    assert [(span.place, document.text[span.start : span.end]) for span in document.spans] == [
        (
            "p. 1",
            "The long-term plan is sound, but the substation is late and its long-term cost is now expected to be "
            "more than the budget allows.",
        ),
        ("p. 2", "A new estimate follows."),
    ]
    assert document.title == "Findings"


def test_figures_that_differ_at_the_foot_of_each_page_are_kept():
    pages = [[*lines("An invoice for the month."), (60, 40, 10, f"Total due: {total}")] for total in (120, 450, 75)]
    assert read_document(pdf(*pages), "a.pdf").text.count("Total due") == 3


def test_an_empty_cell_does_not_shift_a_row():
    cells = [(60, 700, "Item"), (200, 700, "Plan"), (300, 700, "Audit"), (60, 686, "Batteries"), (300, 686, "3.6")]
    document = read_document(pdf([(x, y, 10, text) for x, y, text in cells]), "a.pdf")
    assert document.text == "| Item | Plan | Audit |\n| Batteries | | 3.6 |"


def test_a_footnote_mark_does_not_join_a_figure():
    assert read_document(pdf([*lines("Built in 2019"), (116.5, 704, 6, "3")]), "a.pdf").text == "Built in 2019³"


def test_bullets_drawn_last_go_back_to_their_lines():
    page = [*lines("Order the transformer.", "Report each quarter."), (50, 700, 10, "•"), (50, 688, 10, "•")]
    assert read_document(pdf(page), "a.pdf").text == "- Order the transformer.\n- Report each quarter."


def test_a_pdf_is_known_by_its_bytes():
    assert (
        read_document(pdf(lines("Served as a page.")), "https://example.org/a", "text/html").text == "Served as a page."
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf(*[[(300, 30, 8, "Scanned at the harbour office")]] * 2), "a scan with no text"),
        (b"%PDF-1.4 and no more", "damaged"),
        (
            pdf(lines("Secret text"), trailer=f"/Encrypt<</Filter/Standard/V 1/R 2/P -1/O({'o' * 32})/U({'u' * 32})>>"),
            "encrypted",
        ),
    ],
    ids=["scan", "damaged", "encrypted"],
)
def test_what_cannot_be_read_says_why(data, cause):
    with pytest.raises(Unreadable, match=cause):
        read_document(data, "a.pdf")
