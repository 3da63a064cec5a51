"""Making a reply fit its schema where code can, which spares a model call."""

import json
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from flowrun.flow.schemas import violations
from flowrun.models.apis.base import Json
from flowrun.models.request import PASSAGE_FORMAT
from flowrun.models.schemas import is_open, types
from flowrun.models.text import up_to_last_stop, without_thoughts


@dataclass
class Mender:
    """Drops what is surplus and settles spellings. It invents nothing.

    As a `last_resort` it also drops list items that are faulty or repeated, and cuts strings anywhere.
    """

    ids: Set[str]
    last_resort: bool = False
    unknown_ids: list[str] = field(default_factory=list)  # still in the value
    dropped_ids: int = 0

    def mend(self, value: Any, schema: Json) -> Any:
        if "anyOf" in schema and "properties" not in schema:
            return self._either(value, schema["anyOf"])
        kinds = types(schema)
        if isinstance(value, str) and kinds and "string" not in kinds:
            value = _unquoted(value)
        if isinstance(value, dict):
            return self._object(value, schema)
        if isinstance(value, list):
            return self._array(value, schema)
        return self._string(value, schema) if isinstance(value, str) else value

    def _fits(self, value: Any, schema: Json) -> tuple[Any, bool]:
        trial = Mender(self.ids, self.last_resort)
        value = trial.mend(value, schema)
        fits = not trial.unknown_ids and not violations(value, schema)
        if fits:
            self.dropped_ids += trial.dropped_ids
        return value, fits

    def _either(self, value: Any, options: list[Json]) -> Any:
        # An option that takes the value as it is comes before one that would drop some of its keys.
        keys = value.keys() if isinstance(value, dict) else set()
        for option in sorted(options, key=lambda option: len(keys - option.get("properties", {}).keys())):
            mended, fits = self._fits(value, option)
            if fits:
                return mended
        return self.mend(value, next((option for option in options if not violations(value, option)), {}))

    def _object(self, value: Json, schema: Json) -> Json:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties")
        mended = {}
        for name, member in value.items():
            # Strict modes spell a property that was left out as null.
            absent = member is None and name not in required and violations(None, properties.get(name, {}))
            if not absent and (name in properties or is_open(schema)):
                mended[name] = self.mend(member, properties.get(name, others if isinstance(others, dict) else {}))
        return mended

    def _array(self, value: list[Any], schema: Json) -> list[Any]:
        items = schema.get("items", {})
        if "prefixItems" in schema:
            return value
        if items.get("format") == PASSAGE_FORMAT:
            known = [id for each in value if (id := _bare(each)) in self.ids]
            if known or self.last_resort:
                self.dropped_ids += len(value) - len(known)
                value = list(dict.fromkeys(known))
        if self.last_resort:
            # With no item left, the list would say that there are none, which the model never said.
            value = [item for item, fits in (self._fits(item, items) for item in distinct(value)) if fits] or value
        elif schema.get("uniqueItems"):
            value = distinct(value)
        return [self.mend(item, items) for item in value[: schema.get("maxItems")]]

    def _string(self, value: str, schema: Json) -> str:
        if schema.get("format") == PASSAGE_FORMAT:
            if _bare(value) not in self.ids:
                self.unknown_ids.append(value)
            return _bare(value)
        if "</" in value:
            value = without_thoughts(value)
        if "enum" in schema and value not in schema["enum"]:
            spelt = (each for each in schema["enum"] if str(each).casefold() == value.strip().casefold())
            return next(spelt, value)
        if len(value) > (most := schema.get("maxLength", len(value))):
            whole = up_to_last_stop(value[: most + 1])
            if 0 < len(whole) <= most:
                return whole
            if self.last_resort:
                return value[: most - 1].rsplit(" ", 1)[0] + "…"
        return value


def completed(value: Any, schema: Json) -> Any:
    """A reply that was cut off, with an empty list for each one that it never reached."""
    if not isinstance(value, dict):
        return value
    lists = [
        name for name in schema.get("required", ()) if "array" in types(schema.get("properties", {}).get(name, {}))
    ]
    return value | {name: [] for name in lists if name not in value}


def has_content(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_content, value.values() if isinstance(value, dict) else value))
    return value is not None


def distinct(items: list[Any]) -> list[Any]:
    return list({json.dumps(item, sort_keys=True): item for item in items}.values())


def _bare(id: Any) -> str:
    return str(id).strip("[]() \n")


def _unquoted(value: str) -> Any:
    """A number, a boolean or a list that came as a string."""
    try:
        return from_json(value, allow_inf_nan=False)
    except ValueError:
        return value
