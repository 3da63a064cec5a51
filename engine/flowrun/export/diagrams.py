"""Mermaid to SVG, with merman: native code that needs no browser and no network."""

import json
import re
from dataclasses import dataclass
from xml.etree import ElementTree

from flowrun.export.fonts import sans
from flowrun.export.languages import RIGHT_TO_LEFT, Language
from flowrun.export.palette import ACCENT, INK, LINE, MUTED, NAVY, WASH
from flowrun.export.tables import TEXT_WIDTH

_MAX_HEIGHT = 560
_SERIES = ["8DB9DC", "F0C674", "9CCFB8", "E5A193", "B9B0DA", "C4CCD4", "CFDD9A", "E8B8D2"]
_OPTIONS = {
    "svg": {"pipeline": "resvg-safe"},
    "resources": {"profile": "constrained"},
    "site_config": {
        "theme": "base",
        "look": "classic",
        "htmlLabels": False,
        "flowchart": {"nodeSpacing": 30, "rankSpacing": 36},
        "gantt": {"useWidth": 760, "fontSize": 13, "sectionFontSize": 13},
        "themeVariables": {
            "useGradient": False,
            "primaryColor": "#E6EFF7",
            "primaryBorderColor": f"#{ACCENT}",
            "primaryTextColor": f"#{INK}",
            "secondaryColor": f"#{WASH}",
            "tertiaryColor": f"#{WASH}",
            "clusterBorder": f"#{LINE}",
            "lineColor": f"#{MUTED}",
            "edgeLabelBackground": "#FFFFFF",
            "pieStrokeColor": "#FFFFFF",
            "pieOuterStrokeWidth": "0",
            "pieOpacity": "1",
            "xyChart": {
                "backgroundColor": "#FFFFFF",
                "plotColorPalette": ",".join(f"#{colour}" for colour in (ACCENT, _SERIES[1], NAVY, *_SERIES[2:])),
            },
            **{f"pie{number}": f"#{colour}" for number, colour in enumerate(_SERIES, 1)},
            **{f"cScale{number}": f"#{colour}" for number, colour in enumerate(_SERIES)},
        },
    },
}


@dataclass(frozen=True)
class Drawing:
    svg: bytes
    width: float
    """Points on the page."""
    height: float
    depth: float = 0
    """How far a formula reaches below the baseline."""


class NotDrawn(Exception):
    """Why a diagram or formula must be shown as its source."""

    def warning(self, what: str) -> str:
        return f"{what} is shown as its source: {self}"


def draw_diagram(source: str, language: Language) -> Drawing:
    if RIGHT_TO_LEFT.search(source):
        # WeasyPrint sets the text of an SVG one letter at a time, from the left.
        raise NotDrawn("right-to-left labels cannot be drawn")
    try:
        import merman  # type: ignore[import-untyped,import-not-found,unused-ignore]
    except (ImportError, OSError):
        raise NotDrawn("drawing it needs the merman package; run: pip install merman") from None
    try:
        svg = ElementTree.fromstring(merman.Merman().render_svg(source, json.dumps(_OPTIONS)))
        _, _, width, height = map(float, svg.attrib["viewBox"].split())
        # Labels are set in 16 px; on the page they are to be about 9 pt.
        scale = min(0.56, TEXT_WIDTH / width, _MAX_HEIGHT / height)
    except (merman.MermanError, ElementTree.ParseError, KeyError, ValueError, ZeroDivisionError) as error:
        raise NotDrawn(" ".join(str(getattr(error, "message", error)).split())[:200]) from None
    for element in svg.iter():
        _disarm(element)
        if element.tag.endswith(("}text", "}tspan")):
            element.set("style", f"{element.get('style', '')};font-family:{sans(language)}".lstrip(";"))
        elif element.get("class") == "background":
            # An edge's label hides the line behind it.
            element.set("style", "opacity:1;fill:#fff;stroke:none")
    svg.attrib.pop("style", None)
    svg.attrib.update(width=str(width), height=str(height))
    return Drawing(ElementTree.tostring(svg), width * scale, height * scale)


def _disarm(element: ElementTree.Element) -> None:
    """A diagram may name links and pictures; it keeps only its references to its own parts."""
    for name, value in list(element.attrib.items()):
        if name.endswith("href") and not value.startswith("#"):
            del element.attrib[name]
    element.tag = re.sub(r"\}(a|image)$", "}g", element.tag)
