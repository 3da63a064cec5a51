"""The PDF's typefaces, in order of preference: Noto, then what macOS and Windows bring."""

from flowrun.export.languages import Language

_SANS = "Noto Sans, Noto Sans Arabic, Noto Sans Hebrew, Helvetica Neue, Segoe UI, DejaVu Sans"
_CJK = {
    "SC": "Noto Sans CJK SC, PingFang SC, Microsoft YaHei",
    "TC": "Noto Sans CJK TC, PingFang TC, Microsoft JhengHei",
    "JP": "Noto Sans CJK JP, Hiragino Sans, Yu Gothic",
    "KR": "Noto Sans CJK KR, Apple SD Gothic Neo, Malgun Gothic",
}


def latin(language: Language) -> str:
    return f"{_SANS}, {_CJK[language.cjk_region]}, sans-serif"


def sans(language: Language) -> str:
    return f"{_CJK[language.cjk_region]}, {_SANS}, sans-serif" if language.cjk else latin(language)


def display(language: Language) -> str:
    """For the title and the main headings."""
    return sans(language) if language.bold_headings else f"Noto Serif, Georgia, DejaVu Serif, {latin(language)}"


def mono(language: Language) -> str:
    return f"DejaVu Sans Mono, Menlo, Consolas, Noto Sans Mono, monospace, {_CJK[language.cjk_region]}"
