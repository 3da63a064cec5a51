"""What a passage can vouch for."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from flowrun.evidence.audit.dates import Date, relative
from flowrun.evidence.audit.figures import Amount, Figure, declared, figures, normalise, under
from flowrun.evidence.audit.names import is_joined
from flowrun.evidence.audit.quotations import wording
from flowrun.evidence.source import Passage

_UNIT_NOTE = re.compile(
    r"\([^()]{0,20}\bin [^()]{1,30}\)|\b(?:figures|amounts|values) (?:are )?in [^.]{1,30}|单位[:：].{1,10}", re.I
)


_YEAR = re.compile(r"(?:19|20)\d\d")
_DATELINE = re.compile(r"(?i:publish|posted|updated|created|\bdated?\b|release)|^\W*[Bb]y |发布|发表|日期|时间")


class Support:
    """A passage with its title, heading and table header, read on first use."""

    def __init__(self, passage: Passage) -> None:
        self.passage = passage
        self.labels = "\n".join((passage.title, passage.span.heading, passage.span.table_header))

    @cached_property
    def text(self) -> str:
        return normalise(self.passage.text)

    @cached_property
    def wording(self) -> str:
        return wording(self.passage.text)

    @cached_property
    def in_text(self) -> list[Figure]:
        found = stated(self.text)
        note = _UNIT_NOTE.search(f"{self.labels}\n{self.text}")
        noted = declared(note[0]) if note else None
        if "|" not in self.text and not noted:
            return found
        return [_also(figure, unit or noted) for figure, unit in zip(found, self._units(found), strict=True)]

    @cached_property
    def in_labels(self) -> list[Figure]:
        origin = f"{self.passage.location} ; {self.passage.published[:10]}"
        address = [figure for figure in figures(normalise(origin)) if figure.form == "date"]
        return [*stated(normalise(self.labels)), *address]

    @cached_property
    def figures(self) -> list[Figure]:
        return [*self.in_text, *self.in_labels]

    @cached_property
    def datelines(self) -> list[Figure]:
        """The dates on which the page says that it was written."""
        found = [figure for figure in self.in_labels if figure.dates and figure.dates[0].year and figure.dates[0].day]
        if _YEAR.search(self.text):
            for figure in (figure for figure in self.in_text if figure.dates and figure.dates[0].year):
                before = self.text[self.text.rfind("\n", 0, figure.start) + 1 : figure.start]
                after = self.text[figure.end : figure.end + 100].partition("\n")[0]
                is_alone = len(re.findall(r"[^\W\d]", before + after)) < 25
                if is_alone or _DATELINE.search(before[-50:]) or re.match(r"\W*(?:at |T)?\d\d?:\d\d", after):
                    found.append(figure)
        return found

    def _units(self, found: list[Figure]) -> Iterator[Amount | None]:
        """For each figure, the unit that its column's header or its row's label declares."""
        first_row = next((line for line in self.text.split("\n") if "|" in line), "")
        columns = [
            declared(cell.strip()) for cell in (self.passage.span.table_header or first_row).strip("| ").split("|")
        ]
        for figure in found:
            label, *cells = self.text[self.text.rfind("\n", 0, figure.start) + 1 : figure.start].lstrip("| ").split("|")
            yield (
                (columns[len(cells)] if len(cells) < len(columns) else None) or declared(label.strip())
                if cells
                else None
            )


def stated(text: str) -> list[Figure]:
    """The figures that a normalised text gives. "5 100" may be two numbers, and "H100" is none."""
    found = []
    for figure in figures(text):
        if figure.form == "digits" and (parts := re.match(r"(\d+) (\d{3})\b", figure.text)):
            unit = figure.amounts[0].unit
            figure = replace(figure, amounts=(*figure.amounts, Amount(float(parts[1])), Amount(float(parts[2]), unit)))
        if not (figure.text.isdigit() and figure.form == "digits" and is_joined(figure, text)):
            found.append(figure)
    return found


def implied(cited: Sequence[Support]) -> Iterator[Figure]:
    """The dates that "on Monday" or "last year" mean, on a page whose own date is cited too."""
    for dated in cited:
        page = [one for one in cited if one.passage.source_id == dated.passage.source_id]
        text = " ".join(one.text for one in page)
        yearless = [date for one in page for figure in one.in_text for date in figure.dates if not date.year]
        for dateline in dated.datelines[:2]:
            yield from (
                Figure(0, 0, "", dates=(date,), form="date") for date in relative(text, yearless, dateline.dates[0])
            )


def _also(figure: Figure, unit: Amount | None) -> Figure:
    """A source's bare number keeps its bare reading, as a report may copy the table with its header."""
    return (
        replace(figure, amounts=(*under(figure, unit).amounts, *figure.amounts))
        if unit and unit.unit != "%"
        else under(figure, unit)
    )


def stands(claim: Figure, sources: Sequence[Figure]) -> bool:
    """Whether the figure is among those of the sources."""
    if claim.dates:
        return any(has_day(date, sources) and (not date.year or date.year in years(sources)) for date in claim.dates)
    value = claim.amounts[0].value
    if claim.form == "year" and value in years(sources):
        return True
    if claim.form == "century" and any(year // 100 + 1 == value for year in years(sources)):
        return True
    if claim.form == "decade":
        decades = [source.amounts[0].value for source in sources if source.form == "decade"]
        span = 100 if value % 1000 == 0 or (value % 100 == 0 and value > 100) else 10
        known = [year % 100 if value < 100 else year for year in (*years(sources), *decades)]
        return any(value <= year < value + span for year in known) or value % 100 in decades
    return any(
        _is_same(claim, amount, source, given)
        for source in sources
        for given in source.amounts
        for amount in claim.amounts
    )


def has_day(date: Date, sources: Sequence[Figure]) -> bool:
    """Whether the sources give this month and day, in that year or without one."""
    return any(
        given.month == date.month and date.day in (0, given.day) and (given.year in (0, date.year) or not date.year)
        for source in sources
        for given in source.dates
    )


def years(sources: Sequence[Figure]) -> set[float]:
    dated = {float(date.year) for source in sources for date in source.dates if date.year}
    return dated | {source.amounts[0].value for source in sources if source.form == "year"}


def _is_same(claim: Figure, amount: Amount, source: Figure, given: Amount) -> bool:
    if amount.unit == "%" and not given.unit and 0 < given.value < 1:
        given = Amount(given.value * 100, "%")  # a spreadsheet keeps 12% as 0.12
    if amount.unit != given.unit and ("%" in (amount.unit, given.unit) or (amount.unit and given.unit)):
        return False
    if math.isclose(amount.value, given.value, rel_tol=1e-12):
        return True
    if source.form == "year" or source.form == "loose" or (claim.form == "year" and amount.value % 100):
        return False
    if source.bound in ("over", "under") and given.value < 100:
        return False  # a threshold: "under 18" is not "under 20"
    return rounds(given.value, amount, claim.bound or ("about" if claim.form == "fraction" else ""))


def rounds(exact: float, shown: Amount, bound: str) -> bool:
    """Whether "about", "over" or "under" the amount shown is an honest way to give the exact value."""
    if not bound or not 0 < shown.value < math.inf:
        return False
    step = shown.step
    while step < shown.value and math.isclose(shown.value, round(shown.value / step / 10) * step * 10):
        step *= 10  # the zeros that end 1,200 are not digits shown
    if bound == "about":
        slack = min(shown.step / 2, shown.value / 5) if shown.scale == 1 else 0
        return abs(exact - shown.value) <= max(slack, min(step / 2, shown.value / 10)) * (1 + 1e-9)
    return 0 <= (exact - shown.value) * (1 if bound == "over" else -1) < min(step, shown.value / 4)
