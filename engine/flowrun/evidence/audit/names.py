"""Tell a number that is part of a name ("Python 3.13", "PEP 703", "GPT-4", "Table 2") from one that measures."""

import re
from collections.abc import Callable

from flowrun.evidence.audit.dates import MONTHS
from flowrun.evidence.audit.figures import Figure
from flowrun.evidence.retrieval.vocabulary import STOP_WORDS

# Words that number things. Those of _LONG_LABEL may do so past 99.
_LABEL = re.compile(
    r"(?:(?<![a-z])(?:section|chapter|table|figure|fig\.|appendix|part|step|phase|stage|option|path|scenario|question"
    r"|level|tier|type|class|version|ver\.|release|article|rule|item|issue|page|pp?\.|no\.|approach|finding|round|gen"
    r"|pep|rfc|iso|iec|ieee|cve|python|port|(?:status|exit|error) code|recommendation|priority|scope|series)s? "
    r"|[§#№] ?|(?:[图表図]|附录|步骤|阶段|方案|路径|版本|情景|场景|工业) ?)$",
    re.I,
)
_LONG_LABEL = re.compile(r"pep|rfc|iso|port|p\.|pp|page|section|article|rule|issue|no\.|ver|\w+ code|[§#№]", re.I)
_RANK = re.compile(r"\b(?:reach\w*|rank\w*|hit|at|to|is|was|the) ?(?:#|no\.) ?$", re.I)
_NAME = re.compile(r"(?<![A-Za-z0-9])(?:([A-Za-z]+) )?([a-z]*[A-Z][A-Za-z0-9&+/#]*) $")
_JOINED = re.compile(r"([A-Za-z]+)[\d.]*[-_^/]?$|\^-?$")
_COMMON_WORDS = """
    around approximately roughly nearly almost circa since across every another least last next top first total
    revenue revenues sales profit cost costs price growth population output average median mean score rate count share
    staff headcount margin volume value ratio index result results reach reaches hit hits add adds today mid pre post
    early late sub fy cy age ages aged year years plus minus overall gdp cpi roi cagr ebitda eps spring summer autumn
    fall winter seit von bis depuis desde entre
"""
_NOT_NAMES = STOP_WORDS | set(MONTHS) | set(_COMMON_WORDS.split())
# A plural noun after a number makes it a count, unless the word is really a verb: "Python 3 adds".
_COUNTED = re.compile(
    r" (?:(?:new|more|other|full-time) )?(?:[A-Za-z-]{2,}[^su\W]s|[Pp]eople|staff|men|women|children)\b"
    r"| ?[个家名位人次件项种台座所条款份]"
)
_VERB = re.compile(
    r" (?:wa|ha|doe|add|use|run|make|ship|take|need|give|offer|allow|bring|require|support|include|introduce|provide"
    r"|remove|define|describe|propose|specifie|remain|improve|drop|say|state|set|cover|get|come|let|keep|lack|report"
    r"|user|model|build|release|device|serie|feature|show|cost|score|outperform|achieve|work|replace|change)s\b",
    re.I,
)


def is_name(figure: Figure, text: str, since_name: str | None, mentions: Callable[[str], list[str]]) -> bool:
    """`since_name` is what stands between the last name and this figure, if they are close."""
    before, after = text[max(figure.start - 40, 0) : figure.start], text[figure.end : figure.end + 30]
    if figure.form == "ordinal":
        return before.endswith("第") and bool(re.match(" ?(?:[章节節步条]|部分|阶段)", after))
    if figure.form == "words":
        return figure.is_bare and figure.value <= 12 and bool(_LABEL.search(before))
    if figure.form not in ("digits", "year") or not figure.text[0].isdigit():
        return False
    is_model_size = since_name in (" ", "-") and re.fullmatch(r"[\d.]+[BMT]", figure.text)  # Llama 3 70B
    if is_model_size or re.fullmatch(r"[248]K|3M", figure.text):
        return True
    if not re.fullmatch(r"[\d.]+", figure.text):  # it has a unit or a scale, or its thousands are marked
        is_range = re.search(r"\d[a-z]+-$", before)  # 5mm-2m
        return is_joined(figure, text) and not is_range and not re.search("[%, \u2e80-\U0010ffff]", figure.text)
    if re.match(r"(?:[VWALCF]|[MGTP]J|[TP]W|[PE]B)\b", after) and len(figure.text) > 1 and not is_joined(figure, text):
        return False  # 48V
    if is_joined(figure, text) or re.match(r"[A-Z]{1,2}(?![A-Za-z])|[a-z]+\d|\.x\b", after):
        return True  # H100, 5G, 3.x
    counts = bool(_COUNTED.match(after)) and not _VERB.match(after)
    if _RANK.search(before):
        return False
    if label := _LABEL.search(before):
        is_small = figure.value < 100 or _LONG_LABEL.match(label[0])
        is_acronym, is_count = label[0][:3].isupper(), counts and label[0].islower()
        return is_acronym or bool(is_small and figure.form != "year" and not is_count)
    if since_name in ("-", "–", ":", "/", " and ", " or ", ", ", " to ", "、", "和") and not counts:
        return figure.form != "year" or since_name in (":", "-")  # "Python 3.12 or 3.13", "ISO 9001:2015"
    return _follows_a_name(figure, before, after, counts, mentions)


def is_joined(figure: Figure, text: str) -> bool:
    """Whether the number is written in one word with letters, as in H100 and UTF-8, but not mid-2020."""
    joined = _JOINED.search(text, max(figure.start - 20, 0), figure.start) if figure.text[0].isdigit() else None
    if not joined or not joined[1]:
        return bool(joined)
    is_word = len(joined[1]) > 1 and joined[1].lower() in _NOT_NAMES
    return not is_word and not (figure.form == "year" and joined[1].islower())


def _follows_a_name(
    figure: Figure, before: str, after: str, counts: bool, mentions: Callable[[str], list[str]]
) -> bool:
    is_version = "." in figure.text
    if not (name := _NAME.search(before)) or not _is_proper(name[2]):
        # "In 3.13" is a version if that is how the sources use the number.
        return is_version and not counts and sum(map(_is_proper, mentions(figure.text))) >= 2
    if counts and (name[1] or "").lower() in ("in", "at", "across", "from"):
        return False  # "In France 300 firms closed"
    is_word = name[2].istitle()  # and may be any noun: "Food 117.3; Housing 103.9"
    stands_alone = is_word and not name[1] and not re.match(r" ?[^\W\d]|['’]s| [\d.]+[A-Z]", after)
    is_large = is_word and figure.value >= (100 if is_version else 1000)
    if figure.form == "year" or counts or stands_alone or is_large:
        return name[2] in mentions(figure.text)
    return True


def _is_proper(word: str) -> bool:
    is_common = word.lower() in _NOT_NAMES or re.fullmatch(
        r"[A-Z][a-z]{2,}(?:ed|ly)|[A-Z][a-z]{3,}ing|Table|Figure|Section", word
    )
    return bool(word) and not word.islower() and word[0].isascii() and word[0].isalpha() and not is_common
