"""Getting the answer out of what a model wrote: past its reasoning and fences, and short of where it was cut off."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from flowrun.flow.json_text import trailing_comma

_TAG = r"(?:think|thinking|thought)"
# A text may also speak of such tags, as in "between <think> and </think>", and must not lose words for it.
_THOUGHT = re.compile(rf"(?:^<{_TAG}>|(?<!`)<{_TAG}>(?! )).*?</{_TAG}>\s*", re.DOTALL | re.MULTILINE)
_THOUGHT_START = re.compile(rf"\s*<{_TAG}>")
_THOUGHT_END = re.compile(rf"</{_TAG}>(?![`.,)\"']| [a-z])")
_OPENING_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+-]*)[ \t]*\r?\n")
_FENCE_LINE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
_CLOSERS = r"""["'”’»)）」』*_]*(?:[ \t]*\[[^\[\]\n]{1,200}\])*"""
_ABBREVIATIONS = "".join(rf"(?<!\b{word})" for word in (r"e\.g", r"i\.e", "vs", "cf", "al", "Dr", "[A-Z]"))
_SENTENCE_END = re.compile(
    rf"(?:{_ABBREVIATIONS}(?<!^\d)(?<!^\d\d)\.|[!?]){_CLOSERS}(?=\s)"  # before more text
    rf"|(?:{_ABBREVIATIONS}(?<![\d.])(?<!src_[0-9a-f]{{8}})\.|[!?]){_CLOSERS}\Z"  # not a cut number or id
    rf"|[。！？।؟]{_CLOSERS}"
    r"|(?<=[^\s:：,])(?=[ \t]*\r?\n(?:\r?\n|[-*|] |\d+\. |#|```))|(?<=\|)(?=\r?\n)",  # a whole block, item or row
    re.MULTILINE,
)
_HEADING_OR_BLANK = re.compile(r"#{1,6} |\s*$")


def without_thoughts(text: str) -> str:
    if end := max((found.end() for found in re.finditer(rf"</{_TAG}>\s*", text)), default=0):
        text = _THOUGHT.sub("", text[:end]) + text[end:]
        # Some chat templates open the block themselves, so that the reply holds only its end.
        if not _THOUGHT_START.search(text):
            text = _THOUGHT_END.split(text)[-1]
    return "" if _THOUGHT_START.match(text) else text


def visible(text: str) -> str:
    """The reply without reasoning, and without a fence around the whole of it."""
    text = without_thoughts(text).strip()
    opening = _OPENING_FENCE.match(text)
    if not opening or opening[2] == "mermaid":
        return text
    inside = text[opening.end() :]
    if len(_FENCE_LINE.findall(inside)) % 2 and not inside.endswith(opening[1]):
        return text  # a code block, and more after it
    inside = inside.removesuffix(opening[1])
    return inside.strip() if opening[2] in ("markdown", "md") or not _FENCE_LINE.search(inside) else text


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def json_values(text: str) -> Iterator[Any]:
    """The JSON in a reply: the whole of it, or else each object or array among its words."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    for whole in (text, visible(text)):
        try:
            value = _storable(decoder.decode(whole))
        except (ValueError, RecursionError):
            continue
        yield value
        return
    text, start = visible(text), 0
    opening = re.compile(r"[{\[]")
    for _ in range(100):
        if not (found := opening.search(text, start)):
            return
        try:
            value, start = decoder.raw_decode(text, found.start())
            value = _storable(value)
        except json.JSONDecodeError as error:
            if (comma := trailing_comma(error)) is not None:
                text = text[:comma] + text[comma + 1 :]
            elif error.pos > found.end() + 1 and re.match(r'[{\[\s]+"', text[found.start() : found.start() + 200]):
                return  # broken JSON, whose parts must not be taken for the answer
            else:
                start = found.end()
        except (ValueError, RecursionError):
            return
        else:
            yield value


def _storable(value: Any) -> Any:
    """Without half of a surrogate pair, which cannot be encoded. Refuses infinity, and over 200 levels."""
    return from_json(compact(value).encode(errors="replace"), allow_inf_nan=False)


def json_start(text: str) -> Any:
    """What is complete of JSON that was cut off; a string that was being written keeps its whole sentences."""
    text = visible(text)
    data = text[found.start() :].encode(errors="replace") if (found := re.search(r"[{\[]", text)) else b""
    data = data.rstrip(b"0123456789")  # a number may have lost digits
    try:
        closed, value = from_json(data, allow_partial=True), from_json(data, allow_partial="trailing-strings")
    except ValueError:
        return None
    if closed == value:
        return value
    last = value  # the string that was being written is the last value at every level
    while isinstance(last, dict | list):
        parent, key = last, next(reversed(last)) if isinstance(last, dict) else -1
        last = last[key]
    parent[key] = whole_sentences(last)
    return value if parent[key] else closed


def up_to_last_stop(text: str) -> str:
    return text[: max((end.end() for end in _SENTENCE_END.finditer(text)), default=0)]


def whole_sentences(text: str) -> str:
    """Text that was cut off, ended cleanly: no half sentence, open code block, bare heading or loop."""
    fences = list(_FENCE_LINE.finditer(text))
    if len(fences) % 2:
        text = text[: fences[-1].start()]
    lines = without_repeats(up_to_last_stop(text)).split("\n")
    while lines and _HEADING_OR_BLANK.match(lines[-1]):
        lines.pop()
    return "\n".join(lines).rstrip()


def beyond(written: str, more: str) -> str:
    """A continuation, without the sentences that it opens by repeating."""
    start = 0
    for found in _SENTENCE_END.finditer(more):
        if more[start : found.end()].strip() not in written:
            break
        start = found.end()
    return more[start:].lstrip()


def without_repeats(text: str) -> str:
    """Each sentence only the first time that it is said."""
    seen, kept, start = set(), [], 0
    for end in (*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)):
        sentence, start = text[start:end], end
        words = " ".join(re.sub(r"^\s*\d+\.", "", sentence).split())
        if words not in seen or words.startswith(("|", "```")) or not any(map(str.isalpha, words)):
            kept.append(sentence)
        seen.add(words)
    return "".join(kept)
