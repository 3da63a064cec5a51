"""Passages that match a question's words and answer nothing: notices, navigation, references, contents."""

import re

_HEADING = re.compile(
    r"(?:[\d.]+ )?(?:copyright(?: notice)?|references|bibliography|works cited|acknowledge?ments?"
    r"|(?:table of )?contents|see also|external links|further reading|related (?:articles|stories|posts)|navigation"
    r"|about the authors?|参考文献|参考资料|目录|目次|致谢|謝辞|版权声明|相关阅读|外部链接|関連項目):?",
    re.I,
)
_NOTICE = re.compile(
    r"©|copyright (?:\(c\)|\d{4})|all rights reserved|placed in the public domain|permission is hereby granted"
    r"|provided \"as is\"|(?:we|site|website) uses? cookies|accept (?:all )?cookies|skip to (?:main )?content"
    r"|(?:subscribe to|sign up for) (?:our|the) .{0,30}newsletter|follow us on|share this (?:article|story|on)"
    r"|click here to|版权所有|未经.{0,8}不得转载|無断転載"
)
_ENTRY = re.compile(
    r"(?:\. ?){4,}\s*\d+$"  # contents, with leaders
    r"|^(?:- )?(?:\[[^\]]{1,30}\] ?)?(?:\S+ ){0,12}\(?https?://\S+$"  # a bare link, or a titled one
    r"|^(?:\[\d+\] |\d+\. |- )?[A-Z][\w'-]+,? [A-Z]\.[ ,A-Z].*\b(?:19|20)\d\d\b|\barXiv:|\bdoi:"  # a citation
)
_LONGEST_NOTICE = 700
_SEPARATORS = re.compile(" [|·»›] ")


def is_boilerplate(text: str, heading: str) -> bool:
    """True under a heading such as "References", or when most of the text's lines are furniture."""
    if _HEADING.fullmatch(heading.rpartition(" › ")[2]):
        return True
    return 2 * sum(len(line) for line in text.split("\n") if is_furniture(line)) > len(text)


def is_furniture(line: str) -> bool:
    if len(line) > _LONGEST_NOTICE or line.startswith("|"):
        return False
    links = _SEPARATORS.split(line)
    is_menu = len(links) > 3 and not any(link.count(" ") > 2 or re.search(r"\d", link) for link in links)
    return is_menu or bool(_NOTICE.search(line.lower()) or _ENTRY.search(line))
