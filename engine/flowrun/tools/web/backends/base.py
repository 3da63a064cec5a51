"""What all search backends share: keys, rate limits, retries, and making hits of whatever comes back."""

import contextlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any, ClassVar

import httpx

from flowrun.errors import UsageError
from flowrun.evidence.readers.blocks import iso_date
from flowrun.settings import Settings
from flowrun.tools.web.client import Client, Reply, TooLarge, TooSlow
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.limits import Limits
from flowrun.tools.web.pace import Pace, Transient, Trouble, with_retries
from flowrun.tools.web.queries import tidy
from flowrun.tools.web.results import Found, Hit
from flowrun.tools.web.urls import host_of

_TITLE_CHARACTERS = 300
_SNIPPET_CHARACTERS = 1000


class Denied(Trouble):
    """A refused key or a spent quota, which only the user can mend. The message says how."""


class Backend(ABC):
    """One search service. All runs share the instance, and so its rate limit."""

    name: ClassVar[str]
    endpoint: str = ""
    key_variable: ClassVar[str] = ""
    slowness: ClassVar[float] = 1  # its time limit, as a multiple of the usual one
    # The service's rate limit, in the terms of `Pace`.
    requests: ClassVar[int] = 8
    interval: ClassVar[float] = 0
    burst: ClassVar[int] = 1

    def __init__(self, settings: Settings, client: Client, limits: Limits, endpoint: str) -> None:
        self.settings, self.limits, self.endpoint = settings, limits, endpoint
        self.pace = Pace(limits, self.requests, self.interval, self.burst)
        self._client = client

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip().strip("\"'") if self.key_variable else ""

    def check(self) -> None:
        """Raise `UsageError` unless the backend is set up."""
        if self.key_variable and not self.key:
            raise UsageError(f"--search {self.name} needs a key: set {self.key_variable}, or use --search ddgs")
        if not re.fullmatch(r"[!-~]*", self.key):
            raise UsageError(f"{self.key_variable} holds a space or another character that no key has; copy it again")

    async def search(self, query: str, limit: int, filters: Filters) -> Found:
        async def attempt() -> Found:
            try:
                return await self.find(query, limit, filters)
            except TooSlow as slow:
                raise Transient(str(slow)) from None
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
                raise Transient("answered with something other than search results") from None

        return await with_retries(attempt, self.limits)

    @abstractmethod
    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        """One attempt. It may take the reply's shape for granted: `search` deals with one that is malformed."""

    def inspect(self, reply: Reply) -> None:  # noqa: B027 - optional
        """Look at a reply before the usual statuses are dealt with, and raise for the service's own."""

    async def ask(
        self,
        parameters: Mapping[str, Any] | None = None,
        *,
        post: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        url: httpx.URL | str = "",
    ) -> bytes:
        """The body of a successful reply. Values that are None are not sent. No redirect is followed with a key."""
        target = httpx.URL(url or self.endpoint).copy_merge_params(_given(parameters or {}))
        async with self.pace.turn():
            reply = await self._client.send(
                target,
                seconds=self.limits.seconds * self.slowness,
                size_limit=lambda *_: self.limits.text_bytes,
                headers={**({"Content-Type": "application/json"} if post else {}), **(headers or {})},
                body=json.dumps(_given(post)).encode() if post else None,
            )
            if len(self.key) >= 8:  # services quote a key that they refuse
                reply = replace(reply, body=reply.body.replace(self.key.encode(), b"[key]"))
            self.inspect(reply)
            reply.raise_if_transient(self.pace, explanation(reply.body))
        if reply.cut:
            raise TooLarge(self.limits.text_bytes)
        if reply.status not in (200, 202):
            raise Trouble(f"answered {reply.status}{explanation(reply.body)}")
        if re.match(rb"\W*<(!doctype html|html|head|body|script)", reply.body[:200], re.IGNORECASE):
            raise Transient("answered with a web page, perhaps a challenge, and not with results")
        return reply.body

    def refused_key(self) -> Denied:
        return Denied(f"it refused the key; check {self.key_variable}")

    def spent_quota(self) -> Denied:
        return Denied(f"the quota of {self.key_variable} is spent; add credit, or choose another --search")


def explanation(body: bytes) -> str:
    """What a JSON error says, in brackets, wherever the service puts it."""
    with contextlib.suppress(ValueError, RecursionError):
        said = json.loads(body)
        while isinstance(said, dict):
            said = next((said[key] for key in ("error", "detail", "message", "info") if said.get(key)), None)
        if isinstance(said, str):
            return f" ({tidy(said)[:200]})"
    return ""


def found(rows: Iterable[Sequence[Any]], warnings: Iterable[str] = ()) -> Found:
    """Hits from rows of title, URL, snippet and date. A row with no web address is dropped."""
    hits = [
        Hit(_text(title)[:_TITLE_CHARACTERS], url.strip(), _text(snippet)[:_SNIPPET_CHARACTERS], _day(published))
        for title, url, snippet, published in rows
        if isinstance(url, str) and re.match(r"\s*https?://", url, re.I) and url.strip().isprintable() and host_of(url)
    ]
    return Found(tuple(hits), tuple(warnings))


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _text(value: object) -> str:
    return tidy(value) if isinstance(value, str) else ""


def _day(value: object) -> str:
    if isinstance(value, str):
        with contextlib.suppress(ValueError, OverflowError):
            return iso_date(value) or parsedate_to_datetime(value).date().isoformat()
    return ""
