"""Diagrams as pictures. They are drawn by the PDF's renderer, so they look the same in both formats."""

from html import escape
from io import BytesIO

from flowrun.export.diagrams import Drawing, NotDrawn
from flowrun.export.system import ExportUnavailable

_PIXELS_PER_POINT = 3
_EMU_PER_POINT = 12700


def to_png(drawing: Drawing) -> bytes:
    try:
        from flowrun.export.pdf.printing import print_drawing

        pdf = print_drawing(drawing)
    except ExportUnavailable:
        raise NotDrawn("drawing it needs Pango and fonts, as the PDF does") from None
    import pypdfium2

    file = BytesIO()
    with pypdfium2.PdfDocument(pdf) as document:
        document[0].render(_PIXELS_PER_POINT).to_pil().save(file, "PNG")
    return file.getvalue()


def inline_picture(drawing: Drawing, number: int, relationship: str, description: str) -> str:
    size = f'cx="{round(drawing.width * _EMU_PER_POINT)}" cy="{round(drawing.height * _EMU_PER_POINT)}"'
    name = f'id="{number}" name="{relationship}"'
    return (
        f'<w:r><w:drawing><wp:inline><wp:extent {size}/><wp:docPr {name} descr="{escape(description)}"/><a:graphic>'
        '<a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture"><pic:pic><pic:nvPicPr>'
        f'<pic:cNvPr {name}/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill><a:blip r:embed="{relationship}"/>'
        '<a:stretch><a:fillRect/></a:stretch></pic:blipFill><pic:spPr><a:xfrm><a:off x="0" y="0"/>'
        f'<a:ext {size}/></a:xfrm><a:prstGeom prst="rect"/></pic:spPr></pic:pic></a:graphicData></a:graphic>'
        "</wp:inline></w:drawing></w:r>"
    )
