"""The PDF: the functions that a worker runs. Importing this module loads no renderer."""

from flowrun.export.details import Details, Rendered
from flowrun.export.system import ExportUnavailable, remedy


def load() -> None:
    """Much is set up only on first use, so a word is printed."""
    write("Ready", Details())


def checks() -> list[tuple[str, bool, str]]:
    try:
        from flowrun.export.pdf import printing
    except ExportUnavailable as problem:
        return [("Pango", False, str(problem))]

    slow = f"without it a Chinese PDF takes many seconds; {remedy('subset')}"
    found = [
        ("Pango", True, printing.pango_version()),
        ("harfbuzz-subset", printing.can_subset(), "installed" if printing.can_subset() else slow),
    ]
    try:
        return found + printing.font_checks()
    except ExportUnavailable as problem:
        return [*found, ("Fonts", False, str(problem))]


def write(markdown: str, details: Details) -> Rendered:
    from flowrun.export.composing import compose
    from flowrun.export.pdf.printing import print_report

    report = compose(markdown, details)
    return Rendered(print_report(report), tuple(dict.fromkeys(report.warnings)))
