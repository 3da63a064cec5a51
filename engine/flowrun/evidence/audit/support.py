"""What a passage can vouch for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from flowrun.evidence.audit.dates import relative
from flowrun.evidence.audit.figures import Figure, declared, figures, normalise, under
from flowrun.evidence.audit.names import is_joined
from flowrun.evidence.audit.numerals import Amount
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
        return [_in_unit(figure, unit or noted) for figure, unit in zip(found, self._units(found), strict=True)]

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
            in_column = columns[len(cells)] if len(cells) < len(columns) else None
            yield (in_column or declared(label.strip())) if cells else None


def stated(text: str) -> list[Figure]:
    """The figures that a normalised text gives. "5 100" may be two numbers, and "H100" is none."""
    found = []
    for figure in figures(text):
        if figure.form == "digits" and (parts := re.match(r"(\d+) (\d{3})\b", figure.text)):
            apart = Amount(float(parts[1])), Amount(float(parts[2]), figure.unit)
            figure = replace(figure, amounts=(*figure.amounts, *apart))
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


def _in_unit(figure: Figure, unit: Amount | None) -> Figure:
    """A source's bare number keeps its bare reading, as a report may copy the table with its header."""
    read = under(figure, unit)
    return replace(read, amounts=(*read.amounts, *figure.amounts)) if unit and unit.unit != "%" else read
