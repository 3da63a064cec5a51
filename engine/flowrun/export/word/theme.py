"""The colours and fonts that Word offers to whoever edits the report, and their stand-ins on other machines."""

from flowrun.export.palette import ACCENT, AMBER, INK, LINE, MUTED, NAVY, WASH

_COLOURS = {"dk1": INK, "lt1": "FFFFFF", "dk2": NAVY, "lt2": WASH}
_COLOURS |= {f"accent{n}": colour for n, colour in enumerate((ACCENT, AMBER, NAVY, MUTED, LINE, INK), 1)}
_COLOURS |= {"hlink": ACCENT, "folHlink": ACCENT}
_FAMILIES = {"Calibri": "swiss", "Arial": "swiss", "Georgia": "roman", "Consolas": "modern"}


def font_table() -> str:
    return "".join(f'<w:font w:name="{name}"><w:family w:val="{kind}"/></w:font>' for name, kind in _FAMILIES.items())


def theme() -> str:
    colours = "".join(f'<a:{role}><a:srgbClr val="{colour}"/></a:{role}>' for role, colour in _COLOURS.items())
    fonts = "".join(
        f'<a:{role}><a:latin typeface="{name}"/><a:ea typeface=""/><a:cs typeface=""/></a:{role}>'
        for role, name in (("majorFont", "Georgia"), ("minorFont", "Calibri"))
    )
    fill = '<a:solidFill><a:schemeClr val="phClr"/></a:solidFill>'
    # The format wants three of each.
    shapes = {
        "fillStyleLst": fill,
        "lnStyleLst": f'<a:ln w="9525">{fill}</a:ln>',
        "effectStyleLst": "<a:effectStyle><a:effectLst/></a:effectStyle>",
        "bgFillStyleLst": fill,
    }
    formats = "".join(f"<a:{name}>{xml * 3}</a:{name}>" for name, xml in shapes.items())
    return (
        f'<a:themeElements><a:clrScheme name="Report">{colours}</a:clrScheme><a:fontScheme name="Report">{fonts}'
        f'</a:fontScheme><a:fmtScheme name="Report">{formats}</a:fmtScheme></a:themeElements>'
    )
