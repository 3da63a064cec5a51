"""Working out from a 400 which part of a request the model does not accept."""

import re
from collections.abc import Iterator

from flowrun.models.apis.base import Api, Json
from flowrun.models.faults import Fault

# How an error may speak of each feature. The one that it names first is blamed; on a tie, the one listed first here.
_NAMES = {
    "temperature": r"temperature",
    "top_k": r"top_?k\b",
    "seed": r"\bseed\b",
    "reasoning_effort": r"reasoning",
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream(ing)?\b",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
    "tool_choice": r"tool[_ ]choice",
    "tools": r"\btools?\b|function.?call",
    "response_format": r"response.(format|schema|mime)|json.(schema|mode)|structured.output|output.(config\.)?format"
    r"|\bschema\b|grammar",
}
_THIS_SCHEMA = r"invalid (json )?schema|too (complex|large|many)|grammar|\benum\b|\$(ref|defs)|format\.schema"
_HISTORY = r"signature|expected `?thinking|reasoning_content.{0,40}(passed|missing)|tool_use.{0,5} ids|tool_use\.id"
_OUTPUT_LIMIT = r"max_\w*tokens.{0,120}?(?:at most |less than or equal to `?|<= ?|\d > |\[1, ?|between 1 and )(\d{3,})"
# When the server does not say what it dislikes, these are left out in turn, and then all together.
_SUSPECTS = (
    {"temperature", "top_k", "seed", "reasoning_effort", "thinking", "tool_choice"},
    {"response_format"},
    {"tools"},
    {"stream_options"},
)


def blame(fault: Fault, body: Json, api: Api) -> tuple[str, bool] | None:
    """The feature that is refused, and whether that holds for the model's other requests too."""
    message, sent = fault.message, _features(body)
    if re.search(_HISTORY, message, re.IGNORECASE):
        return "history", False
    if sent & {"tools", "response_format"} and re.search(_THIS_SCHEMA, message, re.IGNORECASE):
        return "schema", False
    if particular := api.blame(message, body):
        return particular, True
    for text in (message, *re.findall(r'"param": ?"([^"]+)"', fault.body)):
        places = {
            name: found.start()
            for name, pattern in _NAMES.items()
            if name in sent and (found := re.search(pattern, text, re.IGNORECASE))
        }
        if places:
            return min(places, key=places.__getitem__), True
    return None


def output_limit(fault: Fault) -> int | None:
    found = re.search(_OUTPUT_LIMIT, fault.message, re.IGNORECASE)
    return int(found[1]) if found else None


def guesses(body: Json) -> Iterator[set[str]]:
    yield from (suspects for suspects in _SUSPECTS if suspects & _features(body))
    yield set().union(*_SUSPECTS)


def _features(body: Json) -> set[str]:
    return set(body) | ({"response_format"} if "format" in body.get("output_config", ()) else set())
