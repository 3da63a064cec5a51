import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.evidence.readers import Unreadable, read_document

ARTICLE = (
    "The council met on Monday to discuss the new crossing, and heard from the harbour's engineers at length. " * 3
)


def read(text, name, content_type=""):
    return read_document(text.encode(), name, content_type)


def page(body, head=""):
    return f"<html><head>{head}</head><body><nav><a href='/home'>Home</a></nav><article>{body}</article></body></html>"


def test_markdown_is_read_without_its_markup():
    document = read(
        "---\ntitle: 'Fares'\ndate: 2031-02-12\n---\n# Prices\n\nA **return** is\n`6.40` [today](https://example.org/f)."
        "<!-- draft -->\n\n1. One\n2. Two\n\n| A | B |\n|--|--|\n| 1 | *2* |\n\n```\nx = 1\n```\n",
        "a.md",
    )
    assert document.text == "Prices\n\nA return is 6.40 today.\n\n1. One\n2. Two\n\n| A | B |\n| 1 | 2 |\n\n    x = 1"
    assert (document.title, document.published, document.links) == ("Fares", "2031-02-12", ("https://example.org/f",))


def test_front_matter_may_open_with_a_comment():
    document = read("---\n# Set by the editor\n\ntitle: The 'Tern'  \n---\nIt sails.", "a.md")
    assert (document.title, document.text) == ("The 'Tern'", "It sails.")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("It holds 10<sup>6</sup> 5-litre cans.", "a.md"),
        ("<p>It holds 10<sup>6</sup> 5-litre cans.</p>", "a.md"),
        (r"It holds 10\ :sup:`6` 5-litre cans.", "a.rst"),
        (page(f"<p>It holds 10<sup>6</sup> <del>2-litre</del> 5-litre cans.</p><p>{ARTICLE}</p>"), "a.html"),
    ],
)
def test_a_raised_or_struck_figure_makes_no_false_one(source, name):
    assert read(source, name).text.startswith("It holds 10⁶ 5-litre cans.")


def test_a_csv_table_in_restructuredtext_keeps_its_header():
    source = '.. csv-table:: Fares\n   :header: "Day", "Fare"\n   :widths: 1, 1\n\n   "Mon, Tue", 6.40\n'
    assert read(source, "a.rst").text == "Fares\n\n| Day | Fare |\n| Mon, Tue | 6.40 |"


def test_xhtml_is_read_in_the_encoding_of_its_prolog():
    source = f"<?xml version='1.0' encoding='ISO-8859-2'?>\n{page('<p>Pięć złotych.</p>')}"
    assert "Pięć złotych." in read_document(source.encode("iso-8859-2"), "a.xhtml").text


def test_wrapped_chinese_gains_no_spaces():
    assert read("渡轮票价\n上涨了，**“很多”**人反对。", "a.md").text == "渡轮票价上涨了，“很多”人反对。"


def test_restructuredtext_is_read_without_its_markup():
    source = """\
RFD: 12
Title: Faster ``boats``
Created: 13-Mar-2025

.. contents::

Speed
=====

See :pep:`8`, :class:`~a.b.Boat` and the `guide
<https://example.org>`__ on *hulls* [#]_, with ``**kwargs``::

    go(*fast)

.. _guide: https://example.org
.. a comment

.. note:: Mind
   the gap.

Limits
------

* First
  item

.. list-table:: Knots
   :header-rows: 1

   * -
     - Top
   * - Diesel
     - 12

+-----+------+
| Day | Boat |
+=====+======+
| Mon | The  |
|     | Tern |
+-----+------+

===  =====
Day  Fare
===  =====
Tue  6.40
===  =====
"""
    document = read(source, "a.rst")
    assert (document.title, document.published) == ("RFD 12 – Faster boats", "2025-03-13")
    assert document.text.split("\n\n")[2:] == [
        "Speed",
        "See PEP 8, Boat and the guide on hulls, with **kwargs:",
        "    go(*fast)",
        "Mind the gap.",
        "Limits",
        "- First item",
        "Knots",
        "| | Top |\n| Diesel | 12 |",
        "| Day | Boat |\n| Mon | The Tern |",
        "| Day | Fare |\n| Tue | 6.40 |",
    ]
    assert document.spans[-1].heading == "Speed › Limits"


def test_plain_text_loses_its_wraps_and_keeps_its_lines():
    document = read(
        "Minutes\n\nFrom: the Chair\nTo: all\n\nFares\n\nThe committee agreed that fares will stay as they are until\n"
        "April, when the loan is signed.\n\n* Buy boats\n* Sell boats\n",
        "a.txt",
    )
    assert document.title == "Minutes"
    assert "From: the Chair\n\nTo: all" in document.text
    assert "until April, when the loan is signed.\n\n- Buy boats\n- Sell boats" in document.text
    assert document.spans[-1].heading == "Fares"


def test_a_page_gives_its_main_content_links_and_date():
    head = "<title>New ferry | The Courier</title><meta property='article:published_time' content='2031-11-04T10:00Z'>"
    body = (
        f"<h1>New ferry</h1><p>{ARTICLE}</p><h2>Size</h2><p>It holds 10<sup>3</sup> people<sup>[2]</sup>, says the "
        "<a href='../plan#top'>plan</a>. <a href='mailto:a@example.org'>Write</a> to the harbour office for a copy.</p>"
        "<table><tr><th>Deck</th><th>Seats</th></tr><tr><td>Upper</td><td>120</td></tr></table>"
    )
    document = read(page(body, head), "https://example.org/news/a", "text/html")
    assert "It holds 10³ people, says the plan." in document.text
    assert "| Deck | Seats |\n| Upper | 120 |" in document.text
    assert "Home" not in document.text
    assert (document.title, document.published) == ("New ferry", "2031-11-04")
    assert document.links == ("https://example.org/plan",)


@pytest.mark.parametrize(
    ("text", "encoding", "head", "header"),
    [
        ("渡轮票价上涨了百分之五。", "gbk", "<meta charset=gb2312>", "text/html"),
        ("Cena biletu wzrosła o pięć złotych.", "iso-8859-2", "", "text/html; charset=ISO-8859-2"),
        ("渡轮票价上涨了百分之五。", "utf-8", "<meta charset=gb2312>", ""),
        ("朱镕基", "gbk", "", "text/html; charset=gb2312"),
        ("It’s €5.", "cp1252", "<meta charset=latin1>", ""),
        ("運賃は上がった。", "iso2022_jp", "<meta charset=ISO-2022-JP>", ""),
        ("Café", "utf-8", "<meta charset=x-user-defined>", "text/html"),
        ("Café", "utf-8", "", "text/html; charset=none"),
    ],
)
def test_a_page_is_read_in_its_charset(text, encoding, head, header):
    assert text in read_document(page(f"<p>{text}</p>", head).encode(encoding), "a.html", header).text


@pytest.mark.parametrize("name", ["a.md", "a.txt", "a.rst", "a.csv", "A.MD"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_how_a_file_was_saved_does_not_matter(name, encoding):
    text = "Café,fare\n\nThe café’s ticket,£5\n"
    assert read_document(text.replace("\n", "\r\n").encode(encoding), name) == read(text, name)


@pytest.mark.parametrize(
    "text",
    [
        'Year,Fare\n2030,"6,40"\n',
        "Year;Fare\n2030;6,40\n",
        "sep=;\nYear;Fare\n2030;6,40",
        "Year\tFare\n\n2030\t6,40\n\t\n",
        ',Year, Fare,\n,,,\n,2030, "6,40",\n',
    ],
)
def test_separators_and_empty_cells_do_not_matter(text):
    assert read(text, "a.csv").text == "| Year | Fare |\n| 2030 | 6,40 |"


def test_a_title_above_the_header_is_a_caption():
    assert (
        read("Fares, by year;\n\nYear;Fare\n2030;6\n", "a.csv").text
        == "Fares, by year\n\n| Year | Fare |\n| 2030 | 6 |"
    )


def test_json_keeps_its_keys_and_its_numbers_as_written():
    document = read(
        '{"title": "Fleet", "fare": 6.40, "boats": [{"name": "Tern", "on": true}, {"name": "Gull"}]}', "a.json"
    )
    assert document.title == "Fleet"
    assert document.text == "title: Fleet\nfare: 6.40\n\nboats\n\n| name | on |\n| Tern | true |\n| Gull | |"


def test_json_lines_read_as_a_list_does():
    records = [{"name": "Tern", "log": ARTICLE}, {"name": "Gull", "log": ARTICLE}]
    document = read("\n".join(map(json.dumps, records)), "a.jsonl")
    assert document == read(json.dumps(records), "a.json")
    assert [span.heading for span in document.spans] == ["Tern", "Gull"]


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"", "a.txt", "empty"),
        (b" \n\n", "a.md", "no text"),
        (b"\x89PNG\r\n\x1a\n", "a.png", "unknown format"),
        (bytes(range(256)) * 4, "a.txt", "not text"),
        (b'{"a": ', "a.json", "damaged.*line 1"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, "a.json", "too deep"),
        (b"a" * 40_000_001, "a.txt", "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(data, name, cause):
    with pytest.raises(Unreadable, match=cause):
        read_document(data, name)


MARKUP = st.sampled_from(
    [*'#*`_|-=:.[]<>"\\,;\t \n\n\x00\x1b。渡é', "\n\n", "    ", ".. ", "::", "word ", "===\n", "+--+\n"]
)


@pytest.mark.parametrize("name", ["a.md", "a.txt", "a.rst", "a.csv"])
@given(st.lists(MARKUP | st.text(max_size=3), max_size=60).map("".join))
def test_any_text_gives_clean_passages_in_order(name, text):
    try:
        document = read(text, name)
    except Unreadable as problem:
        assert "damaged" not in str(problem)
        return
    assert not any(character < " " and character != "\n" for character in document.text)
    edges = [edge for span in document.spans for edge in (span.start, span.end)]
    assert edges == sorted(edges)
    assert all(document.text[span.start : span.end].strip() for span in document.spans)


def test_json_escapes_leave_no_lone_surrogates():
    assert read('{"a": "x\\ud800y\\u0007"}', "a.json").text == "a: xy"
