"""Which sentences of a passage to quote for a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from flowrun.evidence.readers import sentence_spans
from flowrun.evidence.retrieval.boilerplate import is_furniture
from flowrun.evidence.retrieval.scoring import Profile, Scorer
from flowrun.evidence.retrieval.terms import terms
from flowrun.evidence.source import Passage

_ENOUGH, _LONGEST = 240, 700  # characters, apart from a list, a table or code that the quoted sentences introduce
_CAPTION = 100
_REFERS_BACK = re.compile(
    r"(?:This(?! (?:[A-Z]|document|paper|report|section|study|proposal))|That|These|Those|It|Its|They|Their|He|She|Such"
    r"|However|But|And|Instead|So|Thus|Therefore|Additionally|Also|Both)\b|[这该其它但]|因此|しかし"
)
_ITEM = re.compile(r"(?:-|\w{1,3}\.) ")

Signs = Sequence[tuple[re.Pattern[str], float]]
Shape = Literal["prose", "item", "row", "code"]


@dataclass(frozen=True)
class Unit:
    """A sentence, a table's row or a line of code."""

    start: int
    text: str
    shape: Shape
    terms: list[str]
    worth: float
    answers: float  # how surely it holds the kind of thing that the question asks for

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def window(passage: Passage, scorer: Scorer, signs: Signs) -> list[Unit]:
    """The best unit, with those around it that add to it or that it cannot be read without."""
    units = _units(passage, scorer, signs)
    best = max(range(len(units)), key=lambda at: units[at].worth)
    last = _last(units, best)
    return units[_first(units, best, last) : last + 1]


def _units(passage: Passage, scorer: Scorer, signs: Signs) -> list[Unit]:
    units, offset, header = [], passage.span.start, terms(passage.span.table_header)
    # Words that the title or heading already supplies say less about which sentence to quote.
    context = set(terms(f"{passage.title} {passage.span.heading}"))
    for line in passage.text.split("\n"):
        shape = line_shape(line)
        is_whole = shape in ("row", "code")
        for start, end in [(0, len(line))] if is_whole else sentence_spans(line):
            text, own = line[start:end], terms(line[start:end])
            is_header = shape == "row" and not header
            header = (header or own) if shape == "row" else []
            held = {*own, *header}
            answers = sum(sureness for sign, sureness in signs if shape != "code" and sign.search(text))
            worth = (scorer.coverage(held) + scorer.coverage(held - context)) / 2
            worth += 0.3 * scorer.nearness(Profile(own, (), ()))
            worth += 0.2 * scorer.verbatim(text)
            worth += answers * (worth + 0.3) / 2
            if is_furniture(text):
                worth = 0
            elif shape == "code" or is_header or text[-1] in "?？":
                worth /= 2
            units.append(Unit(offset + start, text, shape, own, worth, answers))
        offset += len(line) + 1
    return units


def line_shape(line: str) -> Shape:
    if line.startswith("    "):
        return "code"
    if line.startswith("| "):
        return "row"
    return "item" if _ITEM.match(line) else "prose"


def _first(units: list[Unit], best: int, last: int) -> int:
    first, shape = best, units[best].shape
    if shape in ("row", "code"):
        while first and units[first - 1].shape == shape:
            first -= 1
        if first and _introduces(units[first - 1]):
            first -= 1
    while first and units[best].end - units[first - 1].start <= _LONGEST:
        before, unit = units[first - 1], units[first]
        is_short = units[last].end - unit.start < _ENOUGH / 2
        needed = _REFERS_BACK.match(unit.text) or (_same_line(before, unit) and (is_short or shape == "item"))
        needed = needed or (unit.shape == "item" and before.text.endswith(":"))
        adds = before.worth > 0.6 * units[best].worth and before.answers >= units[best].answers
        if before.shape not in ("prose", shape) or is_furniture(before.text) or not (needed or adds):
            break
        first -= 1
    return first


def _last(units: list[Unit], best: int) -> int:
    last = best
    while last + 1 < len(units) and not is_furniture(units[last + 1].text):
        if units[last + 1].shape != "prose" and _introduces(units[last]):
            _, introduced = next(groupby(units[last + 1 :], key=lambda unit: unit.shape))
            return last + len(list(introduced))
        if not _belongs(units, best, last + 1):
            break
        last += 1
    return last


def _belongs(units: list[Unit], best: int, at: int) -> bool:
    """Whether the excerpt around `best` goes on to the unit `at`."""
    unit, previous, anchor = units[at], units[at - 1], units[best]
    if anchor.shape == "row":
        return any(later.shape == "row" and later.worth > 0.8 * anchor.worth for later in units[at:])
    if "code" in (anchor.shape, unit.shape) or unit.shape == "row":
        return anchor.shape == unit.shape
    captions_table = at + 1 < len(units) and units[at + 1].shape == "row" and _introduces(unit)
    rounds_off = _same_line(previous, unit) and previous.end - anchor.start < _ENOUGH
    adds = unit.worth > 0.5 * anchor.worth or unit.answers > 0
    return unit.end - anchor.start <= _LONGEST and (adds or captions_table or rounds_off)


def _same_line(before: Unit, unit: Unit) -> bool:
    return before.shape == unit.shape and unit.start - before.end < 2 and not _ITEM.match(unit.text)


def _introduces(unit: Unit) -> bool:
    is_caption = unit.shape == "prose" and len(unit.text) < _CAPTION and unit.text[-1] not in ".!?。！？"
    return is_caption or unit.text.endswith((":", "：")) or bool(re.search(r"\b(?:below|following)\b", unit.text))
