"""The DOCX."""

from io import BytesIO

from flowrun.export.details import Details, Rendered


def load() -> None:
    import docx  # noqa: F401


def write(markdown: str, details: Details) -> Rendered:
    from docx import Document

    document, file = Document(), BytesIO()
    for paragraph in markdown.split("\n\n"):
        document.add_paragraph(paragraph)
    document.save(file)
    return Rendered(file.getvalue())
