"""Checks a compact flow's edges, and works out which nodes can have run before each."""

from collections.abc import Collection
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from flowrun.flow.expressions import Report
from flowrun.flow.model import Flow, Node

# A chain is the flow's own (None), or one that a node runs: the ids of that owner and of the chain's first node.
Chain = tuple[str, str] | None


@dataclass
class Order:
    """Sets of nodes are bit masks, so that the largest flow is still checked at once."""

    bit: dict[str, int]
    chain: dict[str, Chain]
    before: dict[str, int]  # the nodes that each node may read
    within: dict[Chain, int]  # the nodes of a chain, and those nested in it whose outputs come out

    def inside(self, node: Node) -> int:
        """The nodes of its body."""
        mask = 0
        for start in node.exits.get(node.type.body.exit, []) if node.type.body else []:
            mask |= self.within.get((node.id, start), 0)
        return mask

    def enclosing(self, name: str) -> list[tuple[str, str]]:
        """The chains that hold a node, innermost first."""
        chains = []
        while chain := self.chain.get(name):
            chains.append(chain)
            name, _ = chain
        return chains


def keeps_body_apart(node: Node) -> bool:
    """Whether the body runs many times at once, so that there is no one value of its nodes to read afterwards."""
    return node.type.body is not None and node.type.body.repeats and node.type.body.concurrent


def analyse(flow: Flow, report: Report, max_depth: int, unplaced: Collection[str] = ()) -> Order | None:
    """None if the edges are at fault in a way that leaves no order. What `unplaced` nodes lack is known already."""
    ordered = _sort(flow, report)
    chain = _chains(flow, ordered, report, max_depth, unplaced) if ordered is not None else None
    if ordered is None or chain is None:
        return None
    reached = [node for node in ordered if node.id in chain]
    order = Order({node.id: 1 << index for index, node in enumerate(reached)}, chain, dict.fromkeys(chain, 0), {})
    for node in reversed(reached):
        mask = order.bit[node.id] | (0 if keeps_body_apart(node) else order.inside(node))
        order.within[chain[node.id]] = order.within.get(chain[node.id], 0) | mask
    for node in reached:
        body, inside = node.type.body, order.inside(node)
        so_far = order.before[node.id] | order.bit[node.id]
        for exit_name, targets in node.exits.items():
            for target in targets:
                if not body or exit_name != body.exit:
                    order.before[target] |= so_far if keeps_body_apart(node) else so_far | inside
                elif body.concurrent:
                    other_branches = inside ^ order.within[node.id, target]
                    order.before[target] |= so_far & ~other_branches
                else:  # a later pass can read what an earlier one gave
                    order.before[target] |= so_far | inside if body.repeats else so_far
    return order


def _sort(flow: Flow, report: Report) -> list[Node] | None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for node in flow.nodes.values():
        sorter.add(node.id)
        for targets in node.exits.values():
            for target in targets:
                sorter.add(target, node.id)
    try:
        return [flow.nodes[name] for name in sorter.static_order()]
    except CycleError as error:
        cycle = error.args[1]
        has_body = any(flow.nodes[name].type.body for name in cycle)
        remedy = "a body returns by itself, so remove the edge back" if has_body else "repeat with a while node"
        report(flow.nodes[cycle[0]].where, f"{' -> '.join(cycle[:12])} is a loop with no bound; {remedy}")
        return None


def _chains(
    flow: Flow, ordered: list[Node], report: Report, max_depth: int, unplaced: Collection[str]
) -> dict[str, Chain] | None:
    chain: dict[str, Chain] = {flow.entry: None} if flow.entry else {}
    depth: dict[Chain, int] = {None: 0}
    led_to = {target for node in ordered for targets in node.exits.values() for target in targets}
    remedy = "add one, or remove the node"
    if flow.entry in led_to:
        remedy = 'a flow starts at the first of its "nodes", so put it there, or add an edge'
    sound = True
    for node in ordered:
        body = node.type.body
        if body and body.exit not in node.exits and node.id not in unplaced:
            report(node.where, f'"{node.id}" has nothing to run; add an edge "{node.id}.{body.exit} -> …"')
        if node.id not in chain:
            if node.id not in led_to and node.id not in unplaced:
                report(node.where, f'"{node.id}" can never run: no edge leads to it; {remedy}')
            continue
        for exit_name, targets in node.exits.items():
            opens = body is not None and exit_name == body.exit
            for target in targets:
                wanted = (node.id, target) if opens else chain[node.id]
                if depth.setdefault(wanted, depth[chain[node.id]] + 1) > max_depth:
                    report(node.where, f"bodies are nested over {max_depth} deep here; flatten the flow")
                    return None
                if chain.setdefault(target, wanted) != wanted:
                    owner, _ = next(filter(None, (wanted, chain[target])))
                    problem = f'"{target}" is reached both from inside a body of "{owner}" and from elsewhere'
                    report(flow.nodes[target].where, f'{problem}; go on from "{owner}.done" instead')
                    sound = False
    return chain if sound else None
