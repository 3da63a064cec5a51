"""LaTeX to MathML, from which the PDF's drawings and Word's equations are both made."""

import re
from html import unescape
from xml.etree.ElementTree import Element

from flowrun.export.diagrams import NotDrawn
from flowrun.export.reading import printable
from flowrun.export.syntax import MAX_FORMULA

BRACKETS = dict(zip("([{|‖⟨⌊⌈", ")]}|‖⟩⌋⌉", strict=True))
_MAX_DEPTH = 28
"""The time to lay a formula out doubles with each level of brackets, so those count for four."""


def to_mathml(latex: str, display: bool) -> Element:
    from latex2mathml.converter import convert_to_element

    if len(latex) > MAX_FORMULA:
        raise NotDrawn(f"it has over {MAX_FORMULA:,} characters")
    latex = re.sub(r"(?<=\\begin\{)aligned|(?<=\\end\{)aligned", "align*", latex)
    try:
        mathml = convert_to_element(latex, display="block" if display else "inline")
    except Exception as error:  # noqa: BLE001 - the library's errors share no base
        raise NotDrawn(type(error).__name__) from None
    del mathml.attrib["xmlns"]
    for element in mathml.iter():
        element.text = element.text and printable(unescape(element.text))
        if element.tag != "mtext" and re.fullmatch(r"\\[A-Za-z]+", element.text or ""):
            raise NotDrawn(f"unknown command {element.text}")
    _group_matrices(mathml, 0)
    return mathml


def _group_matrices(element: Element, depth: int) -> None:
    """Put each matrix in a row with its own brackets, which would else grow with all that stands beside it."""
    if any(child.text in BRACKETS for child in element):
        depth += 3
    if depth > _MAX_DEPTH:
        raise NotDrawn("it is nested too deeply")
    for child in element:
        _group_matrices(child, depth + 1)
    for index in reversed(range(1, len(element))):
        if element[index].tag == "mtable" and (opening := element[index - 1].text) in BRACKETS:
            is_closed = index + 1 < len(element) and element[index + 1].text == BRACKETS[opening or ""]
            end = index + 2 if is_closed else index + 1
            row = Element("mrow")
            row.extend(element[index - 1 : end])
            element[index - 1 : end] = [row]
