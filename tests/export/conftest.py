import asyncio
import ctypes
from dataclasses import dataclass
from io import BytesIO
from zipfile import ZipFile

import docx
import pypdfium2
import pytest
from lxml import etree

from flowrun.export import Details, render
from flowrun.workers import Workers

NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "m": "http://schemas.openxmlformats.org/officeDocument/2006/math",
    "wp": "http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing",
}


class Pdf:
    def __init__(self, rendered):
        self.data, self.warnings = rendered.data, rendered.warnings
        self.document = pypdfium2.PdfDocument(self.data)
        self.pages = [" ".join(page.get_textpage().get_text_range().split()) for page in self.document]
        self.text = " ".join(self.pages).replace("\ufffe", "-")

    def box(self, text, page=0):
        """Left, bottom, right and top of the first character of `text`."""
        characters = self.document[page].get_textpage()
        return characters.get_charbox(characters.search(text, match_case=True).get_next()[0])

    def links(self):
        """The page that each link is on, and the address or the page that it leads to."""
        raw, found = pypdfium2.raw, []
        for number, page in enumerate(self.document):
            position, link = ctypes.c_int(0), raw.FPDF_LINK()
            while raw.FPDFLink_Enumerate(page, position, link):
                if destination := raw.FPDFLink_GetDest(self.document, link):
                    found.append((number, raw.FPDFDest_GetDestPageIndex(self.document, destination)))
                else:
                    address = ctypes.create_string_buffer(2000)
                    raw.FPDFAction_GetURIPath(self.document, raw.FPDFLink_GetAction(link), address, 2000)
                    found.append((number, address.value.decode()))
        return found


class Docx:
    def __init__(self, rendered):
        self.data, self.warnings = rendered.data, rendered.warnings
        self.document = docx.Document(BytesIO(self.data))
        archive = ZipFile(BytesIO(self.data))
        self.names = archive.namelist()
        self.parts = {name: etree.fromstring(archive.read(name)) for name in self.names if not name.endswith(".png")}
        self.text = " ".join("".join(self.find(".//w:t/text()", p)) for p in self.find("//w:p")).replace("\xa0", " ")

    def find(self, path, root="word/document.xml"):
        return self.parts.get(root, root).xpath(path, namespaces=NAMESPACES)

    def styled(self):
        """Style name and text of each paragraph outside the tables."""
        return [(p.style.name, p.text.replace("\xa0", " ")) for p in self.document.paragraphs if p.style.name != "Gap"]

    def addresses(self):
        return [link.target_ref for link in self.document.part.rels.values() if link.is_external]


@dataclass
class Exporter:
    """One pool for all the tests, as in a server: starting the renderers takes longer than most tests."""

    loop: asyncio.AbstractEventLoop
    workers: Workers

    def __call__(self, format, markdown, **details):
        rendered = self.loop.run_until_complete(render(format, markdown, Details(**details), self.workers))
        return Pdf(rendered) if format == "pdf" else Docx(rendered)


@pytest.fixture(scope="session")
def exporter():
    exporter = Exporter(asyncio.new_event_loop(), Workers(2))
    yield exporter
    exporter.loop.run_until_complete(exporter.workers.aclose())
    exporter.loop.close()


@pytest.fixture(scope="session")
def pdf(exporter):
    return lambda markdown, **details: exporter("pdf", markdown, **details)


@pytest.fixture(scope="session")
def word(exporter):
    return lambda markdown, **details: exporter("docx", markdown, **details)


@pytest.fixture(scope="session", params=[pytest.param("pdf", marks=pytest.mark.needs_pdf), "word"])
def either(request):
    return request.getfixturevalue(request.param)
