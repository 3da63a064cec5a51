"""Excel workbooks: the values last computed, sheet by sheet."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from openpyxl import load_workbook

from flowrun.evidence.readers.blocks import Block, Content, Unreadable, table
from flowrun.evidence.readers.file import File

MAX_CELLS = 3_000_000
_QUOTED = re.compile(r'"[^"]*"|\\.')
_CURRENCY = re.compile(r"[€£¥₹₩]|(?<!\[)\$")


def read(file: File) -> Content:
    return Content(_sheets(load_workbook(file.archive(), read_only=True, data_only=True, keep_links=False)))


def _sheets(workbook: Any) -> Iterator[Block]:
    cells = 0
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # many programs state a wrong size
        rows = []
        for row in sheet.iter_rows():
            cells += len(row) or 1
            if cells > MAX_CELLS:
                raise Unreadable(f"too large: it has over {MAX_CELLS:,} cells; split it")
            rows.append([shown(cell.value, cell.number_format or "") for cell in row])
        yield from table(rows, f"sheet {sheet.title}")


def shown(value: object, style: str) -> str:
    """A value with the unit that its format gives it: 0.125 is shown, and so cited, as 12.5%."""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if "%" in _QUOTED.sub("", style):
        return f"{value * 100:.12g}%"
    currency = _CURRENCY.search(style)
    return f"{currency[0] if currency else ''}{value:.15g}"
