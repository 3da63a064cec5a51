"""Pure nodes for literals, variables, objects, lists, numbers and logic, and the code node."""

import locale
import math
import operator
from collections.abc import Callable
from datetime import datetime
from typing import Any

from flowrun.editor.drawing import Box
from flowrun.editor.kinds.declare import PURE, kind
from flowrun.editor.meter import meter_of
from flowrun.editor.values import (
    ITEM_SIZE,
    as_list,
    as_name,
    as_object,
    bounded,
    keys_of,
    look_up,
    parse_leniently,
    text,
)
from flowrun.editor.visit import Visit
from flowrun.errors import NodeError
from flowrun.flow.data import MAX_DEPTH, check_size, json_type, preview
from flowrun.hints import suggest

_LITERALS = "literal_string literal_number literal_boolean literal_json literal_array json_schema"
_BARE = " bare"  # no author's pin: holds a pipeline value that is no object, which code takes as its `_input`
# For a node whose result may be any object, so that any of its keys can be wired.
_ANY_KEY: dict[str, Any] = {"own_outputs": lambda box: None}
_ZEROS: dict[str, Any] = {"boolean": False, "number": 0, "string": "", "array": [], "object": {}}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "modulo": operator.mod,
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@kind(_LITERALS, PURE, outputs="value", is_literal=True)
def literal(visit: Visit) -> Any:
    return {"value": visit.box.data.get("literalValue")}


@kind("tools_allowlist", PURE, outputs="tools", is_literal=True)
def tools_allowlist(visit: Visit) -> Any:
    return {"tools": list(dict.fromkeys(filter(None, map(as_name, as_list(visit.box.data.get("literalValue"))))))}


def _variable(visit: Visit, name: str, missing: Any = None) -> Any:
    return look_up(visit.step.scope.variables, name.strip().split(".", MAX_DEPTH), missing)


@kind("get_var", PURE, "name default", "value", variables=lambda box: [box.written("name")])
def get_var(visit: Visit) -> Any:
    return {"value": _variable(visit, visit.text("name"), visit.get("default"))}


def _declared_name(box: Box) -> str:
    return as_name(box.config("literalValue").get("name", box.data.get("literalValue")))


@kind("var_decl bool_var", PURE, outputs="name value", variables=lambda box: [_declared_name(box)])
def declared_variable(visit: Visit) -> Any:
    name, declared = _declared_name(visit.box), visit.box.config("literalValue")
    wanted = "boolean" if visit.box.kind.name == "bool_var" else as_name(declared.get("type"))
    candidates = (_variable(visit, name), declared.get("default"), _ZEROS.get(wanted))
    fitting = (each for each in candidates if json_type(each).replace("integer", "number") == wanted)
    return {"name": name, "value": next(fitting, candidates[0])}


@kind("get_context", PURE, outputs="context task messages", variables=lambda box: ["context"])
def get_context(visit: Visit) -> Any:
    context = as_object(_variable(visit, "context"))
    return {"context": context, "task": text(context.get("task") or ""), "messages": as_list(context.get("messages"))}


@kind("get", PURE, "object key default", "value")
def get(visit: Visit) -> Any:
    value = look_up(visit.get("object"), keys_of(visit.text("key")))
    return {"value": visit.get("default") if value is None else value}


def _typed(visit: Visit, pin: str, empty: Any) -> Any:
    value = visit.get(pin, empty)
    if not isinstance(value, type(empty)):
        raise NodeError(f'its pin "{pin}" must be an {json_type(empty)}, not {preview(value)}')
    return value


@kind("set", PURE, "object key value", **_ANY_KEY)
def set_key(visit: Visit) -> Any:
    source, key = _typed(visit, "object", {}), visit.text("key")
    *path, last = key.split(".", MAX_DEPTH)
    result = holder = dict(source)
    for name in path:
        holder[name] = dict(as_object(holder.get(name)))
        holder = holder[name]
    holder[last] = visit.get("value")
    return visit.built(result, [source, key, *path, holder[last]])


@kind("merge", PURE, "a b", **_ANY_KEY)
def merge(visit: Visit) -> Any:
    a, b = _typed(visit, "a", {}), _typed(visit, "b", {})
    return visit.built(a | b, [a, b])


def _pins(box: Box) -> list[str]:
    return [*box.inputs, *box.wires, *box.defaults]


@kind("make_object", PURE, own_inputs=True, undeclared_inputs=True, own_outputs=_pins)
def make_object(visit: Visit) -> Any:
    result = {name: value for name, value in visit.pins.items() if not name.startswith("_")}
    return visit.built(result, [*result, *result.values()])


def _selected(box: Box) -> list[str]:
    return list(filter(None, map(as_name, as_list(box.config("breakConfig").get("selectedPaths")))))


@kind("break_object", PURE, "object", "", own_outputs=_selected)
def break_object(visit: Visit) -> Any:
    source = visit.get("object")
    if isinstance(source, str):
        parsed = visit.built(parse_leniently(source))
        source = parsed if isinstance(parsed, dict | list) else {"value": parsed}
    return {path: look_up(source, path.split(".")) for path in _selected(visit.box)}


@kind("make_array", PURE, own_inputs=True)
def make_array(visit: Visit) -> Any:
    items = [item for item in visit.in_order() if item is not None]
    return visit.built(items, items)


@kind("array_concat", PURE, own_inputs=True)
def array_concat(visit: Visit) -> Any:
    lists = [as_list(each) for each in visit.in_order()]
    check_size(ITEM_SIZE * sum(map(len, lists)))
    return visit.built([item for each in lists for item in each], lists)


@kind("array_length", PURE, "array")
def array_length(visit: Visit) -> int:
    return len(visit.pins["array"]) if isinstance(visit.get("array"), list) else 0


@kind("array_append", PURE, "array item")
def array_append(visit: Visit) -> Any:
    items, item = as_list(visit.get("array")), visit.get("item")
    return visit.built([*items, item], [items, item])


@kind("get_element", PURE, "array index default", "result found")
def get_element(visit: Visit) -> Any:
    items, index = visit.get("array"), visit.whole("index", 0)
    found = isinstance(items, list) and -len(items) <= index < len(items)
    return {"result": items[index] if found else visit.get("default"), "found": found}


@kind("array_map", PURE, "items key")
def array_map(visit: Visit) -> Any:
    items, key = _typed(visit, "items", []), visit.text("key")
    return visit.built([item.get(key) if isinstance(item, dict) else item for item in items], [items])


@kind("array_filter", PURE, "items key value")
def array_filter(visit: Visit) -> Any:
    items, key, wanted = bounded(_typed(visit, "items", [])), visit.text("key"), bounded(visit.get("value"))
    return visit.built([item for item in items if (item.get(key) if isinstance(item, dict) else item) == wanted])


@kind(" ".join(_ARITHMETIC), PURE, "a b", bare=("a",))
def arithmetic(visit: Visit) -> float:
    name = visit.box.kind.name
    divides = name in ("divide", "modulo")
    a, b = visit.number("a", 0), visit.number("b", 1 if divides else 0)
    if divides and not b:
        raise NodeError(f"{a:g} cannot be divided by zero")
    if not math.isfinite(result := _ARITHMETIC[name](a, b)):
        raise NodeError(f"the result for {a:g} and {b:g} is too large a number")
    return result


@kind("compare", PURE, "a op b", bare=("a",))
def compare(visit: Visit) -> bool:
    if (name := visit.text("op", "==")) not in _COMPARISONS:
        raise NodeError(f"there is no comparison {preview(name)}; {suggest(name, _COMPARISONS)}")
    a, b = visit.get("a"), visit.get("b")
    if isinstance(a, dict | list) and isinstance(b, dict | list):
        bounded(min(a, b, key=len))  # comparing goes no further than either of them does
    try:
        return bool(_COMPARISONS[name](a, b))
    except TypeError:
        return False


@kind("not", PURE, "value", bare=("value",))
def not_(visit: Visit) -> bool:
    return not visit.get("value")


@kind("and or", PURE, "a b", bare=("a",))
def connective(visit: Visit) -> bool:
    return (all if visit.box.kind.name == "and" else any)([visit.get("a"), visit.get("b")])


@kind("coalesce", PURE, own_inputs=True, **_ANY_KEY)
def coalesce(visit: Visit) -> Any:
    return next((value for value in visit.in_order() if value is not None), None)


@kind("system_datetime", PURE, outputs="iso timezone utc_offset_minutes locale")
async def system_datetime(visit: Visit) -> Any:
    now = datetime.now().astimezone()
    offset = now.utcoffset()
    reading = {
        "iso": now.isoformat(),
        "timezone": now.tzname() or "",
        "utc_offset_minutes": int(offset.total_seconds() // 60) if offset else 0,
        "locale": locale.setlocale(locale.LC_CTYPE).partition(".")[0],
    }
    return await visit.step.note("clock", reading)


@kind(
    "code",
    PURE,
    "permissions",
    "output result success execution",
    own_inputs=True,
    undeclared_inputs=True,
    bare=(_BARE,),
    **_ANY_KEY,
)
async def code(visit: Visit) -> Any:
    box, step = visit.box, visit.step
    assert box.code
    if as_name(visit.get("permissions")).lower() == "full_access":
        raise NodeError('code always runs in the sandbox; set "permissions" to "sandbox"')
    sees_all = "_input" in box.code.names
    given = {
        pin: value for pin, value in visit.pins.items() if pin != "permissions" and (sees_all or pin in box.inputs)
    }
    result, size = await box.code.run(step.sandbox, {"_given": given.get(_BARE, given)})
    meter_of(step).hold(step, box, result, size=size)
    return result
