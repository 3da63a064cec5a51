"""One failed exchange with a server, and what kind of failure it is."""

import json
import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from flowrun.retry_after import seconds_asked


class Kind(Enum):
    UNREACHABLE = auto()
    SILENT = auto()
    BUSY = auto()
    PASSING = auto()  # may not happen again
    KEY = auto()
    QUOTA = auto()
    NO_MODEL = auto()
    NO_API = auto()  # the address is not that of a chat API
    OVERFLOW = auto()
    REFUSED = auto()  # something in the request is not accepted
    DECLINED = auto()  # for what the text says


class Fault(Exception):
    def __init__(self, kind: Kind, message: str, status: int = 0, wait: float | None = None, body: str = "") -> None:
        super().__init__(f"{status} {message}".strip() if status >= 300 else message)
        self.kind, self.message, self.status, self.wait = kind, message, status, wait
        self.body = body  # the whole error, for matching and never for showing


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_QUOTA = _words(
    r"insufficient[_ ](quota|credit|balance)|credit.balance|spend_limit|billing_(hard|error|not)|PerDay"
    r"|specified (\w+ )?API usage limits"
)
_KEY = _words(r"API_KEY_INVALID|API key (not valid|expired)|pass a valid API key|authentication_error|invalid_api_key")
_DECLINED = _words(r"content_filter|content_policy|flagged|invalid_prompt")
_OVERFLOW = _words(
    r"context[_ ](length|size|window|limit)|maximum context|(prompt|input) (is )?too (long|large)|request.too.large"
    r"|input token count|input tokens exceed|maximum (model|prompt) length|reduce the length"
)
_NO_MODEL = _words(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model|no endpoints found for|no models loaded"
    r"|\bmodels?\b[ /`'\"\\]+(\S+ )?(is |was )?(not found|does not exist|not exist)|\"model: "
)
_UNSUPPORTED = _words(r"not support|unsupported|that support|requires --")
_WINDOW = _words(
    r"(?:\"n_ctx\": ?|n_ctx: |context (?:length|size|window|limit) (?:is |of )?(?:only )?\(?|tokens allowed \(?"
    r"|maximum (?:model|prompt) length (?:is|of) |configured limit of |\d (?:tokens )?> )(\d[\d,]{3,})"
)


def classify(status: int, body: str, headers: Mapping[str, str]) -> Fault:
    """Read an error, whether it came with an error status or inside a 200."""
    error = _error(body)
    message = " ".join(str(error.get("message") or re.sub(r"<[^<>]*>", " ", body)).split())[:400]
    if status < 300 and isinstance(error.get("code"), int):
        status = error["code"]
    return Fault(_kind(status, body, headers), message, status, _wait(headers, body), body)


def stated_window(fault: Fault) -> int | None:
    found = _WINDOW.search(fault.body)
    return int(found[1].replace(",", "")) if found else None


def _kind(status: int, body: str, headers: Mapping[str, str]) -> Kind:
    if status == 402 or _QUOTA.search(body):
        return Kind.QUOTA
    if status != 401 and _DECLINED.search(body):
        return Kind.DECLINED
    if status in (401, 403, 407) or _KEY.search(body):
        return Kind.KEY
    if status == 413 or _OVERFLOW.search(body):
        return Kind.OVERFLOW
    if status in (429, 503, 529):
        return Kind.BUSY
    if _NO_MODEL.search(body):
        return Kind.NO_MODEL
    if _UNSUPPORTED.search(body) and status != 501:
        return Kind.REFUSED
    if 300 <= status < 400 or status in (404, 405, 501):
        return Kind.NO_API
    passing = status < 300 or status >= 500 or status in (408, 409) or headers.get("x-should-retry") == "true"
    return Kind.PASSING if passing else Kind.REFUSED


def _error(body: str) -> dict[str, Any]:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(found, list) and found:  # Gemini
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found.get("detail") or found
    if not isinstance(found, dict):
        return {"message": found}
    if isinstance(upstream := found.get("metadata"), dict) and upstream.get("raw"):  # OpenRouter
        return {**found, "message": f"{found.get('message')}: {upstream['raw']}"}
    return found


def _wait(headers: Mapping[str, str], body: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if (asked := seconds_asked(headers.get(name, ""))) is not None:
            return asked * unit
    if delay := re.search(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"', body):  # Gemini
        return float(delay[1])
    return 5.0 if "Loading model" in body else None  # llama.cpp
