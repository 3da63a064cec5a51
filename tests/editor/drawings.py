"""Writes flows in the editor's form from a short notation, with a node or a chain to a line.

sum add a<start.x b=2      a node: its id and type, a wire into `a`, and a default for `b`
pin   pin:string   pin~"value + 1"   >out   +key=JSON      a bare pin, its type, an expression, an output, data
exec                       execution pins on a node that is pure without them
start -> test.true -> end  execution wires; `test.true*3` carries a loop limit
"""

import json
import re
from itertools import pairwise

STEPS = """on_flow_start on_flow_end if switch sequence parallel loop for while set_var subflow llm_call agent
loop_limit answer_user ask_user emit_event wait_event wait_until
write_file write_pdf write_docx import_workspace_file""".split()  # noqa: SIM905
_ITEM = re.compile(r"\s*([+>]?)([\w.-]+)(?::(\w+))?([<=~]?)")


def draw(text, id="main", **keys):
    nodes, edges = [], []
    for line in filter(None, map(str.strip, text.splitlines())):
        if re.match(r"\S+ -> ", line):
            links = line.split(" -> ")
            edges += [_exec_edge(link, onward.partition(".")[0]) for link, onward in pairwise(links)]
        else:
            nodes.append(_node(*f"{line} ".split(" ", 2), edges))
    for node in nodes:
        exits = [
            edge["sourceHandle"] for edge in edges if (edge["source"], edge["targetHandle"]) == (node["id"], "exec-in")
        ]
        node["data"]["outputs"] += [{"id": name, "type": "execution"} for name in exits]
    return {"id": id, "entryNode": nodes[0]["id"], "nodes": nodes, "edges": edges, **keys}


def _exec_edge(link, target):
    link, _, limit = link.partition("*")
    source, _, handle = link.partition(".")
    edge = {"source": source, "sourceHandle": handle or "exec-out", "target": target, "targetHandle": "exec-in"}
    return edge | ({"data": {"loopLimit": {"max": int(limit)}}} if limit else {})


def _node(id, type, rest, edges):
    data = {"inputs": [], "outputs": [], "pinDefaults": {}, "pinExpressions": {}}
    is_exec = type in STEPS
    while item := _ITEM.match(rest):
        (mark, name, pin_type, how), rest, value = item.groups(), rest[item.end() :], None
        if how == "<":
            wire, rest = rest.split(" ", 1)
            source, handle = wire.split(".", 1)
            edges.append({"source": source, "sourceHandle": handle, "target": id, "targetHandle": name})
        elif how:
            value, end = json.JSONDecoder().raw_decode(rest)
            rest = rest[end:]
            (data if mark == "+" else data["pinDefaults" if how == "=" else "pinExpressions"])[name] = value
        pins = data["outputs" if mark == ">" else "inputs"]
        if name == "exec":
            is_exec = True
        elif mark != "+" and all(pin["id"] != name for pin in pins):
            pins.append({"id": name, "type": pin_type or "any"})
    assert not rest.strip(), rest
    data["inputs"] += [{"id": "exec-in", "type": "execution"}] * is_exec
    data["outputs"] += [{"id": "value", "type": "any"}] * (not data["inputs"] and not data["outputs"])
    return {"id": id, "type": type, "position": {"x": 0, "y": 0}, "data": data}


def save(folder, document):
    path = folder / f"{document['id']}.json"
    path.write_text(json.dumps(document, indent=1), "utf-8")
    return path


def documents_of(case):
    """A case's flow, then its subflows."""
    keys = {"functions": case["functions"]} if "functions" in case else {}
    return [draw(case["flow"], **keys), *(draw(text, id) for id, text in case.get("subflows", {}).items())]
