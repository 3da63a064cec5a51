"""When a figure in a report is one that a source gives."""

import math
from collections.abc import Sequence

from flowrun.evidence.audit.dates import Date
from flowrun.evidence.audit.figures import Figure
from flowrun.evidence.audit.numerals import Amount


def stands(claim: Figure, sources: Sequence[Figure]) -> bool:
    """Whether the figure is among those of the sources."""
    if claim.dates:
        return any(has_day(date, sources) and (not date.year or date.year in years(sources)) for date in claim.dates)
    value = claim.value
    if claim.form == "year" and value in years(sources):
        return True
    if claim.form == "century" and any(year // 100 + 1 == value for year in years(sources)):
        return True
    if claim.form == "decade":
        decades = [source.value for source in sources if source.form == "decade"]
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
    return dated | {source.value for source in sources if source.form == "year"}


def _is_same(claim: Figure, amount: Amount, source: Figure, given: Amount) -> bool:
    if amount.unit == "%" and not given.unit and 0 < given.value < 1:
        given = Amount(given.value * 100, "%")  # a spreadsheet keeps 12% as 0.12
    if amount.unit != given.unit and ("%" in (amount.unit, given.unit) or (amount.unit and given.unit)):
        return False
    if math.isclose(amount.value, given.value, rel_tol=1e-12):
        return True
    if source.form in ("year", "loose") or (claim.form == "year" and amount.value % 100):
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
