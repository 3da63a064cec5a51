"""CSV and TSV, with any of the usual separators."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from flowrun.evidence.readers.blocks import MAX_CHARACTERS, Content, table
from flowrun.evidence.readers.file import File

_SEPARATORS = "\t;|,"  # the comma loses a tie, since it also stands in numbers
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.I)


def read(file: File) -> Content:
    text = file.text()
    csv.field_size_limit(MAX_CHARACTERS)
    if stated := _STATED_SEPARATOR.match(text):
        text, separator = text[stated.end() :], stated[1]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _evenness(text[:65_536], candidate))
    return Content(table(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)))


def _evenness(sample: str, separator: str) -> int:
    """How many rows agree on a width. `csv.Sniffer` is misled by titles and by decimal commas."""
    rows = islice(csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True), 200)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
