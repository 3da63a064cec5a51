"""Reads the values written in a compact flow: expressions in its text, and the files that it brings in."""

from collections.abc import Collection, Iterable
from typing import Any

from flowrun.flow.data import as_text
from flowrun.flow.declare import Pin, with_article
from flowrun.flow.expressions import UNREAD, parse_text
from flowrun.flow.files import MAX_NESTING, BadFile, Files, Unparsed, Where, check_name
from flowrun.flow.values import Array, Literal, Object, Template, Value

_MADE_TYPES: dict[type, str] = {Template: "string", Array: "array", Object: "object"}
_WRITTEN_OUT = ("flow", "variable", "code")


class ValueReader:
    def __init__(self, files: Files) -> None:
        self.files, self.fault = files, files.fault
        self.known: Collection[str] = ()
        # Texts such as "plan.title", which may be references without their braces.
        self.unbraced: dict[Where, str] = {}
        self._including: list[str] = []

    def pin(self, pin: Pin, data: Any, where: Where, written_out: bool = False) -> Value:
        value = self.value(data, where, templates=pin.role != "code")
        if value is UNREAD:
            return value
        if pin.lazy and pin.name == "condition":
            return self.condition(value, where)
        wanted, made = pin.schema.get("type"), _MADE_TYPES.get(type(value))
        if isinstance(value, Literal):
            problem = pin.misfit(value.value)
            if problem and wanted and isinstance(value.value, str):
                is_number = wanted in ("integer", "number") and value.value.replace(".", "", 1).isdigit()
                is_boolean = wanted == "boolean" and value.value.lower() in ("true", "false")
                problem += "; remove the quotes" if is_number or is_boolean else "; an expression goes in {{ }}"
        elif written_out or pin.role in _WRITTEN_OUT:
            problem = "must be written out, with no {{ }}"
        elif wanted and made and wanted != made:
            remedy = "; make it all one {{ }}, with nothing around it" if made == "string" else ""
            problem = f"must be {with_article(wanted)}, and this is {with_article(made)}{remedy}"
        else:
            problem = None
        if problem:
            self.fault(where, f'"{pin.name}" {problem}')
        if problem or pin.role:
            self.unbraced.pop(where, None)
        return UNREAD if problem else value

    def condition(self, value: Value, where: Where) -> Value:
        if value is not UNREAD and isinstance(getattr(value, "value", value), str | Template):
            self.fault(where, "this is text, and text is always true; put the whole condition in one {{ }}")
            self.unbraced.pop(where, None)
        return value

    def data(self, data: Any, where: Where) -> Any:
        """A value in which nothing is an expression; UNREAD if it is at fault."""
        value = self.value(data, where, templates=False)
        return value.value if isinstance(value, Literal) else UNREAD

    def value(self, data: Any, where: Where, templates: bool = True, depth: int = 0) -> Value:
        self.files.spend(where, 1 + (len(data) // 200 + 2 * data.count("{{") if isinstance(data, str) else 0))
        if depth > MAX_NESTING:
            self.files.stop(where, f"with its files brought in, this is nested over {MAX_NESTING} deep; flatten it")
        if isinstance(data, str):
            return self._text(data, where) if templates else Literal(data)
        if isinstance(data, dict) and "$file" in data:
            return self._include(data, where, templates, depth + 1)
        if not isinstance(data, dict | list):
            return Literal(data)
        items: Iterable[tuple[Any, Any]] = data.items() if isinstance(data, dict) else enumerate(data)
        values = {key: self.value(item, where / key, templates, depth + 1) for key, item in items}
        literals = {key: value.value for key, value in values.items() if isinstance(value, Literal)}
        if isinstance(data, list):
            return Literal(list(literals.values())) if len(literals) == len(data) else Array(tuple(values.values()))
        return Literal(literals) if len(literals) == len(data) else Object(values)

    def _text(self, text: str, where: Where) -> Value:
        root, dot, _ = text[:200].removeprefix("$").partition(".")
        if dot and root in self.known:
            self.unbraced[where] = text
        return parse_text(text, where, self.known, self.fault, self._origin)

    def _origin(self, where: Where) -> str:
        self.files.spend(where)
        if where.offset is None:
            return f"{where.file}: " if self._including else ""
        place = self.files.locate(where, "")
        return f"{where.file}:{place.line}:{place.column}: "

    def _include(self, data: dict[str, Any], where: Where, templates: bool, depth: int) -> Value:
        """A file reads as if it were written in place. Several are joined as paragraphs of one text."""
        names = data["$file"] if isinstance(data["$file"], list) else [data["$file"]]
        if len(data) > 1 or not names or not all(isinstance(name, str) for name in names):
            self.fault(where, 'write {"$file": "prompts/name.md"}, or a list of such names, and no other key')
            return UNREAD
        parts = [self._file(name, where / "$file", templates, depth) for name in names]
        if len(parts) == 1:
            return parts[0]
        texts = [as_text(part.value) for part in parts if isinstance(part, Literal)]
        if len(texts) == len(parts):
            return Literal("\n\n".join(texts))
        if not templates:
            return UNREAD
        return Template(tuple(each for part in parts for each in (Literal("\n\n"), part))[1:])

    def _file(self, name: str, where: Where, templates: bool, depth: int) -> Value:
        try:
            if "{{" in name:
                raise BadFile("a file's name must be written out, with no {{ }}; to choose one, use a preset node")
            name = check_name(name)
            if name in self._including:
                raise BadFile(f"{name} includes itself: {' -> '.join([*self._including, name])}; remove this $file")
            is_json = name.lower().endswith(".json")
            content = self.files.json(name) if is_json else self.files.text(name).rstrip()
        except BadFile as error:
            self.fault(where, str(error))
            return UNREAD
        except Unparsed:
            return UNREAD
        self._including.append(name)
        value = self.value(content, Where(name, offset=None if is_json else 0), templates, depth)
        self._including.pop()
        return value
