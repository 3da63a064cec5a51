"""One call, from request to usable reply: asked again if it is malformed, and carried on if it is cut off."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flowrun.models.apis.base import Completion
from flowrun.models.errors import ModelError, ModelHalt
from flowrun.models.exchange import Exchange
from flowrun.models.fitting import DEFAULT_REPLY
from flowrun.models.material import clip
from flowrun.models.mending import distinct
from flowrun.models.meter import Meter
from flowrun.models.profile import Profile
from flowrun.models.replies import Reader, Unusable
from flowrun.models.request import Allowance, Message, Reply, Request
from flowrun.models.shape import Shape
from flowrun.models.text import beyond, json_start, up_to_last_stop, visible, whole_sentences, without_repeats

REPLIES = 3
CUT_SHORT = "The model's reply ran past its length limit; only its complete parts were kept."
FAULTY_PARTS = "Parts of the model's reply did not fit the required shape and were dropped."
_CARRY_ON = "Your reply was cut off. Carry on from exactly where it stops, with no preamble, and repeat nothing."
_SHORTER = "Your last reply was cut off because it was too long. Give a complete reply that is much shorter."
_KEY_LENGTH = 16  # shorter keys are placeholders such as "ollama", which a reply may well mention


class Call:
    def __init__(
        self, profile: Profile, request: Request, allowance: Allowance, on_progress: Callable[[int], None] | None
    ) -> None:
        self.profile = profile
        self.request = request if request.messages else replace(request, messages=(Message("user", "Begin."),))
        self.meter = Meter(allowance, profile.price, cache_writes=profile.provider.api == "anthropic")
        self.exchange = Exchange(profile, self.meter, on_progress)
        self.warnings: dict[str, None] = {}
        self.written = ""  # the whole sentences of a text that is being carried on
        self.gap = ""  # the white space that followed them
        self.salvage: Reply | None = None  # the best that can be returned if no attempt comes out whole

    async def run(self) -> Reply:
        try:
            try:
                reply = await self._converse()
            except ModelError:
                if self.salvage is None:
                    raise
                reply = self.salvage
        except (ModelError, ModelHalt) as error:
            error.usage = self.meter.usage
            raise
        finish = "tool_calls" if reply.tool_calls else reply.finish_reason
        return replace(reply, usage=self.meter.usage, finish_reason=finish, warnings=(*self.warnings, *reply.warnings))

    async def _converse(self) -> Reply:
        request, problem = self.request, ""
        for _ in range(REPLIES):
            completion, shape, fitted = await self.exchange.ask(request)
            self.warnings |= dict.fromkeys(fitted.warnings)
            self._scrub(completion)
            if not shape.structured and not completion.calls and (completion.cut or self.written):
                outcome, problem = self._carry_on(completion), "it held no complete sentence"
            else:
                try:
                    return Reader(shape, completion).read()
                except Unusable as unusable:
                    problem = "it was cut off at the length limit" if completion.cut else str(unusable)
                    outcome = self._ask_again(completion, shape, problem)
            if isinstance(outcome, Reply):
                return outcome
            room = self._more_room(request, completion) if completion.cut else request.max_tokens
            request = replace(outcome, max_tokens=room)
        raise ModelError(f"{self.profile.choice} gave no usable reply in {REPLIES} tries; of the last, {problem}")

    def _scrub(self, completion: Completion) -> None:
        """Remove an echoed key, and rejoin a surrogate pair that the stream split in two."""
        for pieces in (completion.pieces, *(call.arguments for call in completion.calls.values())):
            text = "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            pieces[:] = [self.profile.link.redact(text, _KEY_LENGTH)]

    def _carry_on(self, completion: Completion) -> Reply | Request:
        """Join this part of a text to the earlier ones: the whole reply, or the request for the rest."""
        more = visible(completion.text)
        if not completion.cut and self.written and more.startswith(self.written[:200]):  # it began again
            return Reply(more)
        text = self.written + self.gap + beyond(self.written, more)
        if not completion.cut and more:
            return Reply(text.rstrip())
        whole = up_to_last_stop(text)
        if kept := whole_sentences(text):
            self.salvage = Reply(kept, finish_reason="length", warnings=(CUT_SHORT,))
        if self.salvage and (_loops(whole) or len(whole) <= len(self.written)):
            return self.salvage
        if not whole:
            return self._follow_up("", _SHORTER) if more else self.request
        rest = text[len(whole) :]
        self.written, self.gap = whole, rest.removesuffix(rest.lstrip()) if rest else " "
        room = (self.profile.window or 1 << 20) // 4
        tail = clip(whole[::-1], room)[::-1]  # reversed, so that the start is what is lost
        return replace(self._follow_up(tail, _CARRY_ON), tools=())

    def _ask_again(self, completion: Completion, shape: Shape, problem: str) -> Reply | Request:
        """The request that asks for a better reply, or the salvage if a better one is not to be had."""
        cut = completion.cut
        said = visible(completion.text) or "".join(call.text for call in completion.calls.values())
        with suppress(Unusable):
            reply = Reader(shape, completion, last_resort=True).read()
            warnings = (CUT_SHORT if cut else FAULTY_PARTS, *reply.warnings)
            self.salvage = replace(reply, finish_reason=completion.finish, warnings=warnings)
            pads = len(completion.text) - len(completion.text.rstrip()) >= 50
            if cut and (pads or _loops(said) or _repeats(json_start(said))):
                return self.salvage  # more room would only be filled the same way
        if not said:
            return self.request if cut else self._follow_up("", "Your last reply was empty. Please reply now.")
        if cut:
            return self._follow_up("", _SHORTER)
        said = clip(said, (self.profile.window or 32_000) // 8)
        request = self._follow_up(said, f"That reply cannot be used: {problem}. Give it again in full, corrected.")
        # A tool's arguments are not held to their schema as a reply is, so a model that meant to answer now replies.
        answering = all(call.name not in {t.name for t in request.tools} for call in completion.calls.values())
        return replace(request, tools=()) if shape.form.must_call and answering else request

    def _follow_up(self, said: str, instruction: str) -> Request:
        turns = [Message("assistant", said)] if said else []
        return replace(self.request, messages=(*self.request.messages, *turns, Message("user", instruction)))

    def _more_room(self, request: Request, completion: Completion) -> int:
        room = request.max_tokens or DEFAULT_REPLY
        if self.written:
            return room
        only_reasoned = not visible(completion.text) and not completion.calls
        return room * 2 + (DEFAULT_REPLY if only_reasoned else 0)


def _loops(text: str) -> bool:
    return len(without_repeats(text)) < len(text) * 0.7


def _repeats(value: Any) -> bool:
    if isinstance(value, list):
        return len(distinct(value)) < len(value) * 0.7 or any(map(_repeats, value))
    return isinstance(value, dict) and any(map(_repeats, value.values()))
