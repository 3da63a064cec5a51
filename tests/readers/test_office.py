import io
import zipfile
from datetime import date, datetime

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from flowrun.evidence.readers import Unreadable, read_document


def read(made, name):
    made.save(stream := io.BytesIO())
    return read_document(stream.getvalue(), name)


def test_word_keeps_headings_lists_and_tables():
    made = docx.Document()
    made.add_heading("Trial", 0)
    made.add_heading("Results", 1)
    made.add_paragraph("It used 10").add_run("3").font.superscript = True
    made.add_paragraph("Heated plugs", style="List Bullet")
    table = made.add_table(2, 3)
    for cell, text in zip([*table.rows[0].cells, table.cell(1, 0), table.cell(1, 2)], "ABCxz", strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(1, 1))
    document = read(made, "a.docx")
    assert document.text == "Trial\n\nResults\n\nIt used 10³\n\n- Heated plugs\n\n| A | B | C |\n| x | | z |"
    assert (document.title, document.spans[0].heading) == ("Trial", "Results")


def test_word_is_read_with_tracked_changes_accepted():
    made = docx.Document()
    paragraph = made.add_paragraph("The fare is ")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>5</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>7</w:t></w:r></w:ins>"))
    assert read(made, "a.docx").text == "The fare is 7"


def test_a_word_form_keeps_its_cells_under_their_headers():
    made = docx.Document()
    table = made.add_table(4, 2)
    for cell, text in zip([cell for row in table.rows for cell in row.cells], "ABcdefgh", strict=True):
        cell.text = text
    _, second, third, fourth = table._tbl.tr_lst
    for element in (second.tc_lst[0], third):
        element.addprevious(control := parse_xml(f"<w:sdt {nsdecls('w')}><w:sdtContent/></w:sdt>"))
        control[0].append(element)
    fourth.replace(fourth.tc_lst[0], parse_xml(f"<w:trPr {nsdecls('w')}><w:gridBefore w:val='1'/></w:trPr>"))
    assert read(made, "a.docx").text == "| A | B |\n| c | d |\n| e | f |\n| | h |"


def test_a_workbook_says_the_sheet_and_shows_units():
    made = openpyxl.Workbook()
    sheet = made.active
    sheet.title = "Costs"
    for row in (["Budget"], [], ["When", "Share", "Price"], [datetime(2031, 5, 1), 0.125, 0.1 + 0.2]):
        sheet.append(row)
    sheet["B4"].number_format, sheet["C4"].number_format = "0.0%", "[$€-407] #,##0.00"
    hidden = made.create_sheet("Workings")
    hidden["A1"], hidden.sheet_state = "secret", "hidden"
    document = read(made, "a.xlsx")
    assert document.text == "Budget\n\n| When | Share | Price |\n| 2031-05-01 | 12.5% | €0.3 |"
    assert document.spans[0].place == "sheet Costs"


def test_a_deck_says_the_slide_and_keeps_notes_and_charts():
    made = pptx.Presentation()
    first = made.slides.add_slide(made.slide_layouts[1])
    first.shapes.title.text, first.placeholders[1].text = "Fleet", "Two boats\nOne berth"
    first.notes_slide.notes_text_frame.text = "Mention the grant."
    data = CategoryChartData()
    data.categories = ["2030"]
    data.add_series("Trips", [809.0])
    made.slides.add_slide(made.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 99, 99, data)
    document = read(made, "a.pptx")
    assert [(span.place, span.heading, document.text[span.start : span.end]) for span in document.spans] == [
        ("slide 1", "", "- Two boats\n- One berth\n\nMention the grant."),
        ("slide 2", "", "| Category | Trips |\n| 2030 | 809 |"),
    ]
    assert document.title == "Fleet"


def test_a_deck_is_read_in_the_order_that_it_is_shown():
    made = pptx.Presentation()
    last, first = made.slides.add_slide(made.slide_layouts[5]), made.slides.add_slide(made.slide_layouts[1])
    last.shapes.title.text = "Thanks to 10"
    raised = last.shapes.title.text_frame.paragraphs[0].add_run()
    raised.text, raised.font._rPr.attrib["baseline"] = "6", "30000"
    made.slides._sldIdLst.insert(0, made.slides._sldIdLst[1])
    first.shapes.title.text, first.placeholders[1].text = "Fleet", "Placed by the master"
    first.shapes.clone_placeholder(made.slide_layouts[1].placeholders[3])
    first.shapes[-1].text = "A footer"
    first.shapes.add_table(1, 2, 0, 6_000_000, 99, 99).table.cell(0, 0).text = "Bottom"
    group = first.shapes.add_group_shape()
    group.shapes.add_textbox(50, 0, 9, 9).text, group.shapes.add_textbox(0, 0, 9, 9).text = "Right", "Left"
    assert read(made, "a.pptx").text == "Fleet\n\nLeft\n\nRight\n\nPlaced by the master\n\nBottom\n\nThanks to 10⁶"


def test_a_chart_shows_its_dates_and_units_whatever_its_kind():
    made, data = pptx.Presentation(), CategoryChartData(number_format="0.0%")
    data.categories = [date(2031, 5, 1), date(2031, 6, 1), date(2031, 7, 1)]
    data.add_series("Share", [None, 0.125, "#N/A"])
    chart = made.slides.add_slide(made.slide_layouts[6]).shapes.add_chart(XL_CHART_TYPE.AREA, 0, 0, 9, 9, data).chart
    chart.plots[0]._element.tag = chart.plots[0]._element.tag.replace("areaChart", "area3DChart")
    rows = ["| Category | Share |", "| 2031-05-01 | |", "| 2031-06-01 | 12.5% |", "| 2031-07-01 | #N/A |"]
    assert read(made, "a.pptx").text.splitlines() == rows


def test_a_deck_cannot_bring_in_another_file(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    made = pptx.Presentation()
    made.slides.add_slide(made.slide_layouts[5]).shapes.title.text = "Fleet HERE"
    made.save(honest := io.BytesIO())
    doctype = f'<!DOCTYPE a [<!ENTITY file SYSTEM "{secret.as_uri()}">]><p:sld '.encode()
    with zipfile.ZipFile(honest) as parts, zipfile.ZipFile(crafted := io.BytesIO(), "w") as deck:
        for name in parts.namelist():
            deck.writestr(name, parts.read(name).replace(b"<p:sld ", doctype).replace(b"HERE", b"&file;"))
    assert read_document(crafted.getvalue(), "a.pptx").text == "Fleet"


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx"])
def test_a_broken_or_locked_file_says_so(name):
    with pytest.raises(Unreadable, match="damaged"):
        read_document(b"PK\x03\x04 cut short", name)
    with pytest.raises(Unreadable, match="encrypted"):
        read_document(b"\xd0\xcf\x11\xe0" + bytes(600), name)


def test_an_archive_that_inflates_is_refused():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made, made.open("a.xml", "w") as entry:
        for _ in range(301):
            entry.write(bytes(1_000_000))
    with pytest.raises(Unreadable, match="inflates"):
        read_document(stream.getvalue(), "a.docx")
