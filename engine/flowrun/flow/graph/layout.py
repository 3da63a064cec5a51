"""Places things in rows, top to bottom, so that the usual way through them runs straight down."""

from collections.abc import Sequence
from dataclasses import dataclass, field

GAP_ACROSS, GAP_DOWN = 22.0, 28.0
# Past this many, a long line goes straight to its end, over whatever is between.
_MAX_BENDS = 200_000
_ASIDE = 0.001  # how hard a line that is not the usual way pulls, where the usual way pulls by 1


@dataclass(eq=False)
class Spot:
    """Room for one thing. `x` is its middle and `y` its top."""

    width: float = 0
    height: float = 0
    is_loose: bool = True  # a label or a bend, which may move to keep its line straight
    x: float = 0
    y: float = 0
    row_bottom: float = 0
    row: int = 0
    weight: float = 1  # how hard it holds its place; less for each step aside on the way to it
    above: "list[tuple[Spot, float]]" = field(default_factory=list)  # what leads to it, and how hard each pulls


@dataclass(eq=False)
class Line:
    source: Spot
    target: Spot
    aside: bool = False
    is_back: bool = False
    through: list[Spot] = field(default_factory=list)  # top to bottom


def lay_out(spots: Sequence[Spot], lines: Sequence[Line]) -> tuple[float, float]:
    """Set each spot's place and each line's way. Returns the width and height; the corner is at 0, 0."""
    _assign_rows(spots, lines)
    every = [*spots, *_route(lines)]
    rows: list[list[Spot]] = [[] for _ in range(max((spot.row for spot in every), default=-1) + 1)]
    for spot in every:
        rows[spot.row].append(spot)
    top = 0.0
    for row in rows:
        _place_across(row)
        height = max(spot.height for spot in row)
        for spot in row:
            spot.y, spot.row_bottom = top, top + height
        top += height + GAP_DOWN
    _straighten(rows)
    left = min((spot.x - spot.width / 2 for spot in every), default=0)
    for spot in every:
        spot.x -= left
    return max((spot.x + spot.width / 2 for spot in every), default=0), max(top - GAP_DOWN, 0)


def _assign_rows(spots: Sequence[Spot], lines: Sequence[Line]) -> None:
    """Each spot goes below all that lead to it. A line that closes a cycle is marked as going back."""
    onward: dict[Spot, list[Line]] = {spot: [] for spot in spots}
    for line in lines:
        onward[line.source].append(line)
    is_open: dict[Spot, bool] = {}
    finished = []
    for root in spots:
        path = [] if root in is_open else [(root, iter(onward[root]))]
        while path:
            spot, rest = path[-1]
            is_open[spot] = True
            if (step := next(rest, None)) is None:
                is_open[spot] = False
                finished.append(path.pop()[0])
            elif step.target in is_open:
                step.is_back = is_open[step.target]
            else:
                path.append((step.target, iter(onward[step.target])))
    for spot in reversed(finished):
        for line in onward[spot]:
            if not line.is_back:
                line.target.row = max(line.target.row, spot.row + 1)


def _route(lines: Sequence[Line]) -> list[Spot]:
    """A line gets a spot in each row that it passes. Lines of one kind to one target run together."""
    bends: dict[tuple[Spot, int, bool, bool], Spot] = {}
    turning = {line.source for line in lines if line.is_back and line.source.is_loose}  # the labels of lines back
    for line in lines:
        source, target = line.source, line.target
        rows = range(target.row, source.row + 1) if line.is_back else range(source.row + 1, target.row)
        previous = target if line.is_back else source
        pull = _ASIDE if line.aside or target in turning else 1
        for row in rows if len(bends) < _MAX_BENDS else ():
            key = (target, row, line.aside, line.is_back)
            joins = key in bends and not line.is_back
            bend = bends.setdefault(key, Spot(row=row))
            if previous.row < row:
                bend.above.append((previous, pull))
            else:  # the top of a line back, which stands beside its target
                bend.above += [(each, _ASIDE) for each, _ in target.above[:1]]
            line.through.append(bend)
            previous, pull = bend, 1
            if joins:
                break
        else:
            if not line.is_back:
                target.above.append((previous, pull))
    return list(bends.values())


def _straighten(rows: list[list[Spot]]) -> None:
    """From the bottom up, loose spots move over the spot that they lead to, as far as their neighbours let them."""
    below: dict[Spot, Spot] = {}
    for row in reversed(rows):
        for index in (*reversed(range(len(row))), *range(len(row))):
            if (spot := row[index]).is_loose and spot in below:
                left, right = row[index - 1] if index else None, row[index + 1] if index + 1 < len(row) else None
                room = spot.width / 2 + GAP_ACROSS
                x = max(below[spot].x, left.x + left.width / 2 + room) if left else below[spot].x
                spot.x = min(x, right.x - right.width / 2 - room) if right else x
        for spot in row:
            if spot.is_loose or len(spot.above) == 1:
                below |= {each: spot for each, _ in spot.above}


def _place_across(row: list[Spot]) -> None:
    """Each spot wants to be under what leads to it. Those that would overlap share the shift, by weight."""
    for spot in row:
        pulls = [(each.x, max(each.weight * pull, 1e-12)) for each, pull in spot.above]
        spot.weight = max((pull for _, pull in pulls), default=1 if spot.width else _ASIDE)
        strongest = [x for x, pull in pulls if pull == spot.weight]
        spot.x = (min(strongest) + max(strongest)) / 2 if strongest else 0
    row.sort(key=lambda spot: (round(spot.x), -spot.weight))
    # Measured from where it would stand if the row were packed tight, no spot may be left of the one before.
    packed, edge = [], 0.0
    groups: list[tuple[float, float, int]] = []  # shift, weight, size
    for spot in row:
        packed.append(edge + spot.width / 2)
        edge += spot.width + GAP_ACROSS
        shift, weight, size = spot.x - packed[-1], spot.weight, 1
        while groups and groups[-1][0] > shift:
            other_shift, other_weight, other_size = groups.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        groups.append((shift, weight, size))
    shifts = (shift for shift, _, size in groups for _ in range(size))
    for spot, place, shift in zip(row, packed, shifts, strict=True):
        spot.x = round(place + shift)
