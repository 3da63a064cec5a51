"""Dates, in any order and several languages. A year that stands alone is read as a number."""

import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple

from flowrun.evidence.audit.numerals import either, from_han, table


class Date(NamedTuple):
    year: int  # 0 where it is not given, as for the day
    month: int
    day: int


Dated = tuple[int, int, tuple[Date, ...]]  # a date's start and end, and the ways to read it

MONTHS = {
    name: int(number)
    for name, number in table(
        "1 january jan januar janvier enero janeiro gennaio; 2 february feb februar février febrero fevereiro febbraio;"
        "3 march mar märz mars marzo março; 4 april apr avril abril aprile; 5 may mai mayo maio maggio;"
        "6 june jun juni juin junio junho giugno; 7 july jul juli juillet julio julho luglio;"
        "8 august aug août agosto; 9 september sep sept septembre septiembre setembro settembre;"
        "10 october oct oktober octobre octubre outubro ottobre; 11 november nov novembre noviembre novembro;"
        "12 december dec dezember décembre diciembre dezembro dicembre"
    ).items()
    if name != number
}
_MONTH = re.compile(rf"(?<![^\W\d]){either(MONTHS)}(?![^\W\d])")
_DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er)?"
_YEAR = r"([12]\d{3}|(?<=, )[1-9]\d\d(?! [a-z]))(?![\d%]|[.,]\d)"
_TO = r"(?: ?[-–—] ?| (?:to|and|through) )"
_BEFORE = re.compile(rf"(?<![\d.,:$])(?:{_DAY}{_TO})?{_DAY}(?:\.? (?:of |de )?|[-/])$")
_DAYS_AFTER = re.compile(rf"\.? (?:the )?{_DAY}(?:{_TO}{_DAY})?(?![\w%]|[.,:]\d{{1,3}}(?!\d)| (?:percent|[mb]illion))")
_YEAR_AFTER = re.compile(rf"(?:\.?,? (?:of |de )?|[-/,]){_YEAR}")
_HAN = "[一二三四五六七八九十]{1,3}"
_NUMERIC = re.compile(
    r"(?<![\d.])(?:(?P<year>[12]\d{3})(?P<mark>[-/.])(?P<month>1[0-2]|0?[1-9])(?P=mark)(?P<day>3[01]|[12]\d|0?[1-9])"
    r"|(?P<first>[0-3]?\d)(?P<by>[-/.])(?P<second>[0-3]?\d)(?P=by)(?P<last>[12]\d{3}|(?<=/)\d\d))(?!\d)"
)
_YEAR_MONTH = re.compile(r"(?<![\d.-])((?:19|20)\d\d)[-/](0[1-9]|1[0-2])(?![\d-])")
_CJK = re.compile(
    rf"(?<![\d.])(?:(\d{{3,4}}|[〇零一二三四五六七八九]{{4}}) ?[年년] ?)?(1[0-2]|0?[1-9]|{_HAN}) ?[月월]"
    rf"(?: ?([0-3]?\d|{_HAN}) ?[日号일])?"
)


_YEARS_AWAY = {"last year": -1, "next year": 1, "a year ago": -1, "去年": -1, "明年": 1, "this year": 0, "今年": 0}
_YEARS_AWAY |= {f"last {season}": -1 for season in ("spring", "summer", "autumn", "fall", "winter")}
_MONTHS_AWAY = {"last month": -1, "next month": 1, "上个月": -1, "下个月": 1}
_DAYS_AWAY = {"yesterday": -1, "last night": -1, "tomorrow": 1, "昨天": -1, "昨日": -1, "明天": 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RELATIVE = re.compile(either([*_YEARS_AWAY, *_MONTHS_AWAY, *_DAYS_AWAY, *_WEEKDAYS]))


def dates(text: str, lowered: str) -> Iterator[Dated]:
    """A range of days is two dates in one place."""
    for month in _MONTH.finditer(lowered):
        yield from _named(month, text[month.start()].isupper(), text[month.end() : month.end() + 2])
    for found in _NUMERIC.finditer(lowered):
        if found["year"]:
            yield *found.span(), (Date(int(found["year"]), int(found["month"]), int(found["day"])),)
            continue
        first, second, last = int(found["first"]), int(found["second"]), int(found["last"])
        years = [last] if last > 99 else [2000 + last, 1900 + last]
        orders = [(month, day) for month, day in ((first, second), (second, first)) if 0 < month <= 12 and day]
        if orders:
            yield *found.span(), tuple(Date(year, *order) for year in years for order in orders)
    for found in _YEAR_MONTH.finditer(lowered):
        if int(found[2]) != int(found[1]) % 100 + 1:  # 2008-09 is a season
            yield *found.span(), (Date(int(found[1]), int(found[2]), 0),)
    if "月" in lowered or "월" in lowered:
        for found in _CJK.finditer(lowered):
            yield *found.span(), (Date(*(int(from_han(part).value) for part in found.groups(""))),)


def relative(text: str, yearless: list[Date], written: Date) -> Iterator[Date]:
    """What "Monday", "last year" and "in June" may mean in a text that was written on that day."""
    try:
        today = datetime.date(written.year, written.month, written.day or 15)
    except ValueError:
        return
    for date in yearless:  # the one before and the one after
        yield date._replace(year=today.year - (date.month > today.month))
        yield date._replace(year=today.year + (date.month < today.month))
    for word in sorted(set(_RELATIVE.findall(text.lower()))):
        if word in _YEARS_AWAY:
            yield Date(today.year + _YEARS_AWAY[word], 0, 0)
        elif word in _MONTHS_AWAY:
            year, month = divmod(today.year * 12 + today.month - 1 + _MONTHS_AWAY[word], 12)
            yield Date(year, month + 1, 0)
        elif written.day:
            days = (today + datetime.timedelta(away) for away in _days_away(word, today))
            yield from (Date(day.year, day.month, day.day) for day in days)


def _days_away(word: str, today: datetime.date) -> list[int]:
    """A weekday may be the last one or the next."""
    if word in _DAYS_AWAY:
        return [_DAYS_AWAY[word]]
    ahead = _WEEKDAYS.index(word) - today.weekday()
    return [-(-ahead % 7), ahead % 7]


def _named(month: re.Match[str], capitalised: bool, following: str) -> Iterator[Dated]:
    text, (start, end) = month.string, month.span()
    before, after = _BEFORE.search(text, max(start - 24, 0), start), _DAYS_AFTER.match(text, end)
    if after and before and not _YEAR_AFTER.match(text, after.end()):
        after = None
    days = after or before
    if days:
        start, end = min(start, days.start()), max(end, days.end())
    year = _YEAR_AFTER.match(text, end)
    starts_a_name = following.startswith(" ") and following.isupper()  # Jan Smith
    is_only_a_month = len(month[0]) > 3 and month[0] != "march"  # "may" and "march" are verbs too
    if year or (days and (capitalised or is_only_a_month)) or (capitalised and not starts_a_name):
        for day in filter(None, days.groups()) if days else ["0"]:
            yield start, year.end() if year else end, (Date(int(year[1]) if year else 0, MONTHS[month[0]], int(day)),)
