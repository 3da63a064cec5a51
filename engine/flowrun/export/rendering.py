"""The work of each format, handed to child processes: it is heavy on the CPU, and Pango can crash."""

from typing import Literal

from flowrun.errors import NodeError
from flowrun.export import pdf, word
from flowrun.export.details import Details, Rendered
from flowrun.export.system import pdf_problem
from flowrun.workers import Workers

Format = Literal["pdf", "docx"]

# Each format has a module of its own, because the pool prefers a child that has already run that module.
_FORMATS = {"pdf": pdf, "docx": word}


async def render(format: Format, markdown: str, details: Details, workers: Workers) -> Rendered:
    """Write the Markdown as a PDF or a DOCX. The same arguments give the same bytes on one machine."""
    rendered: Rendered = await workers.run(_FORMATS[format].write, markdown, details)
    return rendered


async def prepare(format: Format, workers: Workers) -> str | None:
    """Load a format's renderer ahead of its use. Returns what stands in its way and the remedy, if anything does."""
    try:
        await workers.run(_FORMATS[format].load)
    except NodeError as error:
        return str(error)
    return None


async def diagnose(workers: Workers) -> list[tuple[str, bool, str]]:
    """Name, whether it is in order, and a detail or the remedy, for each thing that the PDF needs."""
    problem = pdf_problem()
    return [("Pango", not problem, problem or "found")]
