"""Nodes that speak to the person who runs the flow."""

from collections.abc import Sequence
from typing import Annotated, Any

from flowrun.flow.declare import node_type
from flowrun.run.interpreter import Step


@node_type("ask_user", outputs={"response": "The answer."})
async def ask_user(
    step: Step,
    *,
    prompt: Annotated[str, "The question."],
    choices: Annotated[Sequence[str], "Answers to offer."] = (),
    free_text: Annotated[bool, "Whether an answer outside the choices is taken."] = True,
) -> dict[str, Any]:
    """Wait for a person's answer. It can come later, and from another process."""
    return {"response": await step.ask({"prompt": prompt, "choices": choices, "free_text": free_text or not choices})}


@node_type("say")
async def say(step: Step, *, message: Annotated[str, "What to show."]) -> dict[str, Any]:
    """Show a message to whoever watches the run, and go on."""

    async def show() -> str:
        step.attempt.events.emit("message", message)
        return message

    await step.effect("message", message, show, label=message[:200])
    return {}


@node_type("warn")
async def warn(step: Step, *, message: Annotated[str, "What was lost or is in doubt."]) -> dict[str, Any]:
    """Add to the run's warnings."""
    await step.warn(message)
    return {}


NODE_TYPES = (ask_user, say, warn)
