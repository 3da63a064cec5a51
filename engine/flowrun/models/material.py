"""Showing material to a model as data, and leaving out the least of it when there is no room."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_letters

from flowrun.models.request import Item, Material, Message

_LETTERS = (ascii_letters + " ").encode()
_ASCII = bytes(range(128))
_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]{0,20}"
_HEADER = re.compile(rf"[\[［【]({_GAP}src_[^\]］】\s]{{0,80}})[\]］】]?", re.IGNORECASE)
_LEADING_HEADER = re.compile(rf"^{_GAP}{_HEADER.pattern}", re.IGNORECASE)
# Local servers read these as the end or start of a turn, even inside a message.
_CONTROL = r"[|｜]|/?s>|(?:start|end)_of_turn>"


def estimate(text: str) -> int:
    """Tokens, erring high: small models spend one on each digit and sign, and two on a Chinese character."""
    others = text.encode(errors="replace").translate(None, _LETTERS)
    letters = len(text) - len(others.decode())
    wide_bytes = len(others.translate(None, _ASCII))
    signs = len(others) - wide_bytes
    return int(letters * 0.26 + signs + wide_bytes * 0.75) + 1


def fewest_tokens(text: str) -> int:
    """Fewer than any tokenizer makes of ordinary text."""
    return len(" ".join(text.split())) // 7


def clip(text: str, tokens: int) -> str:
    if estimate(text) <= tokens:
        return text
    while text and (size := estimate(text)) > tokens - 3:
        text = text[: len(text) * max(tokens - 3, 0) // (size + 1)]
    return text + "…"


@dataclass(frozen=True)
class Packed:
    material: tuple[str, ...]  # rendered, for each message
    ids: tuple[str, ...]  # of the passages shown
    tokens: int
    shown: int
    complete: bool


def fences(messages: Sequence[Message]) -> int:
    """The tokens that material takes even when all of it is left out."""
    return sum(2 * estimate(material.name) + 16 for message in messages for material in message.material)


def pack(messages: Sequence[Message], room: float, ids_twice: bool) -> Packed:
    """Keep the best items that fit in `room` tokens. Every material loses the same share, from its end."""
    materials = [material for message in messages for material in message.material]
    ranked = sorted(
        (rank / len(material.items), place, rank)
        for place, material in enumerate(materials)
        for rank in range(len(material.items))
    )
    id_copies = 2 if ids_twice else 1
    kept: list[list[Item]] = [[] for _ in materials]
    origins: set[tuple[int, str]] = set()
    used, complete = 0, True
    for _, place, rank in ranked:
        item = materials[place].items[rank]
        cost = 4 + ((estimate(item.id) + 4) * id_copies if item.id else 0)  # of what frames its text
        if item.origin and (place, item.origin) not in origins:
            origins.add((place, item.origin))
            cost += estimate(item.origin) + 5
        words = estimate(item.text)
        size = words + item.text.count("\n")  # with the indents
        if used + cost + size > room:
            complete = False
            # An item that could never fit, or the best of its kind, is cut short rather than lost with all below it.
            share = int((room - used) / 2 - cost)
            if share < 100 or (rank and size < room / 2):
                break
            item = replace(item, text=clip(item.text, share * words // size))
            size = share
        kept[place].append(item)
        used += cost + size
    fenced = iter([_fence(material, items) for material, items in zip(materials, kept, strict=True)])
    return Packed(
        material=tuple("\n\n".join(next(fenced) for _ in message.material) for message in messages),
        ids=tuple(dict.fromkeys(item.id for items in kept for item in items if item.id)),
        tokens=used,
        shown=sum(map(len, kept)),
        complete=complete,
    )


def _fence(material: Material, items: list[Item]) -> str:
    """Only the fence, an origin or the start of an item begins at the margin; an item's further lines are indented."""
    name = re.sub(r"[^\w-]+", "_", material.name) or "data"
    tags = re.compile(rf"<(?={_GAP}(?:/{_GAP})?{name}(?![\w-])|{_CONTROL})", re.IGNORECASE)
    groups: dict[str, list[Item]] = {"": []}
    for item in items:
        groups.setdefault(item.origin, []).append(item)
    lines = []
    for origin, group in groups.items():
        if origin:
            lines.append("Source: " + _HEADER.sub(r"(\1)", " ".join(origin.split())))
        lines += map(_entry, group)
    body = tags.sub("‹", "\n".join(lines)) or ("(left out for lack of room)" if material.items else "(none)")
    return f"<{name}>\n{body}\n</{name}>"


def _entry(item: Item) -> str:
    if item.id:
        return f"[{item.id}] " + "\n  ".join(_HEADER.sub(r"(\1)", item.text).splitlines())
    # A finding or a draft cites passages in its sentences, and those citations have to stay as they are.
    return "- " + "\n  ".join(_LEADING_HEADER.sub(r"(\1)", line) for line in item.text.splitlines())
