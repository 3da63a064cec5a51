"""From a request to a stored run, and from a stored run to an attempt at it."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict
from typing import Any

from flowrun.api.answers import fit_answer
from flowrun.api.catalog import Loaded, catalog
from flowrun.api.host import Host
from flowrun.api.options import Options, find_node
from flowrun.api.running import Run
from flowrun.bundle import Bundle
from flowrun.errors import NodeError, UsageError
from flowrun.flow.data import plain
from flowrun.flow.inputs import bind_inputs, check_requirements
from flowrun.flow.model import Program
from flowrun.nodes.files import OutputFolder
from flowrun.run.journal import first_late_setback
from flowrun.store import Entry, Lease, RunRecord, Store

_PROGRAMS_KEPT = 64


class Launcher:
    def __init__(self, store: Store, host: Host) -> None:
        self.store, self.host = store, host
        self.active: dict[str, Run] = {}
        self._loaded: dict[tuple[str, str], Loaded] = {}
        self._validating = asyncio.Lock()

    async def load(self, sha256: str, entry: str, fetch: Callable[[], Awaitable[Bundle]]) -> Loaded:
        """Validation is slow, so it is done once for a bundle, and off the event loop."""
        if loaded := self._loaded.get((sha256, entry)):
            return loaded
        async with self._validating:
            if (sha256, entry) not in self._loaded:
                bundle = await fetch()
                self._loaded[sha256, entry] = Loaded(bundle, await asyncio.to_thread(bundle.load, catalog(), entry))
                if len(self._loaded) > _PROGRAMS_KEPT:
                    del self._loaded[next(iter(self._loaded))]
            return self._loaded[sha256, entry]

    async def program_of(self, record: RunRecord) -> Program:
        """From the bundle that the run keeps, whatever has been installed since."""

        async def stored() -> Bundle:
            return Bundle.open(await self.store.blob(record.bundle_sha256), f"the bundle of run {record.id}")

        return (await self.load(record.bundle_sha256, record.options["entry"], stored)).program

    async def describe(
        self, loaded: Loaded, inputs: Mapping[str, Any], options: Options, run_id: str = ""
    ) -> RunRecord:
        """A new run's record, once its inputs have passed. Nothing here needs a key, a document or the network."""
        (bundle, program), given = loaded, _as_json(dict(inputs), "the inputs")
        bound = bind_inputs(program.root, given)
        await check_requirements(program.root, bound, self.host.sandbox)
        options.take_models_from(given)
        options.review = [find_node(program, name) for name in options.review]
        title = next(
            (" ".join(value[:400].split()) for value in bound.values() if isinstance(value, str) and value), ""
        )
        names = (run_id or secrets.token_hex(6), bundle.id, bundle.version, bundle.sha256, title)
        return RunRecord(*names, "running", time.time(), time.time(), bound, asdict(options))

    async def launch(self, record: RunRecord, program: Program, lease: Lease | None) -> Run:
        """With no lease, it is a replay."""
        entries = await self.store.entries(record.id)
        if lease and (first := first_late_setback(entries, record.options["retry"])):
            await self.store.supersede(lease, first)
            for entry in entries:
                entry.superseded |= entry.seq >= first
        run = Run(record, await self.host.attempt(record, program, lease, entries))
        key = record.id if lease else f"replay {id(run)}"
        self.active[key] = run
        run.ended.add_done_callback(lambda _: self.active.get(key) is run and self.active.pop(key))
        return run

    async def publish(self, entries: list[Entry], out: str) -> None:
        """Write the files that a run has stored."""
        files = [entry for entry in entries if entry.kind == "file" and not entry.setback]
        for name, sha256 in {entry.label: entry.result["sha256"] for entry in files if not entry.superseded}.items():
            versions = {entry.result["sha256"] for entry in files if entry.label == name}
            await OutputFolder(out).put(name, await self.store.blob(sha256), versions)

    async def aclose(self) -> None:
        await asyncio.gather(*(run.stop() for run in self.active.values()))


def options_to_go_on(record: RunRecord, answer: Any) -> Options:
    """A stopped run's options, with the answer that it waits for, if one is given."""
    if record.status == "completed":
        raise UsageError(f"run {record.id} is already completed; `flowrun show {record.id}` shows it")
    options = Options(**record.options)
    options.retry = "steps" if record.status == "failed" and record.outcome.get("step_failed") else ""
    if answer is not None:
        if record.status != "waiting":
            raise UsageError(f"run {record.id} is not waiting for an answer; it is {record.status}")
        question = record.outcome["question"]
        options.answers = {question["place"]: fit_answer(question, _as_json(answer, "the answer"))}
    return options


def _as_json(value: Any, what: str) -> Any:
    try:
        value = plain(value)[0]
        json.dumps(value, ensure_ascii=False).encode()
    except NodeError as error:
        raise UsageError(f"{what}: {error}") from None
    except UnicodeEncodeError:
        raise UsageError(f"{what}: some of the text is not UTF-8; check the terminal's or file's encoding") from None
    return value
