"""Getting one whole reply out of a server: retried, refitted, and stripped of what the model refuses."""

import asyncio
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from flowrun.models import refusals
from flowrun.models.apis.base import Completion, Json
from flowrun.models.errors import ModelError, ModelHalt
from flowrun.models.faults import Fault, Kind, stated_window
from flowrun.models.fitting import Fitted, fit
from flowrun.models.meter import Meter
from flowrun.models.profile import Profile
from flowrun.models.request import Request
from flowrun.models.shape import Shape

ATTEMPTS = {Kind.UNREACHABLE: 4, Kind.SILENT: 3, Kind.PASSING: 5, Kind.BUSY: 7, Kind.OVERFLOW: 10, Kind.REFUSED: 14}
LONGEST_WAIT = 300  # seconds; a server that asks for more has run out for now
_HALTS = (Kind.UNREACHABLE, Kind.KEY, Kind.QUOTA, Kind.NO_MODEL, Kind.NO_API)
_MOST_CHARACTERS_A_TOKEN = 16


class Exchange:
    """The attempts of one call. What they teach reaches the model's profile only once a request has succeeded,
    so that one bad request cannot cripple the others."""

    def __init__(self, profile: Profile, meter: Meter, on_progress: Callable[[int], None] | None) -> None:
        self.profile, self.link, self.meter, self.on_progress = profile, profile.link, meter, on_progress
        self.failures: Counter[Kind] = Counter()
        self.streamed = 0  # characters of the earlier attempts
        self.max_prompt = math.inf
        self.cut_at: int | None = None  # a shorter prompt with the very same count was cut too
        self.refused: set[str] = set()  # features that the model refuses
        self.refused_here: set[str] = set()  # and those that it refuses in this request alone
        self.rejected: list[tuple[Json, Fault]] = []
        self.guess: set[str] = set()  # left out on trial, after an error that named nothing
        self.guesses: Iterator[set[str]] | None = None

    async def ask(self, request: Request) -> tuple[Completion, Shape, Fitted]:
        profile = self.profile
        while True:
            shape = Shape(request, profile, profile.refused | self.refused | self.refused_here | self.guess)
            fitted = fit(shape, profile, self.meter, min(self.max_prompt, profile.max_prompt or math.inf))
            body, url = self.link.api.body(fitted.prompt, shape.refused), self.link.url
            try:
                completion = await self._send(body, fitted)
            except Fault as raised:
                fault = raised
            else:
                self._remember(completion)
                return completion, shape, fitted
            await self._remedy(fault, body, url, fitted)

    async def _send(self, body: Json, fitted: Fitted) -> Completion:
        for earlier, fault in self.rejected:
            if earlier == body:  # a remedy that changed nothing is not worth a request
                raise fault
        completion = Completion()
        # Some servers ignore the limit on a reply's length, and some models never stop.
        most = max(fitted.prompt.max_tokens * _MOST_CHARACTERS_A_TOKEN, 100_000)

        def receive(event: dict[str, Any]) -> bool:
            before = completion.characters
            try:
                self.link.api.read(event, completion)
            except (AttributeError, LookupError, TypeError, ValueError):
                raise Fault(Kind.PASSING, "the reply is not in the API's shape") from None
            if completion.characters > before and self.on_progress:
                self.on_progress(self.streamed + completion.characters)
            if completion.characters > most and not completion.finish:
                completion.finish = "length"
                return False
            return True

        try:
            await self.link.send(body, receive, single_file=self.failures[Kind.BUSY] >= 2)
        except Fault:
            if not completion.finish:  # else all that was lost is the count of tokens
                raise
        finally:
            self.streamed += completion.characters
            if completion.characters or completion.input_tokens:
                self.meter.add(completion, fitted.tokens)
        if completion.finish in ("", "broken"):
            raise Fault(Kind.PASSING, "the reply broke off before its end")
        if completion.finish == "declined":
            raise Fault(Kind.DECLINED, f"it declined to answer. {self.link.redact(completion.text)[:200]}".strip())
        await self._notice_cut(completion.input_tokens, fitted)
        return completion

    async def _notice_cut(self, read: int, fitted: Fitted) -> None:
        profile = self.profile
        if profile.provider.hosted:
            return  # it refuses what it cannot read
        if profile.facts.ollama and fitted.was_cut(read, None):
            await profile.prepare(again=True)  # it may have been restarted with another window
        if read == self.cut_at or fitted.was_cut(read, profile.facts.window if profile.facts.ollama else None):
            self.cut_at = read
            if not profile.facts.ollama:
                profile.window = min(read, profile.window or read)
            raise Fault(Kind.OVERFLOW, f"the server read only {read:,} tokens of it")

    def _remember(self, completion: Completion) -> None:
        profile = self.profile
        profile.refused |= self.refused | self.guess
        profile.reasons |= completion.reasoned or "</think>" in completion.text
        if self.max_prompt < (profile.max_prompt or math.inf):
            profile.max_prompt = int(self.max_prompt)

    async def _remedy(self, fault: Fault, body: Json, url: str, fitted: Fitted) -> None:
        """Get ready for another attempt, or raise."""
        kind = fault.kind
        self.failures[kind] += 1
        if kind is Kind.NO_API and url != self.link.endpoint.url:
            self.link.drop_guess()
        elif fault.wait and fault.wait > LONGEST_WAIT:
            wait = f"{fault.wait / 60:.0f} minutes"
            raise ModelHalt(f"{self.profile.provider.name} asks for a wait of {wait} ({fault}); resume after that")
        elif self.failures[kind] >= ATTEMPTS.get(kind, 1) or not await self._adapt(fault, body, fitted):
            raise (ModelHalt if kind in _HALTS else ModelError)(self.profile.explain(fault))

    async def _adapt(self, fault: Fault, body: Json, fitted: Fitted) -> bool:
        """Whether another attempt may go better."""
        if fault.kind is Kind.OVERFLOW:
            return self._shrink(fault, fitted)
        if fault.kind is Kind.REFUSED:
            self.rejected.append((body, fault))
            return self._do_without(fault, body, fitted)
        await self._wait(fault)
        return True

    async def _wait(self, fault: Fault) -> None:
        if fault.wait:
            self.link.pause(fault.wait)
        else:
            # A server on this machine recovers at once or not at all; a service may need half a minute.
            first = 0.02 if self.link.endpoint.loopback else 1.5
            await asyncio.sleep(first * 2 ** (self.failures[fault.kind] - 1) * random.uniform(0.75, 1.25))

    def _shrink(self, fault: Fault, fitted: Fitted) -> bool:
        profile = self.profile
        if (stated := stated_window(fault)) and stated < (profile.window or math.inf):
            profile.window = stated
        if profile.window and fitted.tokens + fitted.prompt.max_tokens > profile.window:
            return True
        # By the estimate it did fit, so the estimate is off or the limit is of another kind, such as bytes.
        self.max_prompt = fitted.tokens * (0.75 if stated or profile.facts.ollama else 0.6)
        return fitted.shown > 0

    def _do_without(self, fault: Fault, body: Json, fitted: Fitted) -> bool:
        if (limit := refusals.output_limit(fault)) and limit < fitted.prompt.max_tokens:
            self.profile.max_output = limit
            return True
        if blamed := refusals.blame(fault, body, self.link.api):
            feature, lasting = blamed
            # A schema that is too much loses its list of ids first, then its enforcement, then the tools that carry it.
            features = ("id_enum", "response_format", "tools") if feature == "schema" else (feature,)
            if untried := [name for name in features if name not in self.refused | self.refused_here]:
                (self.refused if lasting else self.refused_here).add(untried[0])
                return True
        self.guesses = self.guesses or refusals.guesses(body)
        self.guess = next(self.guesses, set())
        return bool(self.guess)
