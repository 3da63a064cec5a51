from flowrun.models import Item, Material, Message, ToolCall, ToolSpec


def obj(required=None, **properties):
    return {"type": "object", "properties": properties, "required": list(properties) if required is None else required}


def array(items, **limits):
    return {"type": "array", "items": items, **limits}


def passage_id(number):
    return f"src_3fa9c1d2.{number}"


def passages(count, size=400, name="passages", first=1):
    words = "the river rose over the old stone bridge " * (size // 41 + 1)
    numbers = range(first, first + count)
    return Material(name, tuple(Item(words[:size], passage_id(number), f"Page {number // 5}") for number in numbers))


TEXT = {"type": "string"}
CITATION = {"type": "string", "format": "passage-id"}
VERDICT = obj(verdict=TEXT)
CLAIMS = obj(claims=array(obj(text=TEXT, cites=array(CITATION, minItems=1))))
TOOLS = (ToolSpec("fetch_url", "Read a page.", obj(["url"], url=TEXT, query=TEXT)),)
TOOL_TURNS = (
    Message("assistant", tool_calls=(ToolCall("one", "fetch_url", {"url": "https://example.org"}),)),
    Message("tool", material=(passages(2),), call_id="one"),
)
