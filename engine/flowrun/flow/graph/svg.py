"""An outline as SVG. A page can find a node by `data-node`, and set any colour as a `--flow-NAME` variable."""

from dataclasses import dataclass
from html import escape
from unicodedata import east_asian_width

from flowrun.flow.graph.layout import GAP_DOWN, Line, Spot, lay_out
from flowrun.flow.graph.outline import Box, Panel

TONES = ("plain", "model", "tool", "control", "subflow", "file")
COLOURS = {
    "paper": "#ffffff",
    "ink": "#1c2733",
    "muted": "#5b6876",
    "line": "#7d8a98",
    "aside": "#b4552d",
    "plain": "#a3aeba",
    "plain-fill": "#f6f8fa",
    "model": "#7a5cc2",
    "model-fill": "#f2edfc",
    "tool": "#23867a",
    "tool-fill": "#e6f5f2",
    "control": "#b88412",
    "control-fill": "#fdf7e6",
    "subflow": "#2f6fb0",
    "subflow-fill": "#eaf2fb",
    "file": "#4d8a35",
    "file-fill": "#edf6e8",
}
_FONT = "system-ui, -apple-system, 'Segoe UI', 'Noto Sans', 'DejaVu Sans', sans-serif"
_BOX, _HEADER, _PILL, _TITLE, _ARROWHEAD = 46, 32, 20, 44, 6  # heights
_PAD, _MARGIN = 18, 28


@dataclass
class _Drawn:
    """Markup whose corner is at 0, 0."""

    markup: str
    width: float
    height: float


def to_svg(root: Box) -> str:
    inside = _panel(root.inside or Panel())
    heading = _width(root.title, 18) + _width(root.detail, 12) + 10
    width, height = round(max(inside.width, heading) + 2 * _MARGIN), round(inside.height + 2 * _MARGIN + _TITLE)
    title = _words(root.title, 18, "ink") + _words(root.detail, 12, dx=10)
    # A viewer that knows no CSS variables skips the rules, and takes the same colours from the attributes.
    rules = "".join(
        f".flow .{what}-{name}{{{what}:var(--flow-{name},{colour})}}"
        for name, colour in COLOURS.items()
        for what in ("fill", "stroke")
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="flow" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{_FONT}">\n'
        f"<title>{escape(root.title)}</title><desc>{escape(root.note)}</desc>\n"
        f"<style>@supports (--a:0){{{rules}}}</style>\n"
        f'<rect width="{width}" height="{height}" {_paint("paper")}/>\n'
        f'<text x="{_MARGIN}" y="{_MARGIN + 12}">{title}</text>\n'
        f"{_at((width - inside.width) / 2, _MARGIN + _TITLE, inside.markup)}</svg>\n"
    )


def _paint(fill: str = "", stroke: str = "") -> str:
    names = {what: name for what, name in (("fill", fill), ("stroke", stroke)) if name}
    colours = {"fill": "none"} | {what: COLOURS[name] for what, name in names.items()}
    classes = " ".join(f"{what}-{name}" for what, name in names.items())
    return " ".join([f'class="{classes}"', *(f'{what}="{colour}"' for what, colour in colours.items())])


def _words(text: str, size: int, colour: str = "muted", dx: int = 0) -> str:
    weight = 600 if colour == "ink" else 400
    return f'<tspan dx="{dx}" font-size="{size}" font-weight="{weight}" {_paint(colour)}>{escape(text)}</tspan>'


def _width(text: str, size: int) -> float:
    """The viewer chooses the font, so this is for a wide one."""
    wide = sum(east_asian_width(each) in "WF" or each in "mwMW@" for each in text)
    capitals = sum(map(str.isupper, text))
    return round(size * (0.62 if size > 12 else 0.55) * (len(text) + 0.7 * wide + 0.2 * capitals))


def _at(x: float, y: float, markup: str) -> str:
    return f'<g transform="translate({x:.1f} {y:.1f})">{markup}</g>\n'


def _rect(width: float, height: float, radius: float, paint: str) -> str:
    return f'<rect width="{width:.1f}" height="{height:.1f}" rx="{radius}" {paint}/>'


def _centred(x: float, y: float, words: str) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="middle">{words}</text>'


def _pill(text: str, colour: str) -> _Drawn:
    width = _width(text, 11) + 18
    markup = _rect(width, _PILL, _PILL / 2, _paint("paper", colour)) + _centred(width / 2, 14, _words(text, 11, colour))
    return _Drawn(markup, width, _PILL)


def _box(box: Box) -> _Drawn:
    stage = _width(box.stage, 10) + 14 if box.stage else 0
    if box.inside:
        inside = _panel(box.inside)
        width = max(inside.width + 2 * _PAD, _width(box.title, 13) + _width(box.detail, 11) + 36, 2 * stage + 40)
        height, left = _HEADER + inside.height + 2 * _PAD, (width - inside.width) / 2
        header = f"M0 {_HEADER}V10q0-10 10-10H{width - 10:.1f}q10 0 10 10V{_HEADER}z"
        own = _rect(width, height, 10, _paint("paper", box.tone))
        own += f'<path d="{header}" {_paint(f"{box.tone}-fill", box.tone)}/>'
        own += f'<text x="14" y="21">{_words(box.title, 13, "ink")}{_words(box.detail, 11, dx=8)}</text>'
        held = _at(left, _HEADER + _PAD, inside.markup)
    else:
        width = max(_width(box.title, 13) + 28, _width(box.detail, 11) + 28, 2 * stage + 20, 140)
        height, held, axis = _BOX, "", width / 2
        own = _rect(width, height, 8, _paint(f"{box.tone}-fill", box.tone))
        own += _centred(axis, 20, _words(box.title, 13, "ink")) + _centred(axis, 36, _words(box.detail, 11))
    if box.stage:
        tag = _rect(stage, 16, 8, _paint("ink")) + _centred(stage / 2, 11.5, _words(box.stage, 10, "paper"))
        own += _at(width - stage + 4, -9, tag)
    note = box.note and f"<title>{escape(box.note)}</title>"
    return _Drawn(f'<g class="node" data-node="{escape(box.key)}">{note}{own}</g>{held}', width, height)


def _panel(panel: Panel) -> _Drawn:
    drawn: dict[Spot, _Drawn] = {}

    def add(item: _Drawn, is_loose: bool = True) -> Spot:
        drawn[spot := Spot(item.width, item.height, is_loose)] = item
        return spot

    spots = {box: add(_box(box), is_loose=False) for box in panel.boxes}
    lines = []
    for arrow in panel.arrows:
        source = spots[arrow.source]
        label = arrow.label if arrow.target else f"{arrow.label or 'next'}: {arrow.elsewhere}"
        if label:
            pill = add(_pill(label, "aside" if arrow.aside else "muted"))
            lines.append(Line(source, pill, arrow.aside))
            source = pill
        if arrow.target:
            lines.append(Line(source, spots[arrow.target], arrow.aside))
    width, height = lay_out(list(drawn), lines)
    markup = [_line(line) for line in sorted(lines, key=lambda line: not line.aside)]
    markup += [_at(spot.x - spot.width / 2, spot.y, item.markup) for spot, item in drawn.items()]
    # A line back turns just outside the rows that it joins.
    room = GAP_DOWN / 2 if any(line.is_back for line in lines) else 0
    return _Drawn(_at(0, room, "".join(markup)), width, height + 2 * room)


def _line(line: Line) -> str:
    has_head = not line.target.is_loose
    source, target, turn = line.source, line.target, GAP_DOWN * 0.75
    x, y = source.x, source.row_bottom
    path = f"M{x:.1f} {source.y + source.height:.1f}V{y:.1f}"
    if line.is_back and line.through:
        first = line.through[-1]
        path += f"C{x:.1f} {y + turn:.1f} {first.x:.1f} {y + turn:.1f} {first.x:.1f} {y:.1f}V{first.y:.1f}"
        x, y = first.x, first.y
    for bend in line.through[-2::-1] if line.is_back else line.through:
        enter, leave = (bend.row_bottom, bend.y) if line.is_back else (bend.y, bend.row_bottom)
        path += f"{_curve(x, y, bend.x, enter)}V{leave:.1f}"
        x, y = bend.x, leave
    colour, head = "aside" if line.aside else "line", ""
    if line.is_back or not line.through or line.through[-1].row == target.row - 1:  # else it has joined another
        end = target.y - _ARROWHEAD if has_head else target.y
        over = f"C{x:.1f} {y - turn:.1f} {target.x:.1f} {end - turn:.1f} {target.x:.1f} {end:.1f}"
        path += over if line.is_back else _curve(x, y, target.x, end)
        head = f'<path d="M{target.x - 4:.1f} {end - 1:.1f}h8l-4 7z" {_paint(colour)}/>' if has_head else ""
    dashes = ' stroke-dasharray="4 3"' if line.aside else ""
    return f'<path d="{path}" stroke-width="1.4"{dashes} {_paint(stroke=colour)}/>{head}\n'


def _curve(x: float, y: float, to_x: float, to_y: float) -> str:
    """Down, across and down again, with round corners."""
    across, down = to_x - x, to_y - y
    if abs(across) < 1:
        return f"V{to_y:.1f}"
    middle = y + down / 2
    if abs(across) < 2 * abs(down):
        return f"C{x:.1f} {middle:.1f} {to_x:.1f} {middle:.1f} {to_x:.1f} {to_y:.1f}"
    bend = abs(down) * (1 if across > 0 else -1) / 2
    level = f"Q{x:.1f} {middle:.1f} {x + bend:.1f} {middle:.1f}H{to_x - bend:.1f}"
    return f"{level}Q{to_x:.1f} {middle:.1f} {to_x:.1f} {to_y:.1f}"
