"""Changing stretches of a text by their offsets."""

from collections.abc import Iterable

Splice = tuple[int, int, str]  # start, end, and what takes their place


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The splices come in order. Of two that overlap, the first wins."""
    parts, position = list[str](), 0
    for start, end, new in splices:
        if start >= position:
            parts += (text[position:start], new)
            position = end
    return "".join([*parts, text[position:]])
