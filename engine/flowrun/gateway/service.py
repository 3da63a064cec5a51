"""The engine as a stranger may use it: bundles by name alone, the operator's options, and no path of this machine."""

import contextlib
import logging
import re
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import flowrun
from flowrun.api.engine import Engine
from flowrun.api.host import needs_of
from flowrun.bundle.shelf import Listing
from flowrun.errors import UsageError
from flowrun.flow.model import Flow
from flowrun.gateway.offer import Offer
from flowrun.hints import suggest
from flowrun.store import RunRecord

logger = logging.getLogger("flowrun.gateway")


class NotFound(UsageError):
    """No such bundle, run or file."""


class Conflict(UsageError):
    """The request is well formed, but does not fit how things stand."""


class TooBusy(UsageError):
    """As many runs are going as the operator allows."""


@dataclass(frozen=True)
class Entrypoint:
    flow_id: str
    name: str
    description: str
    interfaces: list[str]

    @classmethod
    def of(cls, entry: dict[str, Any]) -> Self:
        """But for its flow_id, a manifest's entry may hold anything."""
        interfaces = list(map(str, listed)) if isinstance(listed := entry.get("interfaces"), list) else []
        return cls(entry["flow_id"], str(entry.get("name") or ""), str(entry.get("description") or ""), interfaces)


class Service:
    """It remembers nothing of any run, so any number of them can serve one store."""

    def __init__(self, engine: Engine, offer: Offer) -> None:
        self.engine, self.offer = engine, offer
        self._admitting = 0
        self._entrypoints: dict[str, list[Entrypoint]] = {}
        own = (engine.settings.home.expanduser().absolute(), Path(flowrun.__file__).parent, sys.prefix, Path.home())
        self._aliases = {str(path): "…" for path in own} | {path: name for name, path in offer.docs.items()}
        paths = sorted((path for path in self._aliases if Path(path).name), key=len, reverse=True)
        self._paths = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, paths))})(?![\w-])")

    def discreet(self, message: str) -> str:
        """One of the engine's messages, without this machine's folders."""
        return self._paths.sub(lambda path: self._aliases[path[0]], message)

    async def find(self, name: str, version: str | None = None) -> Listing:
        """The shelf knows ids, versions and hashes. Unlike `Engine.load`, it never takes a name for a path."""
        try:
            return await self.engine.shelf.find(f"{name}@{version}" if version else name)
        except UsageError as error:
            raise NotFound(str(error)) from None

    async def latest(self) -> list[Listing]:
        return [await self.find(name) for name in dict.fromkeys(each.id for each in await self.engine.bundles())]

    async def entrypoints(self, listing: Listing) -> list[Entrypoint]:
        """From the manifest, so that listing bundles validates none. The default one comes first."""
        if listing.sha256 not in self._entrypoints:
            bundle = await self.engine.shelf.open(listing)
            self._entrypoints[listing.sha256] = [Entrypoint.of(entry) for entry in bundle.entrypoints]
        return self._entrypoints[listing.sha256]

    async def entry(self, listing: Listing, flow_id: str | None) -> str:
        """An entry point as the engine names it: blank for the default one."""
        entries = [each.flow_id for each in await self.entrypoints(listing)]
        if flow_id and flow_id not in entries:
            raise NotFound(f'{listing.name} has no entry point "{flow_id}"; {suggest(flow_id, entries)}')
        return flow_id if flow_id and flow_id != entries[0] else ""

    async def run(self, run_id: str) -> RunRecord:
        """By its whole id: "last" and a first few digits could come to mean another caller's run."""
        with contextlib.suppress(UsageError):
            if (record := await self.engine.store.run(run_id)).id == run_id:
                return record
        raise NotFound(f"no run {run_id[:100]!r}")

    async def start(
        self,
        listing: Listing,
        inputs: Mapping[str, Any],
        docs: Sequence[str] | None = None,
        entry: str = "",
        run_id: str = "",
        is_new: bool = True,
    ) -> str:
        """Once this returns, no crash loses the run. A `run_id` that exists is left as it is, and needs no room."""
        provider = inputs.get("provider")
        if isinstance(provider, str) and provider.strip().lower() not in ("", self.engine.settings.provider.lower()):
            raise UsageError("the provider is chosen by whoever runs this server; leave it out")
        loaded = await self.engine.load(listing, entry)
        options = self.offer.options(docs, reads=bool(needs_of(loaded.program) & {"docs", "web"}))
        async with self.room() if is_new else contextlib.nullcontext():
            run_id = await self.engine.queue.submit(loaded, inputs, run_id=run_id, entry=entry, **options)
        logger.info("run accepted" if is_new else "run joined", extra={"run_id": run_id, "bundle": listing.name})
        return run_id

    @contextlib.asynccontextmanager
    async def room(self) -> AsyncIterator[None]:
        """For one more run. Those that are being stored count too, or a burst would pass the limit as one."""
        ahead, self._admitting = self._admitting, self._admitting + 1
        try:
            if ahead + await self.engine.store.count_going() >= self.offer.max_runs:
                raise TooBusy(f"this server takes {self.offer.max_runs:,} runs at a time; try again when some end")
            yield
        finally:
            self._admitting -= 1


def input_schema(flow: Flow) -> dict[str, Any]:
    """What a caller may give, as one JSON Schema. The provider is not theirs to choose."""
    return {
        "type": "object",
        "properties": {name: each for name, each in flow.inputs.items() if name != "provider" or name in flow.required},
        "required": list(flow.required),
        "additionalProperties": flow.open_inputs,
    }
