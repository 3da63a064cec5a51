"""Draws a flow, as Mermaid or as SVG. Both show the same outline."""

from flowrun.flow.graph.mermaid import to_mermaid
from flowrun.flow.graph.outline import outline
from flowrun.flow.graph.svg import to_svg

__all__ = ["outline", "to_mermaid", "to_svg"]
