"""An outline as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from itertools import count

from flowrun.flow.graph.outline import Box, Panel
from flowrun.flow.graph.svg import COLOURS, TONES


def to_mermaid(root: Box) -> str:
    lines = list(_panel(root.inside or Panel(), count(1), "  "))
    styles = [
        f"  classDef {tone} fill:{COLOURS[f'{tone}-fill']},stroke:{COLOURS[tone]},color:{COLOURS['ink']}"
        for tone in TONES
        if any(line.endswith(f":::{tone}") for line in lines)
    ]
    return "\n".join(["flowchart TD", *lines, *styles])


def _text(text: str) -> str:
    """Whatever Mermaid, Markdown or HTML could read as markup is written as a character code."""
    return re.sub(r"[^\w ,.·…-]|(?<![^\W_])_|_(?![^\W_])|^-|(?<=\d)\.", lambda match: f"#{ord(match[0])};", text)


def _panel(panel: Panel, numbers: Iterator[int], indent: str) -> Iterator[str]:
    names = {box: f"n{next(numbers)}" for box in panel.boxes}
    for box, name in names.items():
        facts = [_text(box.title), _text(box.detail), box.stage and f"stage: {_text(box.stage)}"]
        if box.inside:
            yield f'{indent}subgraph {name}["{" · ".join(filter(None, facts))}"]'
            yield f"{indent}  direction TB"
            yield from _panel(box.inside, numbers, indent + "  ")
            yield f"{indent}end"
            yield f"{indent}style {name} fill:none,stroke:{COLOURS[box.tone]}"
        else:
            yield f'{indent}{name}["{"<br>".join(filter(None, facts))}"]:::{box.tone}'
    for arrow in panel.arrows:
        line = ("-.->" if arrow.aside else "-->") + (arrow.label and f'|"{_text(arrow.label)}"|')
        target = names[arrow.target] if arrow.target else f'n{next(numbers)}(["{_text(arrow.elsewhere)}"])'
        yield f"{indent}{names[arrow.source]} {line} {target}"
