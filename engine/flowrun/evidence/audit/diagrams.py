"""The text that one line of a Mermaid diagram shows."""

import html
import re

_UNSEEN = re.compile(
    r"(?:%%|---|(?:style|classDef|class|linkStyle|direction|dateFormat|axisFormat|tickInterval|config"
    r"|theme\w*)(?:[ :]|$)"
    r"|(?:graph|flowchart)(?: +\w\w)? *(?:;? *$)|end$|\w+Diagram(?:-v2)?$|(?:gantt|timeline|mindmap|journey)$"
    r"|quadrantChart$|\w+-beta(?: horizontal)?$|xychart$)"
)
_KEYWORD = re.compile(
    r"^(?:(?:graph|flowchart) +\w\w *;|pie(?: +showData)?|title|section|subgraph|participant|actor|[xy]-axis|bar|line"
    r"|quadrant-\d|[Nn]ote (?:over|left of|right of))(?: +title)?(?= |\[|$)"
)
_AXIS_RANGE = re.compile(r"(?<![\d.])-?[\d.]+ *--> *-?[\d.]+$")
_POSITION = re.compile(r": *\[ *[01](?:\.\d+)? *, *[01](?:\.\d+)? *\]$")
_NODE_ID = re.compile(r"(?:^|(?<=[>|&;-])|(?<=[>|&;-] ))\w+(?=[\[({])")
_SYNTAX = re.compile(r"<br ?/?>|\\n|:::\w+|<?[-=.]{2,}[>ox]{0,2}|->>?|[\[\](){}|\"`;]")
_ENTITY = re.compile(r"&?#(\w+);")


def label(line: str) -> str:
    """Whatever is not known to be syntax counts as shown."""
    line = line.strip()
    if _UNSEEN.match(line):
        return ""
    line = _ENTITY.sub(lambda code: html.unescape(f"&#{code[1]};" if code[1].isdigit() else f"&{code[1]};"), line)
    if "-axis" in line:
        line = _AXIS_RANGE.sub("", line)
    if line.startswith(("bar", "line", "x-axis")) or re.fullmatch(r"[^,]+,[^,]+,[\d.]+", line):
        line = line.replace(",", ", ")  # a series, not thousands
    line = _NODE_ID.sub("", _KEYWORD.sub("", _POSITION.sub("", line)))
    parts = (part.strip() for part in _SYNTAX.split(line))
    return " · ".join(part for part in parts if re.search(r"\w", part) and not re.fullmatch(r"[A-Za-z]\d*", part))
