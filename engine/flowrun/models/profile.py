"""What is known of one model: from the settings, from its server, and from the calls made so far."""

import asyncio
from contextlib import suppress
from difflib import get_close_matches

from flowrun.errors import UsageError
from flowrun.hints import suggest
from flowrun.models.discovery import Facts, discover
from flowrun.models.faults import Fault, Kind
from flowrun.models.link import Link
from flowrun.models.prices import Price, find_price
from flowrun.models.providers import Choice

_HOW_TO_START = {"ollama": "run `ollama serve`", "lmstudio": "run `lms server start`"}
_EXPLANATIONS = {
    Kind.UNREACHABLE: "cannot connect to {name} at {url} ({fault}); {start}, or correct FLOWRUN_BASE_URL",
    Kind.KEY: "{name} refused the key ({fault}); check {variable}",
    Kind.QUOTA: "the {name} account has no quota or credit left ({fault}); add credit or raise its limit",
    Kind.NO_API: "there is no chat API at {url} ({fault}); correct FLOWRUN_BASE_URL, which often ends in /v1",
    Kind.SILENT: "{choice} did not answer ({fault}); if it is only slow, raise FLOWRUN_MODEL_TIMEOUT",
    Kind.OVERFLOW: "the prompt is too long for {choice} ({fault}); {widen}",
    Kind.BUSY: "{name} is too busy ({fault}); try later, or lower FLOWRUN_MODEL_CONCURRENCY",
}


class Profile:
    def __init__(self, link: Link, choice: Choice, window: int | None) -> None:
        self.link, self.choice, self.provider = link, choice, link.endpoint.provider
        self.window = window
        self.max_prompt: int | None = None  # in estimated tokens, where the window proved no guide
        self.max_output: int | None = None
        self.refused = set(self.provider.refuses)
        self.reasons = False  # it has been seen to reason, asked or not
        self.price: Price | None = None
        self.facts = Facts()
        self._stated_window = window
        self._inquiry: asyncio.Task[None] | None = None

    async def prepare(self, again: bool = False) -> None:
        """Ask the server about the model, once. If that fails, the call that follows will say why."""
        with suppress(Fault):
            await self._inquire(again)

    async def check(self) -> str:
        try:
            await self._inquire(again=True)
        except Fault as fault:
            raise UsageError(self.explain(fault)) from None
        facts, model = self.facts, self.choice.model
        # Gateways answer to aliases that they do not list, so there only a near miss is taken for a slip.
        slip = facts.lists_all or get_close_matches(model, facts.names, cutoff=0.85)
        if not facts.listed and slip and (facts.names or facts.ollama):
            raise UsageError(self._no_such_model())
        notes = [
            f"window {self.window:,} tokens" if self.window else "window unknown",
            "free" if self.provider.free else "priced" if self.price else "price unknown",
            *([] if facts.listed else ["not listed by the server, so the first call will tell if it exists"]),
        ]
        return f"{self.choice} at {self.link.url}: {', '.join(notes)}"

    def explain(self, fault: Fault) -> str:
        """A fault, with its remedy."""
        name, endpoint = self.provider.name, self.link.endpoint
        if fault.kind is Kind.NO_MODEL:
            return self._no_such_model(f" ({fault})" if fault.message else "")
        if fault.kind is Kind.KEY and not endpoint.key:
            return f"{name} wants a key ({fault}); set FLOWRUN_API_KEY"
        start = _HOW_TO_START.get(name, "start the server" if endpoint.loopback else "check the network")
        if template := _EXPLANATIONS.get(fault.kind):
            where = {"name": name, "choice": self.choice, "url": self.link.url, "variable": endpoint.key_variable}
            return template.format(fault=fault, start=start, widen=self.widen, **where)
        return f"{self.choice} failed: {fault}"

    @property
    def widen(self) -> str:
        if self.facts.ollama:
            return "shorten the request, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH"
        return "shorten the request, or use a model with a larger window"

    def _no_such_model(self, said: str = "") -> str:
        model = self.choice.model
        names = [known.removeprefix("models/").removesuffix(":latest") for known in self.facts.names]
        remedy = suggest(model, names) if names and not self.facts.listed else "check --model"
        pull = f" (`ollama pull {model}` downloads it)" if self.facts.ollama else ""
        return f'{self.provider.name} has no model "{model}"{said}; {remedy}{pull}'

    async def _inquire(self, again: bool) -> None:
        """Callers share one inquiry, which outlives any of them that is cancelled. A failed one is made again."""
        last = self._inquiry
        if last is None or (last.done() and (again or last.cancelled() or last.exception())):
            last = self._inquiry = asyncio.create_task(self._learn())
        await asyncio.shield(last)

    async def _learn(self) -> None:
        self.price = find_price(self.link.endpoint, self.choice.model)
        self.facts = facts = await discover(self.link, self.choice.model)
        self.refused |= facts.refuses
        self.max_output = self.max_output or facts.max_output
        if facts.ollama and facts.window:  # it would cut whatever a larger setting let through
            self.window = min(facts.window, self._stated_window or facts.window)
        else:
            catalogued = self.price.window if self.price else None
            self.window = self._stated_window or facts.window or self.window or catalogued
