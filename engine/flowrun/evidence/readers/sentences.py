"""Where sentences start and end."""

import re

_END = re.compile(r"""[.!?…]["'”’)\]]*(?=[ ]+["'“‘(\[]?([^\s]))|[。！？]+[”’」』）]*|\n""")
_ABBREVIATION = re.compile(
    r"(?:^|[\s(\[.])(?:[A-Z]|e\.g|i\.e|vs|cf|al|approx|ca|Mr|Mrs|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gen|Gov|Sen|Rep|Lt|Col|Sgt"
    r"|Capt|Rev|Inc|Ltd|Co|Corp|[Nn]o|[Ff]ig|Eq|[Vv]ol|pp?|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|[ap]\.m)\.$"
)
_LIST_NUMBER = re.compile(r"\s*\d{1,3}\.")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the space around it. A line's end is a sentence's end."""
    ends = [0]
    for mark in _END.finditer(text):
        end = mark.end()
        if mark[1] and (
            mark[1].islower()
            or _ABBREVIATION.search(text, max(end - 8, 0), end)
            or _LIST_NUMBER.fullmatch(text, ends[-1], end)
        ):
            continue
        ends.append(end)
    spans = []
    for start, end in zip(ends, [*ends[1:], len(text)], strict=True):
        if sentence := text[start:end].lstrip():
            spans.append((end - len(sentence), end - len(sentence) + len(sentence.rstrip())))
    return spans
