"""PowerPoint decks: each slide's title, text, tables, chart data and speaker's notes."""

from collections.abc import Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape

from flowrun.evidence.readers.blocks import Block, Content, table
from flowrun.evidence.readers.file import File

_PAGE_FURNITURE = {"SLIDE_NUMBER", "FOOTER", "DATE"}


def read(file: File) -> Content:
    slides = list(Presentation(file.archive()).slides)
    blocks = (block._replace(place=f"slide {at}") for at, slide in enumerate(slides, 1) for block in _slide(slide))
    return Content(blocks, slides[0].shapes.title.text if slides and slides[0].shapes.title else "")


def _slide(slide: Any) -> list[Block]:
    title = slide.shapes.title
    blocks = list(_shapes([shape for shape in slide.shapes if shape != title]))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
        blocks += [Block("paragraph", line) for line in notes.text.splitlines()]
    heading = title.text.strip() if title else ""
    # A slide's title is often its whole point, so one that stands alone is kept as text.
    if not any(block.text.strip() for block in blocks):
        return [Block("heading", "", 1), Block("paragraph", heading)]
    return [Block("heading", heading, 1), *blocks]


def _shapes(shapes: Any) -> Iterator[Block]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield from table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif shape.has_text_frame and not (
            shape.is_placeholder and shape.placeholder_format.type.name in _PAGE_FURNITURE
        ):
            lines = [paragraph.text for paragraph in shape.text_frame.paragraphs if paragraph.text.strip()]
            yield from (Block("item", f"- {line}") if len(lines) > 1 else Block("paragraph", line) for line in lines)


def _chart(chart: Any) -> Iterator[Block]:
    if chart.has_title:
        yield Block("paragraph", chart.chart_title.text_frame.text)
    try:
        plots = list(chart.plots)
    except ValueError:  # python-pptx has no model for some kinds of chart; the rest of the deck is still read
        return
    for plot in plots:
        columns = [["" if value is None else f"{value:.15g}" for value in series.values] for series in plot.series]
        rows = zip(plot.categories, *columns, strict=False)
        yield from table([("Category", *(series.name for series in plot.series)), *rows])
