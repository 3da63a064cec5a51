"""Puts audited sections together: the numbered report, its references, the claim matrix and the source ledger."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from flowrun.errors import NodeError
from flowrun.evidence.audit import escape, present
from flowrun.evidence.audit.inline import change_between
from flowrun.evidence.audit.presenting import close_fence
from flowrun.evidence.source import Passage
from flowrun.evidence.store import Evidence

Section = Mapping[str, Any]
Claim = Mapping[str, Any]

# The statuses of claims that rest on a passage. docs/reports.md says what each status means.
_EVIDENCED = ("supported", "checked", "quoted")
_PLACES_LISTED = 4


def label(labels: Mapping[str, Any], key: str) -> str:
    """A word of the report's own, as Markdown."""
    if not isinstance(labels.get(key), str):
        raise NodeError(f'the labels need a text for "{key}"')
    return escape_label(labels[key])


def escape_label(text: str) -> str:
    """A model may have translated it, so only `code` is kept as markup."""
    code = re.finditer(r"`[^`\n]+`", text)
    return change_between(text, code, lambda prose: re.sub(r"\S(.*\S)?", lambda words: escape(words[0]), prose))


def publishers(passages: Sequence[Passage]) -> int:
    """How many independent sources these are from. Two pages of one site are not independent."""
    sites = (urlsplit(each.location).netloc if "://" in each.location else each.source_id for each in passages)
    return len({site.removeprefix("www.") for site in sites})


@dataclass(frozen=True)
class Record:
    """What the journal says of how a report came about."""

    question: str
    model: str
    rounds: int
    searches: int
    losses: Mapping[str, int]  # by the key of their label


class Report:
    def __init__(
        self, sections: Sequence[Section], evidence: Evidence, labels: Mapping[str, Any], record: Record
    ) -> None:
        self._evidence, self._labels, self._record = evidence, labels, record
        self._references: dict[str, int] = {}
        self._cited: dict[str, Passage] = {}
        self._claims = [(section, claim) for section in sections for claim in section.get("claims", ())]
        self._claims += [(section, claim) for section in sections for claim in section.get("failed", ())]
        self.statuses = Counter(claim["status"] for _, claim in self._claims)
        # Presenting numbers the references, so it is done for all sections before the method counts them.
        shown = [
            {**each, **{key: present(each.get(key, ""), self._number) for key in ("heading", "text")}}
            for each in sections
        ]
        self.markdown = "\n\n".join(self._blocks(shown)) + "\n"

    @property
    def evidenced(self) -> int:
        return sum(self.statuses[status] for status in _EVIDENCED)

    def _word(self, key: str) -> str:
        return label(self._labels, key)

    def _number(self, passage_id: str) -> int:
        passage = self._cited.setdefault(passage_id, self._evidence.passage(passage_id))
        return self._references.setdefault(passage.source_id, len(self._references) + 1)

    def _blocks(self, sections: Sequence[Section]) -> Iterator[str]:
        weakened = [each["heading"] for each in sections if each.get("weakened")]
        for section in sections:
            if section.get("role") == "title":
                yield from self._title(section, weakened)
            elif body := self._body(section):
                yield f"## {section['heading']}\n\n{body}" if section["heading"] else body
        if self._references:
            yield f"## {self._word('references')}"
            yield "\n".join(self._reference(source_id, number) for source_id, number in self._references.items())

    def _title(self, section: Section, weakened: list[str]) -> Iterator[str]:
        yield f"# {section['heading'] or escape(section.get('otherwise', ''))}"
        if section["text"]:
            yield f"> {section['text']}"
        if weakened:
            yield f"> {self._word('weakened')} {'; '.join(filter(None, weakened))}"

    def _body(self, section: Section) -> str:
        """Its text, and then the facts that code adds to it."""
        role, text = section.get("role"), section["text"]
        facts = self._method() if role == "method" else self._limitations(section) if role == "limitations" else ()
        listed = "\n".join(f"- {fact}" for fact in facts)
        joint = "\n" if text.startswith("- ") else "\n\n"
        return joint.join(filter(None, (close_fence(text.strip()), listed)))

    def _method(self) -> Iterator[str]:
        record, statuses = self._record, self.statuses
        counts = {"rounds": record.rounds if record.model else 0, "searches": record.searches}
        counts |= {"sources_read": len(self._evidence.sources), "sources_cited": len(self._references)}
        if record.model:
            yield f"{self._word('asked')} {escape(record.question)}"
            yield f"{self._word('model')} {escape(record.model)}"
        yield " · ".join(f"{self._word(key)} {number}" for key, number in counts.items() if number)
        yield from (
            f"{self._word(status)} {statuses[status]}" for status in (*_EVIDENCED, "analysis") if statuses[status]
        )

    def _limitations(self, section: Section) -> Iterator[str]:
        yield from map(escape, dict.fromkeys(section.get("gaps", ())))
        # Counts alone: a warning's own words may hold an address or a figure that a model made up.
        counts = {"rejected": self.statuses["rejected"], **self._record.losses}
        yield from (f"{self._word(key)} {number}" for key, number in counts.items() if number)

    def _reference(self, source_id: str, number: int) -> str:
        source = self._evidence.sources[source_id]
        passages = sorted(
            (each for each in self._cited.values() if each.source_id == source_id), key=lambda each: each.span.start
        )
        places = [each.span.place or each.span.heading.rpartition(" › ")[2] for each in passages]
        places = [place for place in dict.fromkeys(places) if place and place != source.document.title]
        is_web = source.location.startswith(("http://", "https://"))
        address = f"<{quote(source.location, safe=':/?#[]@!$&()*+,;=%~')}>" if is_web else escape(source.location)
        where = "; ".join(places[:_PLACES_LISTED]) + ("; …" if len(places) > _PLACES_LISTED else "")
        parts = [
            f"**{escape(source.document.title or source.location)}**",
            source.document.published[:10],
            address,
            escape(where),
        ]
        return f"{number}. {'. '.join(filter(None, parts))}. `{source_id}`"

    def claim_matrix(self) -> list[dict[str, Any]]:
        return [self._row(number, *pair) for number, pair in enumerate(self._claims, 1)]

    def _row(self, number: int, section: Section, claim: Claim) -> dict[str, Any]:
        passages = [self._evidence.passage(passage_id) for passage_id in claim["passages"]]
        is_judged, independent = claim["status"] == "supported", publishers(passages)
        return {
            "claim_id": f"c{number}",
            "claim": claim["claim"],
            "section": section.get("heading", ""),
            "status": claim["status"],
            "checks": claim.get("checks", []),
            **{key: claim[key] for key in ("reason", "single_source") if key in claim},
            "confidence": ("high" if independent > 1 else "medium") if is_judged else "not judged",
            "evidence_source_ids": list(dict.fromkeys(passage.source_id for passage in passages)),
            "evidence": [self._quote(passage, claim.get("span")) for passage in passages],
        }

    def _quote(self, passage: Passage, span: Sequence[int] | None) -> dict[str, Any]:
        start, end = span or (passage.span.start, passage.span.end)
        text = self._evidence.sources[passage.source_id].document.text[start:end]
        ids = {"source_id": passage.source_id, "passage_id": passage.id}
        return ids | {"quote": text, "start": start, "end": end, "where": passage.where}

    def source_ledger(self) -> list[dict[str, Any]]:
        """Every source that was read; the cited ones first, in the order of the references."""
        uncited = [source_id for source_id in self._evidence.sources if source_id not in self._references]
        snapshots = (self._evidence.snapshots[source_id] for source_id in (*self._references, *uncited))
        return [
            {
                "source_id": snapshot["id"],
                "reference": self._references.get(snapshot["id"]),
                "title": snapshot["document"]["title"],
                "url_or_path": snapshot["location"],
                "source_type": snapshot["type"],
                "published": snapshot["document"]["published"],
                "fetched": True,
                "fetched_at": snapshot["fetched_at"],
                "content_hash": snapshot["sha256"],
                "evidence_quality": "full text stored",
                "relevance": "cited" if snapshot["id"] in self._references else "read, not cited",
            }
            for snapshot in snapshots
        ]

    def facts(self, effort: str) -> list[list[str]]:
        """The lines of the title block, each a label and its value."""
        read, passed = len(self._evidence.sources), self.evidenced + self.statuses["analysis"]
        facts = {
            "cover_effort": effort,
            "cover_sources": f"{len(self._references)} / {read}" if read else "",
            "cover_audit": f"{passed} / {passed + self.statuses['rejected']}" if self._record.model else "",
        }
        return [[self._labels.get(key, key), value] for key, value in facts.items() if value]

    def appendix(self) -> list[dict[str, Any]]:
        """Each cited passage, by reference. A brief has none, since it is made of them."""
        passages = sorted(self._cited.values(), key=lambda each: (self._references[each.source_id], each.span.start))
        return [
            {
                "reference": self._references[passage.source_id],
                "passage_id": passage.id,
                "source_title": passage.title,
                "where": passage.where,
                "quote": "\n".join(filter(None, (passage.span.table_header, passage.text))),
            }
            for passage in ([] if self.statuses["quoted"] else passages)
        ]
