"""Checks a person's answer before it enters the journal, where it cannot be taken back."""

from typing import Any

from flowrun.errors import UsageError
from flowrun.flow.data import json_type, preview
from flowrun.hints import suggest


def fit_answer(question: dict[str, Any], answer: Any) -> Any:
    if "value" in question:
        if problem := _unlike(question["value"], answer, "the answer"):
            raise UsageError(f"{problem}; keep the shape of the output under review")
        return answer
    if question.get("free_text", True):
        return answer
    for choice in question["choices"]:
        if choice.casefold() == str(answer).strip().casefold():
            return choice
    raise UsageError(f"{preview(answer)} is not one of the choices; {suggest(str(answer), question['choices'])}")


def _unlike(original: Any, edited: Any, path: str) -> str:
    kinds = {json_type(value).replace("integer", "number") for value in (original, edited)}
    if original is not None and len(kinds) > 1:
        return f"{path} must be a JSON {json_type(original)}, not {preview(edited)}"
    problems = []
    if isinstance(original, dict):
        problems = [
            _unlike(value, edited[key], f"{path}.{key}") if key in edited else f'{path} lacks "{key}"'
            for key, value in original.items()
        ]
    elif isinstance(original, list) and original:
        for index, item in enumerate(edited):
            # Items may be added, removed and moved, so each need only be like one of the originals.
            if all(_unlike(each, item, "") for each in original):
                return _unlike(original[0], item, f"{path}[{index}]")
    return next(filter(None, problems), "")
