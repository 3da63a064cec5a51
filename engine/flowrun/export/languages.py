"""Scripts, directions, and the few words that export adds to a report."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

# Ranges, not Unicode properties: they need no import. Each takes in its script's own punctuation.
CJK = re.compile(
    "[\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
)
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_HAN = re.compile("[\u3400-\u9fff]")
_KANA = re.compile("[\u3041-\u30fa]")
_HANGUL = re.compile("[\uac00-\ud7af]")
_LETTER = re.compile(r"[^\W\d_]")
_SCRIPTS = {"ar": "[\u0600-\u06ff]", "he": "[\u0590-\u05ff]", "ru": "[\u0400-\u04ff]", "el": "[\u0370-\u03ff]"}
_ADDRESS = re.compile(r"https?://[!-~]+|src_\w+")

_KEYS = ("contents", "evidence", "diagram", "question", "date")
_LABELS = {
    "en": ("Contents", "Evidence", "Diagram", "Question", "Date"),
    "zh": ("目录", "证据", "图", "问题", "日期"),
    "zh-Hant": ("目錄", "證據", "圖", "問題", "日期"),
    "ja": ("目次", "根拠", "図", "質問", "日付"),
    "ko": ("목차", "근거", "그림", "질문", "날짜"),
    "ar": ("المحتويات", "الأدلة", "مخطط", "السؤال", "التاريخ"),
    "he": ("תוכן העניינים", "ראיות", "תרשים", "שאלה", "תאריך"),
    "de": ("Inhalt", "Belege", "Diagramm", "Frage", "Datum"),
    "es": ("Índice", "Evidencia", "Diagrama", "Pregunta", "Fecha"),
    "fr": ("Sommaire", "Preuves", "Schéma", "Question", "Date"),
    "pt": ("Sumário", "Evidências", "Diagrama", "Pergunta", "Data"),
    "ru": ("Содержание", "Доказательства", "Схема", "Вопрос", "Дата"),
}
# Not `strftime`, whose names follow the locale.
_MONTHS = "January February March April May June July August September October November December"


@dataclass(frozen=True)
class Language:
    tag: str
    labels: Mapping[str, str]
    cjk_region: str
    """Whose shapes the shared Han characters take: SC, TC, JP or KR."""

    @classmethod
    def of(cls, text: str, tag: str, labels: Mapping[str, str]) -> "Language":
        """The language that `tag` names or, if it is no language tag, the one that the text's script suggests."""
        tag = tag.strip().replace("_", "-")
        if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*", tag):
            tag = _guess(text)
        primary, *rest = tag.lower().split("-")
        if primary == "zh" and "hans" not in rest and {"hant", "tw", "hk", "mo"} & set(rest):
            primary = "zh-Hant"
        regions = {"zh": "SC", "zh-Hant": "TC", "ja": "JP", "ko": "KR"}
        words = dict(zip(_KEYS, _LABELS.get(primary, _LABELS["en"]), strict=True))
        words.update((key, word) for key, word in labels.items() if word)
        return cls(tag, words, regions.get(primary) or regions[_east_asian(text)])

    @property
    def primary(self) -> str:
        return self.tag.lower().partition("-")[0]

    @property
    def cjk(self) -> bool:
        return self.primary in ("zh", "ja", "ko")

    @property
    def rtl(self) -> bool:
        return self.primary in ("ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi")

    @property
    def bold_headings(self) -> bool:
        """These scripts set headings in a bold sans, with no letter-spacing, and want more space between lines."""
        return self.cjk or self.rtl

    def runs_right_to_left(self, text: str) -> bool:
        """A paragraph keeps the report's direction unless it is nearly all in scripts of the other."""
        if not self.rtl and not RIGHT_TO_LEFT.search(text):
            return False
        text = _ADDRESS.sub("", text)
        letters, rtl = len(_LETTER.findall(text)), len(RIGHT_TO_LEFT.findall(text))
        return rtl >= letters * (0.15 if self.rtl else 0.6) if letters else self.rtl

    def day(self, date: datetime) -> str:
        if self.primary == "en":
            return f"{date.day} {_MONTHS.split()[date.month - 1]} {date.year}"
        if self.primary in ("zh", "ja"):
            return f"{date.year}年{date.month}月{date.day}日"
        return date.date().isoformat()


def _east_asian(text: str) -> str:
    han, kana, hangul = (len(script.findall(text)) for script in (_HAN, _KANA, _HANGUL))
    return "ko" if hangul > han + kana else "ja" if kana * 5 > han else "zh"


def _guess(text: str) -> str:
    sample = _ADDRESS.sub("", text[:6000])
    # A CJK character says about as much as three letters; reports in any script are full of Latin names.
    counts = {"en": len(re.findall("[A-Za-z]", sample)) / 2, _east_asian(sample): len(CJK.findall(sample)) * 3}
    counts |= {tag: len(re.findall(script, sample)) for tag, script in _SCRIPTS.items()}
    return max(counts, key=counts.__getitem__)


def width(text: str) -> int:
    """In Latin characters: a CJK one counts as two."""
    return len(text) if text.isascii() else len(text) + len(CJK.findall(text))


def shorten(title: str) -> str:
    """A title that fits on one line of the running header."""
    title = title[:110]
    while width(title) > 105:
        title = title[:-2].rstrip() + "…"
    return title
