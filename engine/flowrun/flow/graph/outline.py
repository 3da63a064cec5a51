"""What a drawing shows: boxes joined by arrows, where a box with a body or a subflow holds more of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from flowrun.flow.model import NO_VERSION, Flow, Node, Program

# Past these, subflows stay closed and bodies are drawn as plain exits.
MAX_BOXES = 5000
MAX_DEPTH = 32
_PLAIN_EXITS = ("done", "exec-out")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(eq=False)
class Box:
    key: str  # FLOW/NODE, as a run's events name it
    title: str
    detail: str = ""
    tone: str = "plain"  # or model, tool, control, subflow, file
    stage: str = ""
    note: str = ""
    inside: "Panel | None" = None


@dataclass(frozen=True)
class Arrow:
    source: Box
    target: Box | None  # None: the chain ends, or goes on `elsewhere`
    label: str
    aside: bool  # not the usual way
    elsewhere: str = "end"


@dataclass
class Panel:
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)


def outline(program: Program, subflows: bool = False) -> Box:
    """The root flow as one box. With `subflows`, each subflow's nodes are shown inside the node that calls it."""
    root = program.root
    version = "" if root.version == NO_VERSION else root.version
    inside = _Outliner(program, subflows).flow(root, (root,), 0)
    return Box("", _short(root.id, 80), version, note=_short(root.description, 400), inside=inside)


def _short(text: str, length: int = 40) -> str:
    text = " ".join(_UNPRINTABLE.sub(" ", text[: 4 * length]).split())
    return text if len(text) <= length else text[: length - 1] + "…"


def _has_plain_exit(node: Node) -> bool:
    return any(name in _PLAIN_EXITS for name in node.type.exits[:1])


def _tone(node: Node) -> str:
    kind, roles = node.type, {pin.role for name, pin in node.type.pins.items() if name in node.pins}
    tones = {
        "subflow": "flow" in roles,
        "model": "model" in kind.needs,
        "file": "out" in kind.needs,
        "tool": "tool" in roles,
        "control": kind.body is not None or not _has_plain_exit(node),
    }
    return next((tone for tone, applies in tones.items() if applies), "plain")


def _detail(node: Node) -> str:
    named = [name for role in ("flow", "variable", "tool") for _, name in node.with_role(role)]
    facts = [node.type.name, *(named if len(named) == 1 else [])]
    if (body := node.type.body) and (body.concurrent or body.repeats):
        facts.append("all at once" if body.concurrent else "repeats")
    if isinstance(most := node.literal("max"), int):
        facts[-1] += f" up to {most:,} times"
    return _short(" · ".join(facts), 48)


class _Outliner:
    def __init__(self, program: Program, subflows: bool) -> None:
        self.program, self.room = program, MAX_BOXES if subflows else 0

    def flow(self, flow: Flow, callers: tuple[Flow, ...], depth: int) -> Panel:
        self.room -= len(flow.nodes)
        return self._chain(flow, [flow.entry] if flow.entry else [], set(), callers, depth)

    def _chain(self, flow: Flow, starts: list[str], drawn: set[str], callers: tuple[Flow, ...], depth: int) -> Panel:
        """A node stands in the outermost chain that reaches it. An editor's flow may reach it from others too."""

        def body(node: Node) -> str | None:
            """The exit whose chain is drawn inside the node."""
            kind = node.type.body
            is_own = kind and depth < MAX_DEPTH and not drawn.intersection(node.exits.get(kind.exit, ()))
            return kind.exit if kind and is_own else None

        names = [name for name in starts if name not in drawn]
        drawn.update(names)
        bodies = {}
        for name in names:
            node = flow.nodes[name]
            bodies[name] = body(node)
            onward = (each for exit_name, to in node.exits.items() if exit_name != bodies[name] for each in to)
            for target in onward:
                if target not in drawn:
                    drawn.add(target)
                    names.append(target)
        boxes = {name: _box(flow, flow.nodes[name]) for name in names}
        panel = Panel(list(boxes.values()))
        for name, box in boxes.items():
            node, inner = flow.nodes[name], bodies[name] and body(flow.nodes[name])
            if inner and node.exits.get(inner):
                box.inside = self._chain(flow, node.exits[inner], drawn, callers, depth + 1)
            elif (called := self._called(node, callers)) and depth < MAX_DEPTH:
                box.inside = self.flow(called, (*callers, called), depth + 1)
            panel.arrows += _arrows(node, boxes, inner)
        return panel

    def _called(self, node: Node, callers: tuple[Flow, ...]) -> Flow | None:
        flow = next((self.program.flows[name] for _, name in node.with_role("flow")), None)
        return flow if flow and flow not in callers and 0 < len(flow.nodes) <= self.room else None


def _box(flow: Flow, node: Node) -> Box:
    key = _UNPRINTABLE.sub("\ufffd", f"{flow.id}/{node.id}")
    # The editor numbers its nodes, and their labels say more.
    title = _short(node.description if node.description and re.fullmatch(r"node-\d+", node.id) else node.id)
    return Box(key, title, _detail(node), _tone(node), _short(node.stage, 24), _short(node.description, 400))


def _arrows(node: Node, boxes: dict[str, Box], body: str | None) -> Iterable[Arrow]:
    """Named exits that lead to the same node share an arrow."""
    ways: dict[tuple[str, bool, bool], list[str]] = {}
    for name, targets in node.exits.items():
        if name == body:
            continue
        is_plain = name in _PLAIN_EXITS
        aside = name == "error" or (_has_plain_exit(node) and not is_plain and not node.type.body)
        # A named exit that is wired to `end` is drawn too.
        for target in targets if targets or is_plain else [""]:
            ways.setdefault((target, is_plain, aside), []).append(name)
    for (target, is_plain, aside), names in ways.items():
        label = "" if is_plain else _short(", ".join(names))
        yield Arrow(boxes[node.id], boxes.get(target), label, aside, _short(target or "end"))
