"""The work of each format, handed to child processes: it is heavy on the CPU, and Pango can crash."""

from typing import Literal

from flowrun.errors import NodeError
from flowrun.export import pdf, word
from flowrun.export.details import Details, Rendered
from flowrun.export.system import remedy
from flowrun.workers import WorkerError, Workers

Format = Literal["pdf", "docx"]

MAX_CHARACTERS = 2_000_000
_TIMEOUT = 600

# Each format has a module of its own, because the pool prefers a child that has already run that module.
_FORMATS = {"pdf": pdf, "docx": word}


async def render(format: Format, markdown: str, details: Details, workers: Workers) -> Rendered:
    """Write the Markdown as a PDF or a DOCX. The same arguments give the same bytes on one machine."""
    size = len(markdown) + sum(len(passage.quote) for passage in details.evidence)
    if size > MAX_CHARACTERS:
        raise NodeError(f"the report has {size:,} characters and export takes {MAX_CHARACTERS:,}; split it into parts")
    try:
        rendered: Rendered = await workers.run(_FORMATS[format].write, markdown, details, timeout=_TIMEOUT)
    except WorkerError as error:
        raise WorkerError(f"the {format.upper()} could not be written: {error}") from None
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
    try:
        return await workers.run(pdf.checks)
    except WorkerError as error:
        return [("Pango", False, f"the PDF renderer does not start: {error}; {remedy('pango')}")]
