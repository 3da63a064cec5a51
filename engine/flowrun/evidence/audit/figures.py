"""Read the figures and dates in a text: what each is worth, however it is spelt."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from flowrun.evidence.audit import numerals
from flowrun.evidence.audit.dates import Date, dates
from flowrun.evidence.audit.numerals import DIGITS, HAN, HAN_SCALE, ORDINALS, SCALES, WORDS, Amount, either, table

# A "loose" figure ("half", "a dozen", "in May") asserts nothing, but in a source it can support one that does.
Form = Literal["digits", "words", "ordinal", "fraction", "date", "year", "decade", "century", "loose"]


@dataclass(frozen=True)
class Figure:
    start: int
    end: int
    text: str
    amounts: tuple[Amount, ...] = ()  # each way to read it
    dates: tuple[Date, ...] = ()
    form: Form = "digits"
    bound: str = ""  # "about", "over" or "under"

    @property
    def value(self) -> float:
        """On its likeliest reading. A date has none."""
        return self.amounts[0].value

    @property
    def unit(self) -> str:
        return self.amounts[0].unit

    @property
    def is_bare(self) -> bool:
        """A number with no unit and no scale."""
        return bool(self.amounts) and all(not amount.unit and amount.scale == 1 for amount in self.amounts)


_CURRENCIES = table(
    "$ us$ usd dollar dollars us_dollars 美元 美金 ドル; € eur euro euros 欧元 ユーロ; £ gbp 英镑; ₹ inr rupees 卢比;"
    "¥ jpy cny rmb yen yuan 元 日元 円 人民币; chf francs"
)
_UNITS = _CURRENCIES | table(
    "% percent per_cent per-cent pct pc pp percentage_point percentage_points percentage-point prozent pour_cent"
    " por_ciento por_cento per_cento procent 个百分点 百分点 パーセント; bp bps basis_points 个基点 基点; ‰;"
    "× x times fold 倍; ms millisecond milliseconds 毫秒; sec second seconds 秒; min minute minutes 分钟;"
    "hr hrs h hour hours 小时 个小时; day days 天; week weeks 周; month months 个月; year years yr yrs 年 岁;"
    "km kilometre kilometres kilometer kilometers 公里 千米; mile miles 英里; metre metres meter meters 米;"
    "ft foot feet 英尺; cm 厘米; mm 毫米; nm 纳米; kg kilogram kilograms 公斤 千克; mg 毫克; lb lbs;"
    "ton tons tonne tonnes 吨; kb; mb; gb; tb; kw 千瓦; mw 兆瓦; gw 吉瓦; kwh 千瓦时; mwh; gwh; twh; mhz; ghz; °c ℃; °f"
)
_LETTER_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_PARTS = {"half": 2, "quarter": 4} | {word: value for word, value in ORDINALS.items() if 3 <= value <= 10}
_LOOSE = {"twice": 2, "double": 2, "doubled": 2, "triple": 3, "tripled": 3, "pair": 2, "couple": 2, "both": 2}
_LOOSE |= {"decade": 10, "century": 100, "dozen": 12, "hundred": 100, "thousand": 1000, "single": 1} | ORDINALS
_END = r"(?:(?<![a-z])|(?![a-zà-ÿ]))"  # of a word, in a script that has spaces
_FRACTION = (  # "two-thirds" or "a fifth of", but not "a third party"
    rf"(?:a|{either(list(numerals.CARDINALS)[1:10])})[- ]{either(_PARTS)}s?\b"
    r"(?:(?<=s)|(?<!half)(?= of\b)|(?<=-third)|(?<=-half))|half\b(?! a [mbt])"
)
# Each family of spellings first looks at one character, which makes the search several times faster.
_NUMBER = re.compile(
    r"(?=\d|\.\d)(?:"
    rf"(?P<mixed>(?:{DIGITS} ?[多余]?{HAN_SCALE}+){{1,4}}(?:\d{{1,4}}(?![\d.%]))?)"  # 1亿2000万
    r"|(?P<clock>[012]?\d:[0-5]\d)(?::\d\d)?(?!\d)"
    rf"|(?P<digits>{DIGITS})"
    r")|(?<![a-z])(?=[acdefhnopstzb])(?:"
    rf"(?P<fraction>{_FRACTION})"
    rf"|(?P<words>{WORDS})"
    rf"|(?P<fold>{either(numerals.CARDINALS)}(?=fold))"
    rf"|(?P<loose>{either(_LOOSE)}\b)"
    r")|(?=[一-鿿〇])(?:"
    rf"(?P<parts>百|{HAN})分之 ?(?P<part>{DIGITS}|{HAN})"  # 三分之一, 百分之五
    rf"|(?P<han>(?![点多余]){HAN})"
    r"|(?P<halved>半)"
    r")|(?P<vulgar>[¼-¾⅐-⅞])"
)
# What may follow a number, in this order.
_AFTER = re.compile(
    r"(?P<vulgar> ?[¼-¾⅐-⅞])?"
    r"(?: ?[×x*] ?10\^(?P<power>[-−]?\d\d?)|e(?P<exponent>[-+]?\d\d?)\b)?"
    rf"(?:[- ]?(?P<scale>{either(SCALES)}){_END}|(?P<letter>[kmbt])(?![a-z\d/]))?"
    r"(?P<more>\+|[多余]| or more)?"
    r"(?:(?P<ordinal>st|nd|rd|th)\b"
    r"|(?P<decade>(?<=0)(?:['’]?s\b| ?年代))"
    rf"|[- ]?(?:de |of )?(?P<unit>{either(_UNITS)}){_END})?"
)
_CURRENCY_BEFORE = re.compile(
    rf"(?<![a-z]){either(word for word in _CURRENCIES if word < '一' and len(word) < 4)} ?$|[$€£¥]$"
)
_BOUNDS = table(
    "about around approximately approx. approx roughly some circa c. ca. estimated close_to ~ ≈ etwa rund environ"
    " cerca_de unos 约 約 大约 约为 约有 大概 约合 左右 前后 上下 or_so;"
    "over more_than above at_least exceeds exceeded exceeding upwards_of > ≥ über mehr_als plus_de más_de"
    " 超过 超 逾 至少 高于 以上; under less_than fewer_than below nearly almost up_to at_most < ≤"
    " knapp près_de casi 近 将近 接近 不到 不足 低于 以下 以内"
)
_BOUND_BEFORE = re.compile(rf"(?:(?<![a-z])|(?![a-z]))({either(_BOUNDS)}) ?[-+−]?$")
_BOUND_AFTER = re.compile(r" ?[个人名家]?(左右|前后|上下|以上|以下|以内|or so\b)")
_CENTURY = re.compile(r"(?<=st|nd|rd|th)[- ]centur| ?世[纪紀]")
_RANGE = re.compile(r" ?[-–—~～至到/] ?| (?:to|and|or|bis|à|a) |-to-")
_MEASURE_WORD = re.compile("[个個家名位人次件项項种種台座所条款份场届国户辆架艘枚部篇起例]")
_SAME_WIDTH = {ord(space): " " for space in "\u00a0\u2007\u2009\u202f\u3000"} | {
    ord(old): new for old, new in zip("％٪．＄￥￡٫٬İ‑＋", "%%.$¥£.,I-+", strict=True)
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")


def normalise(text: str) -> str:
    """The text with ASCII digits, signs and spaces. Offsets of figures are offsets in this."""
    if text.isascii():
        return text
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda power: "^" + power[0].translate(_SUPERSCRIPTS), text.translate(_SAME_WIDTH))
    return re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)


def figures(text: str) -> list[Figure]:
    """The figures of a normalised text, in order."""
    lowered = text.lower()
    found: list[Figure] = []
    letters = list(lowered)
    for start, end, readings in dates(text, lowered):
        form: Form = "date" if readings[0].year or readings[0].day else "loose"
        found.append(Figure(start, end, text[start:end], dates=readings, form=form))
        letters[start:end] = "\0" * (end - start)
    found += _ranges(list(_numbers(text, "".join(letters))), lowered)
    return sorted(found, key=lambda figure: figure.start)


def _numbers(text: str, lowered: str) -> Iterator[Figure]:
    end = 0
    while number := _NUMBER.search(lowered, end):
        amounts, form = _value(number)
        after = _AFTER.match(lowered, number.end())
        assert after  # every part of it is optional
        currency = _CURRENCY_BEFORE.search(lowered, max(number.start() - 4, 0), number.start())
        start = currency.start() if currency else number.start()
        end = number.end() if form == "fraction" or number["loose"] in ORDINALS else after.end()
        if end > number.end() or currency:
            amounts = _with_unit(amounts, after, _CURRENCIES[currency[0].strip()] if currency else "")
        if number["han"] and lowered.startswith(("成", "割"), end) and 1 <= amounts[0].value <= 9:  # tenths
            amounts, form, end = [Amount(amounts[0].value * 10, "%", 10)], "fraction", end + 1
        elif number["han"] and form == "words" and len(number[0]) == 1 and end == number.end():
            form = "words" if _MEASURE_WORD.match(lowered, end) else "loose"  # 三个 counts; 三星 does not
        if form != "loose" and (after["ordinal"] or lowered.endswith("第", 0, number.start())):
            form = "ordinal"
        elif after["decade"] and number["digits"] and not currency:
            form = "decade"
        elif _is_year(number[0], amounts):
            amounts, form = [Amount(amounts[0].value)], "year"
        if form != "loose" and _CENTURY.match(lowered, end):
            form = "century"
        hedge = _BOUND_BEFORE.search(lowered, max(start - 16, 0), start) or _BOUND_AFTER.match(lowered, end)
        is_more = after["more"] or re.search("[多余]", number[0])
        bound = _BOUNDS[hedge[1]] if hedge else "over" if is_more else ""
        if amounts:
            yield Figure(start, end, text[start:end], tuple(amounts), form=form, bound=bound)


def _is_year(number: str, amounts: list[Amount]) -> bool:
    if len(amounts) != 1 or not re.fullmatch(r"(?:1\d|20|21)\d\d|[一二][〇零一二三四五六七八九]{3}", number):
        return False
    return amounts[0].unit in ("", "year") and amounts[0].scale == 1 and amounts[0].value < 2200


def _value(number: re.Match[str]) -> tuple[list[Amount], Form]:
    text = number[0]
    match number.lastgroup:
        case "digits":
            return numerals.from_digits(text), "digits"
        case "clock":
            time = float(number["clock"].replace(":", "."))
            return [Amount(time, step=0.01), Amount((time + 12) % 24, step=0.01)], "digits"
        case "words" | "fold":
            return [numerals.from_words(text)], "ordinal" if text.split("-")[-1] in ORDINALS else "words"
        case "mixed" | "han":
            return [numerals.from_han(text)], "digits" if number["mixed"] else _han_form(number)
        case "part":
            part, whole = numerals.from_han(number["part"]), numerals.from_han(number["parts"]).value or 1
            if whole < 100:
                return _fraction(part.value, whole), "fraction"
            return [Amount(part.value * 100 / whole, "%", part.step * 100 / whole)], "words"
        case "fraction" if text != "half":
            count, part_name = re.split("[- ]", text)
            return _fraction(numerals.CARDINALS.get(count, 1), _PARTS[part_name.rstrip("s")]), "fraction"
        case "vulgar":
            return _fraction(unicodedata.numeric(text), 1), "fraction"
        case "loose":
            return [Amount(_LOOSE[text])], "ordinal" if text in ORDINALS else "loose"
    return _fraction(1, 2), "loose"


def _fraction(part: float, whole: float) -> list[Amount]:
    """As a percentage that is good to five points."""
    return [Amount(100 * part / whole, "%", step=5)]


def _han_form(number: re.Match[str]) -> Form:
    """Numerals are also syllables of words, and 数十, 上百 and 三四 are no exact numbers."""
    text, before = number[0], number.string[max(number.start() - 1, 0) : number.start()]
    vague = before in ("数", "几", "幾") or (text[0] in "百千万萬亿億佰仟零陆伍拾肆천만억" and len(text) < 3)
    is_year = re.fullmatch("[一二][^十百千万]{3}", text)
    in_a_row = re.search("[一二两三四五六七八九]{2}", text.partition("点")[0]) and not is_year
    return "loose" if vague or in_a_row or text in ("一点一", "万万", "千千万万") else "words"


def _with_unit(amounts: list[Amount], after: re.Match[str], currency: str) -> list[Amount]:
    unit = currency or _UNITS.get(after["unit"], "")
    if after["scale"] or after["letter"] or unit == "%":
        amounts = amounts[:1]  # 1.234 million is not 1,234 million
    if after["vulgar"]:
        amounts = [Amount(amount.value + unicodedata.numeric(after["vulgar"][-1]), "", 0.1) for amount in amounts]
    if power := after["power"] or after["exponent"]:
        amounts = [amount.scaled(10.0 ** int(power.replace("−", "-"))) for amount in amounts]
    if unit in ("bp", "‰"):
        amounts, unit = [amount.scaled(0.01 if unit == "bp" else 0.1)._replace(scale=1) for amount in amounts], "%"
    scale = SCALES.get(after["scale"]) or _LETTER_SCALES.get(after["letter"], 1)
    readings = [amount.scaled(scale)._replace(unit=unit) for amount in amounts]
    if not unit and (measure := {"m": "metre", "t": "ton"}.get(after["letter"])):
        readings += [amount._replace(unit=measure) for amount in amounts]
    return readings


def _ranges(found: list[Figure], text: str) -> list[Figure]:
    """In "5 to 10 million" and "about $5-10", each end shares what the other says. 2019–20 ends in 2020."""
    for number in range(len(found) - 1):
        first, last = found[number : number + 2]
        if not _RANGE.fullmatch(text, first.end, last.start):
            continue
        low, high = first.amounts[0], last.amounts[0]
        if first.form == "year":
            if re.fullmatch(r"\d\d年?", last.text) and last.start - first.end == 1:
                year = low.value - low.value % 100 + high.value
                found[number + 1] = replace(last, amounts=(Amount(year + 100 * (year < low.value)),), form="year")
            continue
        if low.scale == 1 and last.form != "year" and low.unit in ("", high.unit, *_CURRENCIES.values()):
            shared = low.scaled(high.scale)._replace(unit=low.unit or high.unit)
            certain = last.start - first.end == 1 and shared.value <= high.value
            found[number] = replace(
                first, amounts=(shared,) if certain and len(first.amounts) == 1 else (shared, *first.amounts)
            )
        found[number + 1] = replace(last, bound=last.bound or first.bound)
    return found


_DECLARED = re.compile(
    rf"(?:[(（\[,_]|\bin |单位[:：]|^)\W{{0,3}}(?:{either(_CURRENCIES)}\W?)?"
    r"(?:(?P<scale>thousand|[mb]illion|trillion|[mb]n|000)s?|(?P<letter>[kmb])(?:usd|eur)?(?= ?(?:[)\]$€£]|usd|eur|$))"
    r"|(?P<han>[十百千]?[万亿億]|千(?=[元人])))(?![a-z])|(?P<percent>(?<![\d ])\s?%|^%|percent|(?<![a-z])pct\b)"
)


def declared(label: str) -> Amount | None:
    """The unit that a header such as "Revenue ($ million)" or "Share, %" gives to the bare numbers under it."""
    if not (found := _DECLARED.search(normalise(label).lower())):
        return None
    if found["percent"]:
        return Amount(1, "%")
    scale = numerals.from_han(found["han"]).value if found["han"] else SCALES.get(found["scale"], 1e3)
    return Amount(1, "metre" if found[0] == "(m" else "").scaled(_LETTER_SCALES.get(found["letter"], scale))


def under(figure: Figure, unit: Amount | None) -> Figure:
    """The figure as it reads under a header that declares a unit."""
    if not unit or figure.form not in ("digits", "year") or any(a.scale != 1 or a.unit == "%" for a in figure.amounts):
        return figure
    read = [
        amount.scaled(unit.scale)._replace(unit="%" if unit.unit == "%" else amount.unit) for amount in figure.amounts
    ]
    as_written = figure.amounts if figure.form == "year" or unit.unit == "metre" or not figure.is_bare else ()
    return replace(figure, amounts=(*read, *as_written))
