"""From Markdown and its details to a report: title block, notices, contents, body and appendix."""

import re
from datetime import UTC, datetime
from itertools import zip_longest
from urllib.parse import unquote

from flowrun.errors import NodeError
from flowrun.export.citations import link_citations
from flowrun.export.details import Details
from flowrun.export.languages import Language, width
from flowrun.export.reading import Reader, printable
from flowrun.export.report import Block, Diagram, Heading, List, Report, Rule, Span, Spans, all_spans, plain, walk
from flowrun.export.roles import assign_roles, take_notice

_LONG = 7000
"""Characters, or about three pages, from which a report has contents."""
_CONTENTS_LINES = 26


def compose(markdown: str, details: Details) -> Report:
    reader = Reader(markdown)
    language = Language.of(markdown, details.language, {key: printable(word) for key, word in details.labels.items()})
    body = reader.blocks
    title = _take_title(body, printable(details.title))
    headings = [block for block in walk(body) if isinstance(block, Heading)]
    _level(headings)
    is_long = sum(width(span.text) for spans in all_spans(body) for span in spans) >= _LONG

    body = _without_idle_rules(body)
    link_citations(title, body, details.evidence, language.labels["evidence"])
    _anchor(title, body)
    _caption(body, language.labels["diagram"])
    assign_roles(body)
    notices = take_notice(body) if title else []

    date = _date(details.date)
    facts = [(language.labels["date"], language.day(date))] if date else []
    facts += [(printable(label), printable(value)) for label, value in details.facts]
    question = " ".join(printable(details.question).split())
    return Report(
        language=language,
        title=title,
        question="" if question == plain(title) else question,
        date=date and date.astimezone(UTC),
        facts=facts,
        notices=notices,
        contents=_contents(body, language) if is_long else [],
        body=body,
        warnings=[f"Images are not embedded; {reader.images} shown by description."] if reader.images else [],
    )


def _take_title(body: list[Block], default: str) -> Spans:
    if body and isinstance(first := body[0], Heading) and first.level == 1:
        del body[0]
        return first.spans
    return [Span(default)] if default else []


def _level(headings: list[Heading]) -> None:
    """Count levels from 1 and leave no gaps, whichever the author began with or skipped."""
    above: list[int] = []
    for heading in headings:
        above = [level for level in above if level < heading.level] + [heading.level]
        heading.level = min(len(above), 5)


def _without_idle_rules(body: list[Block]) -> list[Block]:
    """A heading draws its own line, and a rule that ends the document parts nothing."""
    return [
        block
        for block, following in zip_longest(body, body[1:])
        if not (isinstance(block, Rule) and isinstance(following, Heading | None))
    ]


def _anchor(title: Spans, body: list[Block]) -> None:
    """Name each heading, and point `#slug` links at them as GitHub would. Other local links become text."""
    targets: dict[str, str] = {}
    for number, block in enumerate(walk(body)):
        if isinstance(block, Heading):
            block.anchor = block.anchor or f"_Toc{number}"
            targets.setdefault(re.sub(r"[^\w -]", "", plain(block.spans).lower()).replace(" ", "-"), block.anchor)
            targets[block.anchor] = block.anchor
        elif isinstance(block, List):
            targets.update((item.anchor, item.anchor) for item in block.items if item.anchor)
    for spans in (title, *all_spans(body)):
        for index, span in enumerate(spans):
            if span.link.startswith("#"):
                target = targets.get(unquote(span.link[1:]))
                spans[index] = span._replace(link=f"#{target}" if target else "")


def _caption(body: list[Block], label: str) -> None:
    diagrams = (block for block in walk(body) if isinstance(block, Diagram))
    for number, diagram in enumerate(diagrams, 1):
        diagram.caption = f"{label} {number}"


def _contents(body: list[Block], language: Language) -> list[Heading]:
    headings = [block for block in body if isinstance(block, Heading) and block.level <= 2]
    label = language.labels["contents"].casefold()
    if any(plain(heading.spans).casefold().endswith(label) for heading in headings[:2]):
        return []  # the author has written them
    sections = [heading for heading in headings if heading.level == 1]
    if len(headings) > _CONTENTS_LINES and len(sections) > 2:
        return sections
    return headings if len(headings) > 2 else []


def _date(text: str) -> datetime | None:
    if not text:
        return None
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        raise NodeError(f'the date "{text[:40]}" is not in ISO 8601; write it as 2025-12-31') from None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
