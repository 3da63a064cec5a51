"""The parts of a DOCX, put together with python-docx and zipped so that the bytes repeat."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.opc.parts.coreprops import CorePropertiesPart
from docx.oxml.coreprops import CT_CoreProperties
from docx.oxml.ns import nsdecls
from docx.package import Package

from flowrun.export.report import Report, plain
from flowrun.export.word.body import Body
from flowrun.export.word.runs import field
from flowrun.export.word.styles import styles
from flowrun.export.word.tags import switch
from flowrun.export.word.theme import font_table, theme

_SETTINGS = (
    '<w:characterSpacingControl w:val="compressPunctuation"/><w:compat><w:compatSetting w:name="compatibilityMode" '
    'w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>'
)
# A4, with the margins of the PDF. The first page has no header.
_SECTION = (
    '<w:sectPr><w:headerReference w:type="default" r:id="header"/><w:footerReference w:type="default" r:id="footer"/>'
    '<w:footerReference w:type="first" r:id="footer"/><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" '
    'w:right="1253" w:bottom="1320" w:left="1253" w:header="720" w:footer="620" w:gutter="0"/><w:titlePg/>{}</w:sectPr>'
)


def pack(report: Report) -> bytes:
    """Every part is written from nothing: python-docx's template brings 800 kB of styles that we would not use."""
    package, body = Package(), Body(report)

    def part(name: str, content_type: str, root: str, content: str) -> Part:
        namespaces = nsdecls("w", "r", "m", "wp", "a", "pic")
        xml = f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n<{root} {namespaces}>{content}</{root}>'
        return Part(PackURI(f"/word/{name}.xml"), content_type, xml.encode())

    section = _SECTION.format(switch("bidi", report.language.rtl))
    document = part("document", CONTENT_TYPE.WML_DOCUMENT_MAIN, "w:document", f"<w:body>{body.xml}{section}</w:body>")
    package.relate_to(document, RELATIONSHIP_TYPE.OFFICE_DOCUMENT)
    package.relate_to(_properties(report, package), RELATIONSHIP_TYPE.CORE_PROPERTIES)

    footer = f'<w:p><w:pPr><w:pStyle w:val="Footer"/></w:pPr>{field("PAGE", "1")}</w:p>'
    for name, kind, root, content in (
        ("styles", "WML_STYLES", "w:styles", styles(report.language)),
        ("numbering", "WML_NUMBERING", "w:numbering", body.numbering.xml()),
        ("settings", "WML_SETTINGS", "w:settings", _SETTINGS),
        ("fontTable", "WML_FONT_TABLE", "w:fonts", font_table()),
        ("theme", "OFC_THEME", "a:theme", theme()),
        ("header", "WML_HEADER", "w:hdr", body.running_header()),
        ("footer", "WML_FOOTER", "w:ftr", footer),
    ):
        target = part(name, getattr(CONTENT_TYPE, kind), root, content)
        document.rels.add_relationship(getattr(RELATIONSHIP_TYPE, kind.partition("_")[2]), target, name)
    # Not `relate_to`, which searches all earlier links for each new one.
    for address, name in body.runs.links.items():
        document.rels.add_relationship(RELATIONSHIP_TYPE.HYPERLINK, address, name, is_external=True)
    for name, png in body.pictures.items():
        picture = Part(PackURI(f"/word/media/{name}.png"), CONTENT_TYPE.PNG, png)
        document.rels.add_relationship(RELATIONSHIP_TYPE.IMAGE, picture, name)

    file = BytesIO()
    package.save(file)
    return _undated(file)


def _properties(report: Report, package: Package) -> CorePropertiesPart:
    element = CT_CoreProperties.new()
    part = CorePropertiesPart(PackURI("/docProps/core.xml"), CONTENT_TYPE.OPC_CORE_PROPERTIES, element, package)
    properties = part.core_properties
    # The format allows 255 characters.
    properties.title = plain(report.title)[:255]
    properties.subject = report.question[:255]
    properties.language = report.language.tag[:255]
    properties.author = properties.last_modified_by = "flowrun"
    if report.date:
        properties.created = properties.modified = report.date
    return part


def _undated(file: BytesIO) -> bytes:
    result = BytesIO()
    with ZipFile(file) as source, ZipFile(result, "w") as target:
        for name in source.namelist():
            target.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return result.getvalue()
