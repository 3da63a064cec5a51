"""The value of a number in digits, in English words or in Chinese characters."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Amount(NamedTuple):
    value: float  # without its sign: "-5%" and "fell 5%" are the same figure
    unit: str = ""  # "%", a currency or a measure
    step: float = 1  # the worth of the last digit shown
    scale: float = 1  # a million, for "1.2 million"

    def scaled(self, scale: float) -> "Amount":
        return Amount(self.value * scale, self.unit, self.step * scale, self.scale * scale)


def either(words: Iterable[str]) -> str:
    """A pattern for any of the words, the longest first."""
    return "(?:" + "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) + ")"


def table(text: str) -> dict[str, str]:
    """`"km kilometre; mi mile"` maps each word to the first of its group. An underscore is a space."""
    groups = [group.split() for group in text.split(";")]
    return {word.replace("_", " "): group[0] for group in groups for word in group}


def _counted(words: str, first: int, step: int = 1) -> dict[str, int]:
    return {word: first + number * step for number, word in enumerate(words.split())}


CARDINALS = _counted(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen",
    0,
) | _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
ORDINALS = _counted(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
    " fifteenth sixteenth seventeenth eighteenth nineteenth",
    1,
) | _counted("twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth", 20, 10)
SCALES = {
    word: float(value)
    for word, value in table(
        "12 dozen; 1e2 hundred; 1e3 thousand tausend mille mil тыс; 1e5 lakh lakhs; 1e7 crore crores;"
        "1e6 million millions mn mln mio millionen millones millón milhões milhão milioni milione miljoen млн;"
        "1e9 billion billions bn bln mrd milliarde milliarden milliard milliards mil_millones miliardi miliardo"
        " bilhões miljard млрд; 1e12 trillion trillions tn trn billionen billones трлн"
    ).items()
    if word != value
}
HAN_DIGITS = dict(
    zip("零〇一二两兩三四五六七八九壹贰叁肆伍陆柒捌玖", [0, 0, 1, 2, 2, *range(2, 10), *range(1, 10)], strict=True)
)
HAN_SCALES = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1e3, "仟": 1e3, "천": 1e3}
HAN_SCALES |= {"万": 1e4, "萬": 1e4, "만": 1e4, "亿": 1e8, "億": 1e8, "억": 1e8, "兆": 1e12}

DIGITS = (
    r"(?:\d{1,3}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?"  # 1,200.5 and the Indian 1,20,000
    r"|\d{1,3}(?:\.\d{3})+(?:,\d+)?"  # 1.200,5
    r"|\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?"  # 1 200 and 1'200
    r"|\d+(?:\.\d+)+|\d+,\d{1,2}(?!,\d)|0,\d+|\d+|(?<![\w.)])\.\d+)(?!\d)"
)
_SMALL, _BIG = either(CARDINALS), either(["dozen", "hundred", "thousand", "million", "billion", "trillion"])
_TENS = either(word for word, value in CARDINALS.items() if value >= 20)
_UNDER_100 = rf"(?:{_TENS}[- ]{either(list(CARDINALS)[1:10] + list(ORDINALS)[:9])}|{_SMALL})\b"
WORDS = (
    rf"(?:(?:half )?a(?= {_BIG}\b)|{_UNDER_100}(?: point(?: {_SMALL}\b)+| and a half)?)"
    rf"(?:(?:[- ]{_BIG}\b)+(?:(?: and)? {_UNDER_100}(?![- ](?:year|month|day)s? (?:later|earlier)))?){{0,5}}"
)
_HAN_DIGIT = f"[{''.join(HAN_DIGITS)}]"
HAN_SCALE = r"(?:[十拾佰仟万萬亿億천만억]|百(?!分)|千(?![米克瓦卡赫伏])|兆(?=[円ド\d]))"
HAN = rf"(?:{_HAN_DIGIT}|{HAN_SCALE}|[多余](?=[万亿])|点(?={_HAN_DIGIT})){{1,24}}"


def from_digits(digits: str) -> list[Amount]:
    """Each way to read them: 1.200 may be twelve hundred."""
    digits = re.sub("[ '’]", "", digits)
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?", digits):
        spellings = [digits.replace(",", "")]
    elif re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?", digits):
        spellings = [digits, digits.replace(".", "").replace(",", ".")]
    else:
        spellings = [digits.replace(",", ".")]
    return [
        Amount(float(spelling), step=10.0 ** -min(len(spelling.partition(".")[2]), 30))
        for spelling in spellings
        if spelling.count(".") <= 1 and "," not in spelling
    ]


def from_words(words: str) -> Amount:
    total, current = 0.0, 0.0  # `current` is what has not yet met its "thousand" or "million"
    step, scale, decimals = 1.0, 1.0, False
    if words.startswith("half a"):
        words, current, step = words.removeprefix("half a "), 0.5, 0.1
    for word in re.split("[- ]", words.replace("and a half", "point five")):
        if word == "point":
            decimals = True
        elif word in SCALES:
            current, step, decimals = (current or 1) * SCALES[word], step * SCALES[word], False
            if SCALES[word] >= 1000:
                total, current, scale = total + current, 0, max(scale, SCALES[word])
        elif word in CARDINALS or word in ORDINALS:
            step = step / 10 if decimals else 1
            current += (CARDINALS | ORDINALS)[word] * step
    return Amount(total + current, step=step, scale=scale)


def from_han(numeral: str) -> Amount:
    """For 一百二十万, 二〇二四, 三点五 and mixed forms such as 1亿2000万."""
    total, section, number = 0.0, 0.0, 0.0  # a `section` is what has not yet met its 万 or 亿
    step, scale, last = 1.0, 1.0, 1.0
    parts = re.findall(rf"{DIGITS}|{_HAN_DIGIT}+(?:点{_HAN_DIGIT}+)?|[{''.join(HAN_SCALES)}]", numeral)
    for part in parts:
        if part not in HAN_SCALES:
            digits = "".join("." if char == "点" else str(HAN_DIGITS.get(char, char)) for char in part)
            read = next(iter(from_digits(digits)), Amount(0))
            number, step = read.value, read.step
            if part is parts[-1] and len(part) == 1 and last >= 100:  # 一万二 is 12,000
                number, step = number * last / 10, last / 10
            continue
        last = HAN_SCALES[part]
        if last < 1e4:
            section += (number or 1) * last
        elif last > scale:
            total, section, scale = ((total + section + number) or 1) * last, 0, last
        else:
            total, section = total + (section + number) * last, 0
        number, step = 0, step * last
    return Amount(total + section + number, step=step, scale=scale)
