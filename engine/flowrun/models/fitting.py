"""Sharing a model's window, and what a call may spend, between instructions, material and the reply."""

import json
import math
from dataclasses import dataclass

from flowrun.models.apis.base import Prompt, Turn
from flowrun.models.errors import ModelError, OverBudget
from flowrun.models.material import estimate, fences, fewest_tokens, pack
from flowrun.models.meter import LEAST_REPLY, Meter
from flowrun.models.profile import Profile
from flowrun.models.request import LEFT_OUT, Request
from flowrun.models.shape import Shape

DEFAULT_REPLY = 4096
_REASONING_ROOM = {"low": 4096, "medium": 8192, "high": 16384}
_TEMPLATE = 48  # what a chat template may add, such as a system prompt of its own
_PER_TURN = 16


@dataclass(frozen=True)
class Fitted:
    prompt: Prompt
    tokens: int  # an estimate of the prompt's, erring high
    shown: int  # items of material
    warnings: tuple[str, ...]

    def was_cut(self, read: int, window: int | None) -> bool:
        """Whether a server that counted `read` tokens dropped some. Ollama does so without a word.

        It keeps a window's worth or half of that. Without its `window`, only a power of two gives it away.
        """
        if read < 500:
            return False
        too_few = read < sum(fewest_tokens(turn.content) for turn in self.prompt.turns)
        if window:
            is_half = abs(read - window / 2) <= 8 and self.tokens > read * 1.6
            return too_few or abs(read - window) <= 8 or is_half
        off_power = abs(read - 2 ** round(math.log2(read)))
        return (too_few and off_power <= 8) or (off_power == 0 and self.tokens > read * 1.4)


def fit(shape: Shape, profile: Profile, meter: Meter, max_prompt: float) -> Fitted:
    """The prompt for one attempt. Instructions are never shortened."""
    request = shape.request
    bare = _instructions(request) + shape.tokens
    window = profile.window or math.inf
    wish = request.max_tokens or DEFAULT_REPLY
    least = min(wish, LEAST_REPLY)
    if bare + least > window:
        raise ModelError(
            f"the instructions alone take about {bare:,} tokens, and {profile.choice} has a window of {window:,}; "
            + profile.widen
        )
    if not meter.affords(bare, least):
        raise OverBudget(f"the budget that is left does not cover a prompt of about {bare:,} tokens and its reply")

    reasoning = _reasoning_room(request, profile, shape)
    most = max(min(window / 3, (window - bare) / 2), least)
    reply = int(min(wish + reasoning, most, profile.max_output or math.inf))
    by_window, by_budget = min(window - reply, max_prompt), meter.most_prompt(bare)
    packed = pack(request.messages, min(by_window, by_budget) - bare, shape.ids_twice)
    tokens = bare + packed.tokens
    reply = meter.most_reply(tokens, reply)
    shape.show(packed.ids)

    turns = [
        Turn(message.role, message.text, material, message.tool_calls, message.call_id, message.provider_state)
        for message, material in zip(request.messages, packed.material, strict=True)
    ]
    thinking = reply * reasoning // (wish + reasoning)
    prompt = Prompt(profile.choice.model, request, shape.arrange(turns), shape.form, reply, thinking)
    limit = "the budget" if by_budget < by_window else "the model's context window"
    return Fitted(prompt, tokens, packed.shown, () if packed.complete else (LEFT_OUT.format(limit),))


def _instructions(request: Request) -> int:
    calls = [json.dumps([call.name, call.arguments]) for message in request.messages for call in message.tool_calls]
    texts = [*(message.text for message in request.messages), *calls]
    return _TEMPLATE + estimate(request.system) + fences(request.messages) + sum(estimate(t) + _PER_TURN for t in texts)


def _reasoning_room(request: Request, profile: Profile, shape: Shape) -> int:
    if request.reasoning in _REASONING_ROOM and "reasoning_effort" not in shape.refused:
        return _REASONING_ROOM[request.reasoning]
    return _REASONING_ROOM["low"] if profile.reasons else 0
