"""PowerPoint decks: each slide's title, text, tables, chart data and speaker's notes."""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from zipfile import ZipFile

from lxml import etree
from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel

from flowrun.evidence.readers.blocks import SUPERSCRIPT, Block, Content, table
from flowrun.evidence.readers.file import File
from flowrun.evidence.readers.xlsx import shown

_PARSER = etree.XMLParser(resolve_entities=False, no_network=True)
_LINK = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_TITLES = {"title", "ctrTitle"}
_PAGE_FURNITURE = {"sldNum", "ftr", "dt"}


class _Part:
    """One XML file of the archive, and the others that it links to. The part named "" is the archive itself."""

    def __init__(self, archive: ZipFile, name: str, opened: dict[str, "_Part"]) -> None:
        self._archive, self._name, self._opened = archive, name, opened

    @cached_property
    def xml(self) -> Any:
        return etree.fromstring(self._archive.read(self._name), _PARSER)

    @cached_property
    def shapes(self) -> list[Any]:
        return list(self.xml.iterfind("{*}cSld/{*}spTree/*"))

    @cached_property
    def links(self) -> dict[str, "_Part"]:
        """The parts that it links to, both by the link's id and by its kind, such as "slideLayout"."""
        folder, file = posixpath.split(self._name)
        try:
            listing = self._archive.read(posixpath.join(folder, "_rels", f"{file}.rels"))
        except KeyError:
            return {}
        found = {}
        for link in etree.fromstring(listing, _PARSER).iterfind("{*}Relationship"):
            name = posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            part = self._opened.setdefault(name, _Part(self._archive, name, self._opened))
            found[link.get("Id")] = found[posixpath.basename(link.get("Type"))] = part
        return found


def read(file: File) -> Content:
    deck = _Part(ZipFile(file.archive()), "", {}).links["officeDocument"]
    slides = [deck.links[listed.get(_LINK)] for listed in deck.xml.iterfind("{*}sldIdLst/{*}sldId")]
    blocks = (block._replace(place=f"slide {at}") for at, slide in enumerate(slides, 1) for block in _slide(slide))
    return Content(blocks, _text(_title(slides[0])) if slides else "")


def _slide(slide: _Part) -> list[Block]:
    title = _title(slide)
    blocks = list(_shapes([shape for shape in slide.shapes if shape is not title], slide))
    if notes := slide.links.get("notesSlide"):
        body = next((shape for shape in notes.shapes if _role(shape) == "body"), None)
        blocks += [Block("paragraph", line) for line in _text(body).splitlines()]
    # A slide's title is often its whole point, so one that stands alone is kept as text.
    if not any(block.text.strip() for block in blocks):
        return [Block("heading", "", 1), Block("paragraph", _text(title))]
    return [Block("heading", _text(title), 1), *blocks]


def _title(slide: _Part) -> Any:
    return next((shape for shape in slide.shapes if _role(shape) in _TITLES), None)


def _shapes(shapes: list[Any], slide: _Part) -> Iterator[Block]:
    for shape in sorted(shapes, key=lambda shape: _position(shape, slide)):
        if shape.find("{*}nvGrpSpPr") is not None:
            yield from _shapes(shape.findall("*"), slide)
        elif rows := shape.findall("{*}graphic/*/{*}tbl/{*}tr"):
            yield from table([_text(cell) for cell in row.iterfind("{*}tc")] for row in rows)
        elif (chart := shape.find("{*}graphic/*/{*}chart")) is not None:
            yield from _chart(slide.links[chart.get(_LINK)].xml)
        elif _role(shape) not in _PAGE_FURNITURE:
            lines = [line for line in _text(shape).split("\n") if line.strip()]
            yield from (Block("item", f"- {line}") if len(lines) > 1 else Block("paragraph", line) for line in lines)


def _role(shape: Any) -> str:
    """What a placeholder is for, or "" for any other shape."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return "" if placeholder is None else str(placeholder.get("type", "body"))


def _slot(shape: Any) -> str:
    """The number that ties a slide's placeholder to its layout's."""
    return str(shape.find("*/{*}nvPr/{*}ph").get("idx", "0")) if _role(shape) else ""


def _position(shape: Any, slide: _Part) -> tuple[float, float]:
    for placed in _inheritance(shape, slide):
        for corner in placed.xpath("(. | *)/*[local-name() = 'xfrm']/*[local-name() = 'off']"):
            return float(corner.get("y")), float(corner.get("x"))
    return 0, 0


def _inheritance(shape: Any, slide: _Part) -> Iterator[Any]:
    """A placeholder that was never moved stands where its layout puts it, or else where the layout's master does."""
    yield shape
    if not _role(shape) or not (layout := slide.links.get("slideLayout")):
        return
    for pattern in (other for other in layout.shapes if _slot(other) == _slot(shape)):
        yield pattern
        role = "title" if _role(pattern) in _TITLES else "body"
        yield from (other for other in layout.links["slideMaster"].shapes if _role(other) == role)


def _text(shape: Any, paragraphs: str = "{*}txBody/{*}p") -> str:
    """One paragraph to a line."""
    found = () if shape is None else shape.iterfind(paragraphs)
    return "\n".join("".join(map(_run, paragraph.iter("{*}r", "{*}fld", "{*}br"))) for paragraph in found)


def _run(run: Any) -> str:
    if etree.QName(run).localname == "br":
        return "\v"  # a break within a paragraph, as PowerPoint itself gives it
    text: str = run.findtext("{*}t", "")
    return text.translate(SUPERSCRIPT) if run.xpath("*/@baseline > 0") else text


def _chart(chart: Any) -> Iterator[Block]:
    """The values that a chart keeps a copy of, as one table for each of its plots."""
    yield Block("paragraph", _text(chart, "{*}chart/{*}title//{*}rich/{*}p"))
    for plot in chart.iterfind("{*}chart/{*}plotArea/*[{*}ser]"):
        series = sorted(plot.iterfind("{*}ser"), key=lambda each: int(each.find("{*}order").get("val")))
        categories = _points(plot.find("{*}ser"), "{*}cat")
        columns = [_points(each, "{*}val") for each in series]
        header = ["Category", *(each.findtext("{*}tx//{*}v", "") for each in series)]
        filled = sorted(set(categories).union(*columns))
        rows = ([column.get(at, "") for column in (categories, *columns)] for at in filled)
        yield from table([header, *rows])


def _points(series: Any, axis: str) -> dict[int, str]:
    """By index, since an empty cell has no point. Of categories in several levels, the innermost come first."""
    holder = series.find(f"{axis}//{{*}}pt/..")
    if holder is None:
        return {}
    points = {int(point.get("idx")): point.findtext("{*}v") for point in holder.iterfind("{*}pt")}
    if etree.QName(holder).localname not in ("numCache", "numLit"):
        return points
    return {at: _number(text, holder.findtext("{*}formatCode", "")) for at, text in points.items()}


def _number(text: str, style: str) -> str:
    """A chart holds its numbers as a workbook does: a date is a count of days."""
    try:
        number = float(text)
    except ValueError:  # such as "#N/A"
        return text
    return shown(from_excel(number) if is_date_format(style) else number, style)
