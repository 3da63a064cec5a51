"""Markdown reports as PDF, DOCX and safe Markdown. The renderers are imported in worker processes only."""

from flowrun.export.details import CitedPassage, Details, Rendered
from flowrun.export.rendering import Format, diagnose, prepare, render
from flowrun.export.safe import safe_markdown
from flowrun.export.system import ExportUnavailable, pdf_problem

__all__ = [
    "CitedPassage",
    "Details",
    "ExportUnavailable",
    "Format",
    "Rendered",
    "diagnose",
    "pdf_problem",
    "prepare",
    "render",
    "safe_markdown",
]
