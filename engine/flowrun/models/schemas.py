"""A flow author's JSON Schema, rewritten for a provider's strict mode and sketched for a prompt."""

import json
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

from flowrun.models.apis.base import Json
from flowrun.models.request import PASSAGE_FORMAT

_DEEPEST = 10  # levels of objects and arrays that strict modes take
_MOST_PARTS = 5000
_LIMITS = {
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "above {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "pattern": "matching {}",
    "format": "as {}",
}


def inline(schema: Json) -> Json:
    """`schema` with its references written out. One that recurs, or leads nowhere, allows anything."""
    parts = 0

    def expand(part: Any, within: tuple[str, ...]) -> Json:
        nonlocal parts
        parts += 1
        if not isinstance(part, dict) or parts > _MOST_PARTS:
            return {}
        node = {key: value for key, value in part.items() if key not in ("$defs", "definitions", "$schema")}
        if reference := node.pop("$ref", None):
            target = {} if reference in within else _follow(schema, reference)
            return expand({**target, **node}, (*within, reference))
        if len(node.get("allOf", ())) == 1:
            return expand({**node.pop("allOf")[0], **node}, within)
        if "properties" in node:
            node["properties"] = {name: expand(value, within) for name, value in node["properties"].items()}
            node.setdefault("type", "object")
        if "items" in node:
            node["items"] = expand(node["items"], within)
        if isinstance(node.get("additionalProperties"), dict):
            node["additionalProperties"] = expand(node["additionalProperties"], within)
        if options := node.pop("oneOf", None) or node.get("anyOf"):
            node["anyOf"] = [expand(option, within) for option in options]
        return node

    return expand(schema, ("#",))


def _follow(root: Json, reference: str) -> Json:
    found: Any = root
    for key in reference.split("/")[1:]:
        found = found.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found if isinstance(found, dict) and reference.startswith("#/") else {}


def types(schema: Json) -> list[str]:
    found = schema.get("type", [])
    return [found] if isinstance(found, str) else list(found)


def citations(schema: Json) -> int:
    """At how many places a schema asks for a passage's id."""
    parts = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return (schema.get("format") == PASSAGE_FORMAT) + sum(map(citations, parts))


def citing_only(schema: Any, ids: Sequence[str]) -> Any:
    """`schema`, with each citation held to these ids wherever it stands."""
    if isinstance(schema, list):
        return [citing_only(part, ids) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == PASSAGE_FORMAT:
        return {"enum": [*ids, None], **schema}
    return {key: citing_only(part, ids) for key, part in schema.items()}


def without_citations(schema: Json) -> Json | None:
    """The part of a schema that can be met when there is no passage to cite; None if none can."""
    if not citations(schema):
        return schema
    impossible = {"type": "null"} if "null" in types(schema) else None
    if "anyOf" in schema:
        options = [option for option in map(without_citations, schema["anyOf"]) if option is not None]
        return {**schema, "anyOf": options} if options else None
    if "properties" in schema:
        properties = {name: without_citations(value) for name, value in schema["properties"].items()}
        if any(properties.get(name, {}) is None for name in schema.get("required", ())):
            return impossible
        return {**schema, "properties": {name: value for name, value in properties.items() if value is not None}}
    if "items" in schema:
        if (items := without_citations(schema["items"])) is not None:
            return {**schema, "items": items}
        return impossible if schema.get("minItems") else {**schema, "maxItems": 0}
    return impossible


@dataclass
class Dialect:
    """Writes one schema the way that a server wants it. Constraints that it lacks move to the descriptions."""

    keywords: Set[str]
    all_required: bool
    ids: Sequence[str]  # to list for each citation; none: any string
    strict: bool = True  # turns False on meeting what strict modes cannot hold, such as an object with any keys

    def write(self, schema: Json) -> Json:
        listed = {"type": "string", "enum": list(self.ids)}
        if self.ids and citations(schema) > 1:
            return {**self._write(schema, {"$ref": "#/$defs/passage_id"}, 0), "$defs": {"passage_id": listed}}
        return self._write(schema, listed if self.ids else {}, 0)

    def _write(self, schema: Json, citation: Json, depth: int) -> Json:
        if citation and schema.get("format") == PASSAGE_FORMAT:
            return _nullable(citation) if "null" in types(schema) else citation
        written = {key: schema[key] for key in schema if key in ("type", "enum") or key in self.keywords}
        if "const" in schema:
            written["enum"] = [schema["const"]]
        if "enum" in written and "type" not in written and all(isinstance(each, str) for each in written["enum"]):
            written["type"] = "string"
        if note := _note(schema, self.keywords):
            written["description"] = note
        if "anyOf" in schema and "properties" not in schema:
            written["anyOf"] = [self._write(option, citation, depth) for option in schema["anyOf"]]
        if "array" in types(schema):
            written["items"] = self._write(schema.get("items", {}), citation, depth + 1)
        if "object" in types(schema):
            written |= self._members(schema, citation, depth + 1)
        if depth > _DEEPEST or not written.keys() & {"type", "enum", "anyOf"}:
            self.strict = False
        return written

    def _members(self, schema: Json, citation: Json, depth: int) -> Json:
        required = schema.get("required", [])
        properties = {name: self._write(value, citation, depth) for name, value in schema.get("properties", {}).items()}
        if is_open(schema):
            self.strict = False
            others = schema.get("additionalProperties") or True
            return {"properties": properties, "required": required, "additionalProperties": others}
        if self.all_required:
            properties = {name: value if name in required else _nullable(value) for name, value in properties.items()}
            required = list(properties)
        return {"properties": properties, "required": required, "additionalProperties": False}


def is_open(schema: Json) -> bool:
    """Whether an object is meant to hold keys besides those that it names."""
    unnamed = set(schema.get("required", ())) - set(schema.get("properties", ()))
    others = schema.get("additionalProperties", "properties" not in schema) is not False
    return others or bool(unnamed) or "patternProperties" in schema or "allOf" in schema


def _nullable(schema: Json) -> Json:
    return schema if "null" in types(schema) else {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}


def _note(schema: Json, enforced: Set[str] = frozenset()) -> str:
    limits = [words.format(schema[key]) for key, words in _LIMITS.items() if key in schema and key not in enforced]
    return "; ".join(filter(None, [str(schema.get("description", "")).rstrip("."), *limits]))


def sketch(schema: Json) -> str:
    """A schema in a fraction of the tokens, for a model that is held to it but never shown it."""
    if schema.get("format") == PASSAGE_FORMAT:
        shape, schema = "passage id", {"description": schema.get("description", "")}
    elif "enum" in schema or "const" in schema:
        shape = " | ".join(json.dumps(each, ensure_ascii=False) for each in schema.get("enum", [schema.get("const")]))
    elif "properties" in schema:
        required = schema.get("required", ())
        members = (
            f'"{name}"{"" if name in required else "?"}: {sketch(v)}' for name, v in schema["properties"].items()
        )
        shape = "{" + ", ".join(members) + "}"
    elif "anyOf" in schema:
        shape = " | ".join(map(sketch, schema["anyOf"]))
    elif schema.get("maxItems") == 0:
        return "[]"
    elif "items" in schema:
        shape = f"[{sketch(schema['items'])}, ...]"
    else:
        shape = " | ".join(types(schema)) or "any"
    return f"{shape} ({note})" if (note := _note(schema)) else shape
