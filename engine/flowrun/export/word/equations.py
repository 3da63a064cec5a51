"""LaTeX as Word's own equations (Office Math), which a person can edit."""

from html import escape
from xml.etree.ElementTree import Element

from flowrun.export.diagrams import NotDrawn
from flowrun.export.mathml import BRACKETS, to_mathml

_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_LARGE_OPERATORS = frozenset("∑∏∐∫∬∭∮⋀⋁⋂⋃⨁⨂")
_RELATIONS = frozenset("=≠≈≡<>≤≥→⇒∈×")
_ACCENTS = {"^": "\u0302", "~": "\u0303", "¯": "\u0304", "―": "\u0305", "˙": "\u0307", "¨": "\u0308", "→": "\u20d7"}
# The Office Math element for each MathML one, and the names of its arguments in MathML's order.
_LAYOUTS = {
    "mfrac": ("f", "num", "den"),
    "msub": ("sSub", "e", "sub"),
    "msup": ("sSup", "e", "sup"),
    "msubsup": ("sSubSup", "e", "sub", "sup"),
    "munder": ("limLow", "e", "lim"),
    "mover": ("limUpp", "e", "lim"),
    "munderover": ("sSubSup", "e", "sub", "sup"),
}


def equation(latex: str, display: bool) -> str:
    xml = _tag("oMath", _row(list(to_mathml(latex, display))))
    return _tag("oMathPara", xml) if display else xml


def _tag(name: str, content: str = "") -> str:
    return f"<m:{name}>{content}</m:{name}>"


def _settings(name: str, **values: str) -> str:
    return _tag(f"{name}Pr", "".join(f'<m:{key} m:val="{escape(value)}"/>' for key, value in values.items()))


def _row(elements: list[Element]) -> str:
    parts = []
    if len(elements) > 1 and elements[0].text in _RELATIONS:
        # The second column of aligned equations. LibreOffice wants something on each side of a relation.
        parts.append(_tag("r", _tag("rPr", "<m:nor/>") + _tag("t", "\u200b")))
    for index, element in enumerate(elements):
        if element.tag in _LAYOUTS and len(element) > 1 and element[0].text in _LARGE_OPERATORS:
            # Word wants the operand inside the operator.
            parts.append(_large_operator(element, _row(elements[index + 1 :])))
            break
        parts.append(_element(element))
    return "".join(parts)


def _large_operator(element: Element, operand: str) -> str:
    limits = [_element(child) for child in element[1:]]
    lower, upper = ("", limits[0]) if element.tag in ("msup", "mover") else (*limits, "")[:2]
    settings = _settings(
        "nary",
        chr=element[0].text or "",
        limLoc="subSup" if element.tag.startswith("msu") else "undOvr",
        subHide=str(int(not lower)),
        supHide=str(int(not upper)),
    )
    return _tag("nary", settings + _tag("sub", lower) + _tag("sup", upper) + _tag("e", operand))


def _element(element: Element) -> str:
    tag, children = element.tag, list(element)
    if tag in _TOKENS or tag == "mspace":
        return _token(element)
    if tag == "mover" and len(children) == 2 and (accent := _ACCENTS.get(children[1].text or "")):
        return _tag("acc", _settings("acc", chr=accent) + _tag("e", _element(children[0])))
    if tag in ("munder", "mover") and len(children) == 2 and children[1].text in ("⏟", "⏞"):
        settings = _settings("groupChr", chr=children[1].text or "", pos="bot" if tag == "munder" else "top")
        return _tag("groupChr", settings + _tag("e", _element(children[0])))
    if tag == "mrow" and children and all(map(_is_upright_letter, children)):
        word = Element("mtext")
        word.text = "".join(element.itertext())
        return _token(word)
    if tag == "msub" and children and children[0].text in ("lim", "max", "min"):
        tag = "munder"
    if tag in _LAYOUTS and len(children) == len(_LAYOUTS[tag]) - 1:
        name, *arguments = _LAYOUTS[tag]
        settings = _settings("f", type="noBar") if element.get("linethickness") == "0" else ""
        return _tag(name, settings + "".join(map(_tag, arguments, map(_element, children))))
    if tag == "mphantom":
        return _token(Element("mspace"))
    if tag == "menclose":
        if element.get("notation") != "box":
            raise NotDrawn("a term in it is struck out")
        return _tag("borderBox", _tag("e", _row(children)))
    if tag == "msqrt":
        return _tag("rad", _settings("rad", degHide="1") + _tag("deg") + _tag("e", _row(children)))
    if tag == "mroot":
        return _tag("rad", _tag("deg", _row(children[1:])) + _tag("e", _row(children[:1])))
    if tag == "mtable":
        columns = max(map(len, children), default=0)
        rows = (
            [_row([part for part in cell if part.text or len(part)]) for cell in row] + [""] * (columns - len(row))
            for row in children
        )
        return _tag("m", "".join(_tag("mr", "".join(_tag("e", cell) for cell in row)) for row in rows))
    return _fenced(children) or _row(children)


def _is_upright_letter(element: Element) -> bool:
    return element.tag == "mi" and element.get("mathvariant") == "normal"


def _fenced(children: list[Element]) -> str:
    """Brackets that grow with what they hold: those of `\\left` and `\\right`, of matrices and of cases."""
    if len(children) < 2 or children[0].text not in BRACKETS:
        return ""
    if children[0].get("fence") != "true" and not (len(children) < 4 and children[1].tag == "mtable"):
        return ""
    opening, *inside = children
    closing = inside.pop().text if inside[-1].text in BRACKETS.values() else ""
    return _tag("d", _settings("d", begChr=opening.text or "", endChr=closing or "") + _tag("e", _row(inside)))


def _token(element: Element) -> str:
    text = "\u2002" if element.tag == "mspace" else element.text or ""
    is_name = text.isalpha() and (len(text) > 1 or element.get("mathvariant") == "normal")
    # LibreOffice reads names and lone brackets as its own formula syntax, unless they are marked as normal text.
    is_text = element.tag == "mtext" or is_name or text in ("(", ")", "[", "]", "|")
    style = _tag("rPr", "<m:nor/>") if is_text else ""
    font = '<w:rPr><w:rFonts w:ascii="Cambria Math" w:hAnsi="Cambria Math"/></w:rPr>'
    return _tag("r", f'{style}{font}<m:t xml:space="preserve">{escape(text, quote=False)}</m:t>')
