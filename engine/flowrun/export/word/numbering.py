"""Real list numbering, which goes on counting when a person adds an item."""

from flowrun.export.palette import ACCENT

LEVELS = 9
INDENT = 380
"""Twentieths of a point, for each level."""

_KINDS = ("bullets", "numbers", "references")


class Numbering:
    def __init__(self) -> None:
        # The first two are those of the styles List Bullet and List Number.
        self._lists = [f'<w:abstractNumId w:val="{index}"/>' for index in (0, 1)]

    def start(self, kind: str, level: int, number: int) -> int:
        """The id of a new list that counts from `number`."""
        if kind == "bullets":
            return 1
        self._lists.append(
            f'<w:abstractNumId w:val="{_KINDS.index(kind)}"/>'
            f'<w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{number}"/></w:lvlOverride>'
        )
        return len(self._lists)

    def xml(self) -> str:
        kinds = "".join(
            f'<w:abstractNum w:abstractNumId="{index}"><w:multiLevelType w:val="multilevel"/>'
            f"{''.join(_level(kind, level) for level in range(LEVELS))}</w:abstractNum>"
            for index, kind in enumerate(_KINDS)
        )
        return kinds + "".join(f'<w:num w:numId="{n}">{xml}</w:num>' for n, xml in enumerate(self._lists, 1))


def _level(kind: str, level: int) -> str:
    marker = {"bullets": "•–"[level % 2], "numbers": f"%{level + 1}.", "references": f"[%{level + 1}]"}[kind]
    counting = "bullet" if kind == "bullets" else "decimal"
    hanging = 520 if kind == "references" else INDENT
    return (
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{counting}"/>'
        f'<w:lvlText w:val="{marker}"/>'
        f'<w:pPr><w:ind w:left="{INDENT * level + hanging}" w:hanging="{hanging}"/></w:pPr>'
        f'<w:rPr><w:rFonts w:hint="default"/><w:color w:val="{ACCENT}"/></w:rPr></w:lvl>'
    )
