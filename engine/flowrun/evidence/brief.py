"""The evidence brief: excerpts, word for word, as sections of a report."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, takewhile, zip_longest
from typing import Any

from flowrun.evidence.audit import escape
from flowrun.evidence.report import label
from flowrun.evidence.retrieval import Excerpt, Extract, extract
from flowrun.evidence.retrieval.questions import POINTS_BACK
from flowrun.evidence.retrieval.windows import line_shape
from flowrun.evidence.source import Passage

# Every question has this many excerpts before any has more.
_LEADING = 3


def quote_answers(
    questions: Sequence[Mapping[str, Any]], passages: Sequence[Passage], limit: int, labels: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """A section for each question, then one for the further excerpts of each."""
    extracts = [_answers(each["question"], each["queries"], passages, 2 * limit) for each in questions]
    leading = _LEADING if len(questions) > 1 else limit
    sections, further = [], []
    for each, excerpts, found in zip(questions, _shared_out(extracts, limit), extracts, strict=True):
        heading = escape(each["question"])
        sections.append(_section(heading, excerpts[:leading], found.missing, labels))
        if excerpts[leading:]:
            further.append(_section(f"{label(labels, 'further')} {heading}", excerpts[leading:], [], labels))
    return sections + further


def _shared_out(extracts: list[Extract], limit: int) -> list[list[Excerpt]]:
    """A passage that answers several questions is quoted once, under the one that ranks it highest."""
    chosen: list[list[Excerpt]] = [[] for _ in extracts]
    quoted: set[str] = set()
    for of_one_rank in zip_longest(*(each.excerpts for each in extracts)):
        for excerpts, excerpt in zip(chosen, of_one_rank, strict=True):
            if excerpt and excerpt.passage.id not in quoted and len(excerpts) < limit:
                quoted.add(excerpt.passage.id)
                excerpts.append(excerpt)
    # Only a question that would otherwise read as unanswered repeats another's excerpt.
    return [excerpts or found.excerpts[:1] for excerpts, found in zip(chosen, extracts, strict=True)]


def _answers(question: str, queries: Sequence[str], passages: Sequence[Passage], limit: int) -> Extract:
    """The queries may carry over a subject that the question does not share, so its own words get a second try."""
    found = extract(question, queries, passages, limit)
    return found if found.excerpts or POINTS_BACK.search(question) else extract(question, [question], passages, limit)


def _section(heading: str, excerpts: list[Excerpt], missing: list[str], labels: Mapping[str, Any]) -> dict[str, Any]:
    blocks = [block for excerpt in excerpts for block in (_quotation(excerpt), _attribution(excerpt.passage))]
    if not excerpts:
        blocks.append(label(labels, "not_found"))
    if missing:
        blocks.append(f"{label(labels, 'missing_words')} {escape(', '.join(missing))}")
    claims = [
        {"claim": each.text, "status": "quoted", "passages": [each.passage.id], "span": [each.start, each.end]}
        for each in excerpts
    ]
    return {"heading": heading, "text": "\n\n".join(blocks), "claims": claims}


def _attribution(passage: Passage) -> str:
    innermost = passage.span.heading.rpartition(" › ")[2]
    parts = dict.fromkeys(filter(None, (passage.title, innermost, passage.span.place)))
    return f"— {escape(', '.join(parts))} [{passage.id}]"


def _quotation(excerpt: Excerpt) -> str:
    lines = [line for line in excerpt.text.splitlines() if line.strip()]
    blocks: list[str] = []
    for shape, run in groupby(lines, line_shape):
        if shape == "row":
            blocks.append("\n".join(_table("" if blocks else _header_before(excerpt), run)))
        elif shape == "item":
            blocks.append("\n".join(_item(line) for line in run))
        elif shape == "code" and "src_" not in excerpt.text:  # in a fence, that could pass for a citation
            code = textwrap.dedent("\n".join(run))
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
            blocks.append(f"{fence}\n{code}\n{fence}")
        else:
            blocks += map(escape, run)
    return "\n".join(f"> {line}".rstrip() for line in "\n\n".join(blocks).splitlines())


def _item(line: str) -> str:
    marker, _, text = line.partition(" ")
    return f"{marker} {escape(text)}" if re.fullmatch(r"-|[0-9]+\.", marker) else f"- {escape(line)}"


def _header_before(excerpt: Excerpt) -> str:
    """The header row of the table that an excerpt starts inside, if it does."""
    passage = excerpt.passage
    above = passage.text[: excerpt.start - passage.span.start].splitlines()
    rows_above = list(takewhile(lambda line: line.startswith("|"), reversed(above)))
    if len(rows_above) == len(above) and passage.span.table_header:
        return passage.span.table_header
    return rows_above[-1] if rows_above else ""


def _table(header: str, rows: Iterable[str]) -> Iterator[str]:
    cells = [re.split(r"(?<!\\)\|", row.strip().strip("|")) for row in filter(None, (header, *rows))]
    width = max(map(len, cells))
    for number, row in enumerate(cells):
        yield "| " + " | ".join(escape(cell.replace("\\|", "|")) for cell in row + [""] * (width - len(row))) + " |"
        if number == 0:
            yield "|" + " --- |" * width
