"""LaTeX to SVG, with ziamath."""

from functools import lru_cache
from xml.etree import ElementTree

from flowrun.export.diagrams import Drawing, NotDrawn
from flowrun.export.languages import CJK
from flowrun.export.mathml import to_mathml
from flowrun.export.palette import INK
from flowrun.export.tables import TEXT_WIDTH

_SIZE = 11
_STAND_IN = "⬛"
_ACCENTS = {"^": "\u0302", "~": "\u0303"}


@lru_cache(maxsize=256)
def draw_formula(latex: str, display: bool) -> Drawing:
    from ziamath.config import config
    from ziamath.zmath import Math, loadedfonts

    # Outlines in place, not shared symbols: WeasyPrint draws them faster and in the right position.
    config.svg2 = False
    # A formula that failed may have left the shared font set up for text, which would change this one's widths.
    loadedfonts["default"].language("math", "")  # type: ignore[no-untyped-call]
    mathml = to_mathml(latex, display)
    _set_stand_ins(mathml)
    _suit_operators(mathml)
    try:
        math = Math(mathml, size=_SIZE, margin=0.8)
        svg = math.svgxml()
    except Exception as error:  # noqa: BLE001 - the library has no error of its own for what it cannot lay out
        raise NotDrawn(type(error).__name__) from None
    if lacking := [c for c in "".join(mathml.itertext()) if c.isalnum() and not math.font.glyphindex(c)]:
        raise NotDrawn(f"the maths font has no {lacking[0]}")
    _replace_stand_ins(svg)
    svg.set("fill", f"#{INK}")
    _, top, width, height = map(float, svg.attrib["viewBox"].split())
    scale = min(1, TEXT_WIDTH / max(width, 1))
    if scale < 0.5 or height > TEXT_WIDTH:
        raise NotDrawn("it is too large for the page")
    return Drawing(ElementTree.tostring(svg), width * scale, height * scale, (top + height) * scale)


def _suit_operators(mathml: ElementTree.Element) -> None:
    for element in mathml.iter():
        if element.tag == "mo":
            element.text = _ACCENTS.get(element.text or "", element.text)
        elif element.tag.startswith(("msu", "munder")) and len(element) and element[0].tag == "mo":
            # Else ziamath takes a sum with limits to be of endless height, and grows the brackets around it to match.
            element[0].set("stretchy", "false")


def _set_stand_ins(mathml: ElementTree.Element) -> None:
    """The maths font has no CJK. A square holds each such character's place, and its colour says which it was."""
    for element in list(mathml.iter()):
        if element.text and CJK.search(element.text):
            text, element.tag, element.text = element.text, "mrow", None
            for character in text:
                child = ElementTree.SubElement(element, "mtext")
                child.text = character
                if CJK.match(character):
                    child.text = _STAND_IN
                    child.set("mathcolor", f"glyph-{ord(character)}")


def _replace_stand_ins(svg: ElementTree.Element) -> None:
    for element in svg.iter():
        if (fill := element.get("fill", "")).startswith("glyph-"):
            numbers = [float(word) for word in element.attrib["d"].split() if not word.isalpha()]
            left, right, bottom = min(numbers[::2]), max(numbers[::2]), max(numbers[1::2])
            size = (right - left) * 1.05
            element.tag, element.text = "text", chr(int(fill.removeprefix("glyph-")))
            element.attrib = {"x": f"{left:.2f}", "y": f"{bottom - size * 0.14:.2f}", "font-size": f"{size:.2f}"}
