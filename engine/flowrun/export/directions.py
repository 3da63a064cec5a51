"""Stretches of text that run against their paragraph's direction.

WeasyPrint orders whole elements and Word whole runs, so both must be told where such a stretch begins and ends.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from flowrun.export.languages import RIGHT_TO_LEFT
from flowrun.export.report import Mark, Span, Spans

# Over a string with a letter for each character: L, R, N for a digit, a round bracket, or a dot for the rest.
_LEFTWARD_STRETCH = re.compile(r"R(?:[^L]*[RN])?")
_RIGHTWARD_STRETCH = re.compile(r"L(?:[^R]*[LN])?")


def stretches(spans: Spans, rtl: bool) -> Iterator[tuple[bool, Spans]]:
    """Split a paragraph whose direction is `rtl`. Yields whether each part is right to left, and its spans."""
    if not rtl and not any(RIGHT_TO_LEFT.search(span.text) for span in spans):
        yield False, spans
        return
    classes = "".join(map(_classes, spans))
    against = bytearray(len(classes))
    for match in (_RIGHTWARD_STRETCH if rtl else _LEFTWARD_STRETCH).finditer(classes):
        end = match.end()
        if match[0].count("(") > match[0].count(")") and classes.startswith(")", end):
            end += 1  # a closing bracket goes with its opening one
        against[match.start() : end] = b"\1" * (end - match.start())
    pieces: list[tuple[bool, Span]] = []
    start = 0
    for span in spans:
        offset = 0
        for flag, group in groupby(against[start : start + len(span.text)]):
            length = len(list(group))
            pieces.append((rtl != bool(flag), span._replace(text=span.text[offset : offset + length])))
            offset += length
        start += offset
    for direction, parts in groupby(pieces, itemgetter(0)):
        yield direction, [span for _, span in parts]


def _classes(span: Span) -> str:
    if Mark.CITATION in span.marks:
        return "." * len(span.text)
    is_literal = Mark.CODE in span.marks or "://" in span.text[:9]
    if Mark.FORMULA in span.marks or (is_literal and not RIGHT_TO_LEFT.search(span.text)):
        return "L" * len(span.text)
    return "".join(map(_class, span.text))


def _class(character: str) -> str:
    if RIGHT_TO_LEFT.match(character):
        return "R"
    if character in "()":
        return character
    return "L" if character.isalpha() else "N" if character.isdigit() else "."
