"""What a kind's function is given: its box's pins, and the flow's variables and pipeline value."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flowrun.editor.drawing import Box, Route
from flowrun.editor.meter import meter_of
from flowrun.editor.values import ABSENT, as_number, text
from flowrun.errors import NodeError
from flowrun.flow.data import preview
from flowrun.nodes.data import set_var
from flowrun.run.interpreter import Step

# These are kept among a scope's names, so that they fork and join with it. No node's id starts with a space.
PIPELINE, LAST = " pipeline", " last"
# The keys that loops have added to the pipeline value since a fork; None once a step has replaced the value.
_ADDED = " added"


class Last(NamedTuple):
    """The box that execution left last."""

    box: Box
    exit: str
    result: Any


@dataclass(slots=True)
class Visit:
    """One evaluation of a box."""

    step: Step
    box: Box
    pins: dict[str, Any] = field(default_factory=dict)

    def get(self, pin: str, absent: Any = None) -> Any:
        return self.pins.get(pin, absent)

    def text(self, pin: str, absent: str = "", null: str = "") -> str:
        return text(self.pins.get(pin, absent), null)

    def number(self, pin: str, absent: float | None = None) -> float:
        value = self.pins.get(pin, absent)
        if (number := as_number(value)) is None:
            raise NodeError(f'its pin "{pin}" must be a number, not {preview(value)}')
        return number

    def whole(self, pin: str, otherwise: int) -> int:
        number = as_number(self.pins.get(pin))
        return otherwise if number is None else int(max(-(2**31), min(number, 2**31)))

    def in_order(self) -> list[Any]:
        """The values of the pins that the author declared, absent ones left out."""
        order = self.box.inputs or sorted(pin for pin in self.pins if self.box.is_fed(pin))
        return [self.pins[pin] for pin in order if pin in self.pins]

    def built(self, value: Any, parts: Sequence[Any] = ()) -> Any:
        """Count a list or object that the box has made, out of these parts if it shares any."""
        meter_of(self.step).hold(self.step, self.box, value, parts)
        return value

    @property
    def variables(self) -> dict[str, Any]:
        return {name: value for name, value in self.step.scope.variables.items() if not name.startswith("_")}

    async def assign(self, name: str, value: Any) -> None:
        keys = [key for key in name.strip().split(".") if key]
        if not keys or keys[0].startswith("_"):
            raise NodeError(f'{preview(name)} cannot name a variable; give a name that does not start with "_"')
        name = ".".join(keys)
        meter_of(self.step).hold(self.step, name, value, [name, value])
        await set_var.run(self.step, name=name, value=value)

    @property
    def pipeline(self) -> Any:
        return self.step.scope.names.get(PIPELINE, ABSENT)

    def pass_on(self, value: Any) -> None:
        names = self.step.scope.names
        names[PIPELINE], names[_ADDED] = value, None

    def add_to_pipeline(self, keys: dict[str, Any]) -> None:
        names, value = self.step.scope.names, self.pipeline
        base = value if isinstance(value, dict) else {"input": None if value is ABSENT else value}
        added = names.get(_ADDED)
        names[PIPELINE], names[_ADDED] = base | keys, None if added is None else added | keys

    async def concurrently(self, branches: Sequence[str], run: Callable[[Step, str], Awaitable[None]]) -> None:
        """Afterwards the pipeline value is what it would be if they had run one after another."""

        async def run_one(step: Step, branch: str) -> tuple[Any, dict[str, Any] | None]:
            step.scope.names[_ADDED] = {}
            await run(step, branch)
            return step.scope.names.get(PIPELINE), step.scope.names[_ADDED]

        names = self.step.scope.names
        before = {PIPELINE: self.pipeline, _ADDED: names.get(_ADDED)}
        ends = await self.step.concurrently(branches, run_one, merge=True)
        names.update(before)
        for value, added in ends:
            if added is None:
                self.pass_on(value)
            elif added:
                self.add_to_pipeline(added)

    @property
    def route(self) -> Route | None:
        last = self.step.scope.names.get(LAST)
        return (last.box.id, last.exit) if last else None

    def leave(self, exit_name: str, result: Any = None) -> None:
        self.step.scope.names[LAST] = Last(self.box, exit_name, result)

    def remembered(self, what: str, occasion: Any) -> Any:
        """What `remember` was last given for this box, if that was on the same occasion."""
        then, value = self.step.scope.names.get(f" {what} {self.box.id}", (ABSENT, None))
        return value if then == occasion else None

    def remember(self, what: str, occasion: Any, value: Any) -> None:
        self.step.scope.names[f" {what} {self.box.id}"] = occasion, value
