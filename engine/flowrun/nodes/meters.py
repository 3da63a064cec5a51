"""Nodes that tell a flow what it has used."""

from dataclasses import asdict
from typing import Any

from flowrun.flow.declare import node_type
from flowrun.run.interpreter import Step


@node_type(
    "usage",
    outputs={
        "seconds": "How long the whole run has been running.",
        "calls": "How many model calls were made.",
        "tokens": "Input and output together.",
        "input_tokens": "Cached ones included.",
        "output_tokens": "Reasoning included.",
        "cached_tokens": "Input that the provider had cached.",
        "cost": "In US dollars. Null if a model has no known price.",
    },
)
async def usage(step: Step) -> dict[str, Any]:
    """Read what the model calls of this flow, its subflows included, have used so far. In a body, of this pass."""
    journal = step.attempt.journal
    spent = journal.spent_under(step.scope.place)
    reading: dict[str, Any] = await step.note(
        "usage", {"seconds": round(journal.clock, 1), "tokens": spent.tokens, **asdict(spent)}
    )
    return reading


NODE_TYPES = (usage,)
