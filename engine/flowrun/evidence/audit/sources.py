"""All that a run has stored, looked up in the ways that the checks need. Nothing is read before it is asked for."""

import re
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

from flowrun.evidence.audit.quotations import wording
from flowrun.evidence.audit.support import Support
from flowrun.evidence.source import Passage

_PLACEHOLDER = re.compile(r"(?:[\w-]+\.)*(?:localhost|127\.0\.0\.1|0\.0\.0\.0|example\.(?:com|org|net))(?:[:/]|$)")
_MAX_MENTIONS = 200


class Sources:
    def __init__(self, passages: Sequence[Passage], request: str) -> None:
        self.passages, self._request = passages, request
        self._by_id = {passage.id: passage for passage in passages}
        self._read: dict[str, Support] = {}

    def __contains__(self, passage_id: str) -> bool:
        return passage_id in self._by_id

    def __getitem__(self, passage_id: str) -> Support:
        if passage_id not in self._read:
            self._read[passage_id] = Support(self._by_id[passage_id])
        return self._read[passage_id]

    def was_read(self, link: str) -> bool:
        return link.startswith("#") or _address(link) in self._addresses

    def gives(self, address: str) -> bool:
        """Whether an address in code, a DOI or an e-mail address comes from a source, or is plainly a placeholder."""
        address = _address(address)
        return address in self._addresses or bool(_PLACEHOLDER.match(address)) or address.lower() in self._lowered

    def names(self, title: str, cited: Sequence[Support]) -> bool:
        """Whether the sources have each part of a title: they often give a subtitle apart from it."""
        parts = re.split(r"[:,()]| [-–—] ", title.replace("’", "'"))
        return all(
            any(wording(part) in support.wording for support in cited) or part.strip(" .").lower() in self._lowered
            for part in [part for part in parts if len(part.split()) > 1] or parts
        )

    def mentions(self, number: str) -> list[str]:
        """The words that precede a number in the request and the sources."""
        before = (self._text[max(at - 24, 0) : at] for at in self._numbers.get(number, [])[:_MAX_MENTIONS])
        return [re.split(r"[^A-Za-z0-9&+/#]", text)[-1] for text in before]

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for found in re.finditer(r" ([0-9]+(?:\.[0-9]+)?)", self._text):
            places.setdefault(found[1], []).append(found.start())
        return places

    @cached_property
    def by_source(self) -> dict[str, list[Passage]]:
        grouped: dict[str, list[Passage]] = {}
        for passage in self.passages:
            grouped.setdefault(passage.source_id, []).append(passage)
        return grouped

    @cached_property
    def _addresses(self) -> set[str]:
        return set(map(_address, {passage.location for passage in self.passages}))

    @cached_property
    def _text(self) -> str:
        labels = dict.fromkeys(label for passage in self.passages for label in (passage.title, passage.span.heading))
        return "\n".join([self._request, *labels, *(passage.text for passage in self.passages)])

    @cached_property
    def _lowered(self) -> str:
        return self._text.lower().replace("’", "'")


def _address(link: str) -> str:
    """A link without what does not change the page: its scheme, "www.", its fragment and a closing slash."""
    host, slash, path = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", link.partition("#")[0]).partition("/")
    return unquote(host.lower() + slash + path).rstrip("/")
