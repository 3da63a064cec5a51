"""How one of the editor's node types is declared."""

from collections.abc import Callable
from typing import Any, TypeVar

from flowrun.editor.drawing import Kind, Manner

T = TypeVar("T")
PURE, PLAIN, EFFECT, CONTROL = Manner.PURE, Manner.PLAIN, Manner.EFFECT, Manner.CONTROL
KINDS: dict[str, Kind] = {}


def kind(names: str, manner: Manner, inputs: str = "", outputs: str = "result", **more: Any) -> Callable[[T], T]:
    """Declare a function as the kinds of these names. Names and pins are separated by spaces; the rest is `Kind`'s."""

    def declare(run: Any) -> Any:
        for name in names.split():
            KINDS[name] = Kind(name, run, manner, tuple(inputs.split()), tuple(outputs.split()), **more)
        return run

    return declare
