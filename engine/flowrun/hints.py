"""What a writer probably meant by a name that is not known."""

from bisect import bisect
from collections.abc import Iterable

_NEIGHBOURS = 40


def _candidates(name: str, known: Iterable[str]) -> list[str]:
    """Comparing is slow, so of many names only those are tried that start or end most like this one."""
    names = list(known)
    if len(names) <= 4 * _NEIGHBOURS:
        return names
    near = []
    for step in (1, -1):
        ordered = sorted(each[::step] for each in names)
        position = bisect(ordered, name[::step])
        near += [each[::step] for each in ordered[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS]]
    return near


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    choices = list(dict.fromkeys(known))
    if meant := guess(name, choices):
        return f'did you mean "{meant}"?'
    if not choices:
        return "there are none"
    return "choose from " + ", ".join(choices[:12]) + (", …" if len(choices) > 12 else "")


def guess(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The name that `suggest` offers. Reading on as if it had been written keeps one slip from making many faults."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in _candidates(name, known)}
    close = get_close_matches(name[:100].casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None
