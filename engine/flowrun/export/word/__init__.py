"""The DOCX: the functions that a worker runs. Importing this module loads no renderer."""

from flowrun.export.details import Details, Rendered


def load() -> None:
    write("Ready", Details())


def write(markdown: str, details: Details) -> Rendered:
    from flowrun.export.composing import compose
    from flowrun.export.word.package import pack

    report = compose(markdown, details)
    return Rendered(pack(report), tuple(dict.fromkeys(report.warnings)))
