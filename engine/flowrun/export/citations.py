"""The chain that a reader follows: from `[n]` to its reference, and on to its passages in the appendix."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter

from flowrun.export.details import CitedPassage
from flowrun.export.reading import printable
from flowrun.export.report import Block, Heading, Item, List, Mark, Paragraph, Quote, Span, Spans, all_spans


def link_citations(title: Spans, body: list[Block], evidence: Sequence[CitedPassage], label: str) -> None:
    """Mark the references, link the citations to them, and add the appendix under the heading `label`."""
    cited = {passage.reference for passage in evidence}
    for spans in all_spans(body):
        cited.update(int(n) for span in spans if Mark.CITATION in span.marks for n in re.findall(r"\d+", span.text))
    references = _mark_references(body, cited)
    for spans in (title, *all_spans(body)):
        spans[:] = [part for span in spans for part in _resolve(span, references)]
        for index, (span, following) in enumerate(pairwise(spans)):
            # A citation must not begin a line.
            if Mark.CITATION in following.marks and span.text.endswith(" ") and Mark.CODE not in span.marks:
                spans[index] = span._replace(text=span.text[:-1] + "\u00a0")
    if evidence:
        body.append(Heading([Span(label)], 1, new_page=True))
    by_reference = attrgetter("reference")
    for number, passages in groupby(sorted(evidence, key=by_reference), by_reference):
        body.extend(_appendix_entry(number, list(passages), number in references))
        if item := references.get(number):
            if not item.blocks or not isinstance(item.blocks[-1], Paragraph):
                item.blocks.append(Paragraph([]))
            *_, last = all_spans(item.blocks)
            last += [Span(" "), Span(f"{label}\u00a0›", Mark.BOLD, f"#evidence_{number}")]


def _mark_references(body: list[Block], cited: set[int]) -> dict[int, Item]:
    """Find the references under the last heading: an ordered list, or lines that each begin with `[n]`."""
    start = max((index + 1 for index, block in enumerate(body) if isinstance(block, Heading)), default=len(body))
    section: list[Block] = []
    for block in body[start:]:
        items = _bracketed(block)
        if items and section and isinstance(section[-1], List) and section[-1].role == "references":
            section[-1].items += items
        else:
            section.append(List(items, "references") if items else block)
    body[start:] = section

    lists = [block for block in section if isinstance(block, List) and block.role == "references"]
    # A closing list of steps, which nothing cites, is not the references.
    lists = lists or [
        block
        for block in section
        if isinstance(block, List) and block.role == "numbers" and any(item.number in cited for item in block.items)
    ]
    references: dict[int, Item] = {}
    for block in lists:
        block.role = "references"
        for item in block.items:
            if references.setdefault(item.number, item) is item:
                item.anchor = f"reference_{item.number}"
    return references


def _bracketed(block: Block) -> list[Item]:
    """The references in a paragraph or a bullet list whose lines begin with `[n]`."""
    if isinstance(block, List) and block.role == "bullets":
        found = [_bracketed(item.blocks[0]) if len(item.blocks) == 1 else [] for item in block.items]
        return [item for items in found for item in items] if all(found) else []
    if not isinstance(block, Paragraph):
        return []
    lines: list[tuple[int, Spans]] = []
    at_start = True
    for span in block.spans:
        if at_start and Mark.CITATION in span.marks and span.text[1:-1].isdecimal():
            line: Spans = []
            lines.append((int(span.text[1:-1]), line))
        elif not lines:
            return []
        else:
            line.append(span)
        at_start = Mark.WRAP in span.marks or span.text.endswith("\n")
    return [Item([Paragraph(_trimmed(spans))], number) for number, spans in lines]


def _trimmed(spans: Spans) -> Spans:
    if spans:
        spans[0] = spans[0]._replace(text=spans[0].text.lstrip())
        spans[-1] = spans[-1]._replace(text=spans[-1].text.rstrip())
    return spans


def _resolve(span: Span, references: dict[int, Item]) -> Iterator[Span]:
    if Mark.CITATION not in span.marks:
        yield span
        return
    parts = re.findall(r"(\D*(\d+)\]?)", span.text)
    if any(int(number) not in references for _, number in parts):
        yield Span(span.text)
    else:
        yield from (Span(text, Mark.CITATION, f"#reference_{int(number)}") for text, number in parts)


def _appendix_entry(number: int, passages: list[CitedPassage], listed: bool) -> Iterator[Block]:
    title = " ".join(printable(passages[0].source_title).split())
    back = Span(f"[{number}]", link=f"#reference_{number}" if listed else "")
    yield Heading([back, Span(f" {title}")], 3, f"evidence_{number}")
    for passage in passages:
        paragraphs = re.split(r"\n\s*\n", printable(passage.quote).replace("\r\n", "\n").strip())
        yield Quote([Paragraph([Span(_unwrap(text))]) for text in paragraphs])
        where, name = " ".join(printable(passage.where).split()), printable(passage.passage_id)
        if where or name:
            yield Paragraph([Span(f"{where} · " if where and name else where), Span(name, Mark.CODE)], "source")


def _unwrap(text: str) -> str:
    """Join the lines of hard-wrapped prose; keep those of lists, tables and code."""
    return re.sub(r"(?<=[^\n]{50}[^\n|])\n *(?=[^\s|*•+-])(?!\d+[.)] )", " ", text)
