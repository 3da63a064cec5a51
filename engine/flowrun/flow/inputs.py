"""Fits the values that a caller gives to a flow's declared inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flowrun.errors import NodeError, UsageError
from flowrun.flow.data import preview
from flowrun.flow.model import Flow
from flowrun.flow.sandbox import Sandbox
from flowrun.flow.schemas import violations
from flowrun.hints import suggest


def bind_inputs(flow: Flow, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every input's value. Null stands for the default, and a choice may be in any letter case."""
    inputs = {}
    for name, value in given.items():
        if name not in flow.inputs:
            if not flow.open_inputs:
                raise UsageError(f'"{flow.id}" has no input "{name}"; {suggest(name, flow.inputs)}')
            inputs[name] = value
    for name, schema in flow.inputs.items():
        if name in flow.required and name not in given:
            raise UsageError(f'"{flow.id}" needs the input "{name}". {schema.get("description", "")}'.strip())
        if given.get(name) is None and "default" in schema:
            inputs[name] = schema["default"]
        elif name in given:
            inputs[name] = _fit(name, given[name], schema)
    return inputs


def _fit(name: str, value: Any, schema: dict[str, Any]) -> Any:
    choices = [choice for choice in schema.get("enum", ()) if isinstance(choice, str)]
    if choices and isinstance(value, str) and value not in choices:
        for choice in choices:
            if choice.casefold() == value.strip().casefold():
                return choice
        raise UsageError(f"{name} cannot be {preview(value)}; {suggest(value, choices)}")
    if problems := violations(value, schema):
        raise UsageError(f"input {name}: {problems[0]}")
    return value


@dataclass
class _Inputs:
    values: Mapping[str, Any]
    sandbox: Sandbox

    def lookup(self, name: str) -> Any:
        return self.values.get(name)

    def hold(self, maker: object, size: int) -> None:
        """A condition's value is not kept."""


async def check_requirements(flow: Flow, inputs: Mapping[str, Any], sandbox: Sandbox) -> None:
    for requirement in flow.requirements:
        try:
            met = await requirement.condition.evaluate(_Inputs(inputs, sandbox))
        except NodeError as error:
            raise UsageError(f'a requirement of "{flow.id}" cannot be checked: {error}') from None
        if not met:
            raise UsageError(requirement.message)
