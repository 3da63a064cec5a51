"""The PDF: the functions that a worker runs. Importing this module loads no renderer."""

from flowrun.export.details import Details, Rendered
from flowrun.export.memory import rare_collections


@rare_collections()
def load() -> None:
    from flowrun.export import composing, syntax  # noqa: F401
    from flowrun.export.pdf import printing

    syntax.parser()
    printing.font_configuration()


@rare_collections()
def write(markdown: str, details: Details) -> Rendered:
    from flowrun.export.composing import compose
    from flowrun.export.pdf.printing import print_report

    report = compose(markdown, details)
    return Rendered(print_report(report), tuple(dict.fromkeys(report.warnings)))
