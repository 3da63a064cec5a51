"""The engine: finds flows, and starts, resumes and looks up runs."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from flowrun.api.answers import fit_answer
from flowrun.api.catalog import Loaded, catalog, is_path, load_path
from flowrun.api.host import Host
from flowrun.api.options import Options, absolute
from flowrun.api.results import Result
from flowrun.api.running import Run
from flowrun.bundle import Bundle, Shelf, save_bundle
from flowrun.bundle.shelf import Listing
from flowrun.errors import NodeError, UsageError
from flowrun.flow.data import plain
from flowrun.flow.inputs import bind_inputs, check_requirements
from flowrun.flow.model import Program
from flowrun.nodes.files import OutputFolder
from flowrun.run.journal import first_late_setback
from flowrun.settings import load_settings
from flowrun.store import Entry, Lease, RunRecord, Store

FlowName = str | Path | Loaded
# Going back to before one of these would lose work that was paid for, or that a person did.
_PRECIOUS = ("model", "answer")


class Engine:
    """Use it as `async with Engine() as engine`. The keywords are settings, and win over the environment."""

    def __init__(self, **settings: Any) -> None:
        self.settings = load_settings(**settings)
        self.store = Store(self.settings.home)
        self.shelf = Shelf(self.store)
        self.active: dict[str, Run] = {}
        self._loaded: dict[tuple[str, str], Loaded] = {}

    @cached_property
    def host(self) -> Host:
        return Host(self.settings, self.store)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Runs that are still going are interrupted, and can be resumed."""
        await asyncio.gather(*(run.stop() for run in self.active.values()))
        if "host" in vars(self):
            await self.host.aclose()
        await self.store.aclose()

    async def load(self, flow: FlowName, entry: str = "") -> Loaded:
        """Find and validate a flow: an id, `id@version`, a sha256, or the path of a .json or .flow file."""
        if isinstance(flow, Loaded):
            return flow
        if is_path(flow):
            return load_path(Path(flow), entry)
        listing = await self.shelf.find(str(flow))
        return self._loaded.get((listing.sha256, entry)) or self._remember(await self.shelf.open(listing), entry)

    def _remember(self, bundle: Bundle, entry: str) -> Loaded:
        if len(self._loaded) >= 64:
            del self._loaded[next(iter(self._loaded))]
        return self._loaded.setdefault((bundle.sha256, entry), Loaded(bundle, bundle.load(catalog(), entry)))

    async def bundles(self) -> list[Listing]:
        return await self.shelf.listings()

    async def install(self, flow: FlowName) -> Bundle:
        bundle = (await self.load(flow)).bundle
        await self.shelf.install(bundle)
        return bundle

    async def pack(self, flow: FlowName, folder: str | Path = ".") -> Path:
        """Write `ID@VERSION.flow` into the folder."""
        bundle = (await self.load(flow)).bundle
        await self.shelf.check_name_is_free(bundle)
        return save_bundle(bundle, Path(folder))

    async def start(self, flow: FlowName, inputs: Mapping[str, Any] | None = None, /, **options: Any) -> Run:
        """Check everything that can be checked, store the run, and set it going. The keywords are `Options`."""
        chosen, given = Options.given(**options), _as_json(dict(inputs or {}), "the inputs")
        bundle, program = await self.load(flow, chosen.entry)
        bound = bind_inputs(program.root, given)
        await check_requirements(program.root, bound, self.host.sandbox)
        await self.host.settle(chosen, program, given)
        await self.host.check(chosen, program)
        if chosen.docs:
            chosen.skipped = (await self.host.library(chosen.docs).refresh()).skipped
        title = next(
            (" ".join(value[:400].split()) for value in bound.values() if isinstance(value, str) and value), ""
        )
        run_id, now = secrets.token_hex(6), time.time()
        record = RunRecord(
            run_id, bundle.id, bundle.version, bundle.sha256, title, "running", now, now, bound, asdict(chosen)
        )
        return await self._launch(record, program, await self.store.create_run(record, bundle.data), [])

    async def run(self, flow: FlowName, inputs: Mapping[str, Any] | None = None, /, **options: Any) -> Result:
        """Start a run and wait for it. See the result's `status`."""
        return await (await self.start(flow, inputs, **options)).result()

    async def resume(
        self,
        run: str,
        answer: Any = None,
        *,
        out: str | Path | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
    ) -> Run:
        """Go on from the journal, with the answer that the run waits for, if any. No recorded effect repeats."""
        record = await self.store.run(run)
        if record.status == "completed":
            raise UsageError(f"run {record.id} is already completed; `flowrun show {record.id}` shows it")
        question = record.outcome.get("question") if record.status == "waiting" else None
        if answer is not None and not question:
            raise UsageError(f"run {record.id} is not waiting for an answer; it is {record.status}")
        answers = (
            {question["place"]: fit_answer(question, _as_json(answer, "the answer"))}
            if question and answer is not None
            else {}
        )
        caps, options = Options.given(max_tokens=max_tokens, max_cost=max_cost), Options(**record.options)
        options.max_tokens, options.max_cost = caps.max_tokens or options.max_tokens, caps.max_cost or options.max_cost
        options.out = options.out if out is None else absolute(str(out))
        program = await self._program_of(record)
        await self.host.check(options, program)
        lease = await self.store.acquire(record.id, asdict(options))
        entries = await self.store.entries(record.id)
        if record.status == "failed" and record.outcome.get("step_failed"):
            await self._go_back(lease, entries, first_late_setback(entries, (*_PRECIOUS, "file")))
        if options.out != record.options["out"]:
            await self._publish(entries, options.out)
        return await self._launch(replace(record, options=asdict(options)), program, lease, entries, answers)

    async def replay(self, run: str, out: str | Path) -> Result:
        """Run a completed run again over its journal, and render its files afresh. Nothing is called or stored."""
        record = await self._completed(run)
        record = replace(record, options=record.options | {"out": absolute(str(out))})
        entries = await self.store.entries(record.id)
        return await (await self._launch(record, await self._program_of(record), None, entries)).result()

    async def export(self, run: str, out: str | Path | None = None) -> Result:
        """Write a completed run's files again, from the store, and any that it could not make at the time."""
        record = await self._completed(run)
        record = replace(record, options=record.options | ({} if out is None else {"out": absolute(str(out))}))
        entries = await self.store.entries(record.id)
        await self._publish(entries, record.options["out"])
        if (first := first_late_setback(entries, (*_PRECIOUS, "tool"), of_kind="file")) is None:
            return Result.of(record, entries)
        program = await self._program_of(record)
        lease = await self.store.acquire(record.id, record.options)
        await self._go_back(lease, entries, first)
        return await (await self._launch(record, program, lease, entries)).result()

    async def runs(self, limit: int = 20, offset: int = 0) -> list[RunRecord]:
        return await self.store.runs(limit, offset)

    async def result(self, run: str) -> Result:
        """How a run stands now. `run` is its id, the start of its id, or "last"."""
        record = await self.store.run(run)
        return Result.of(record, await self.store.entries(record.id))

    async def journal(self, run: str, after: int = 0) -> list[Entry]:
        return await self.store.entries((await self.store.run(run)).id, after)

    async def _completed(self, run: str) -> RunRecord:
        record = await self.store.run(run)
        if record.status != "completed":
            raise UsageError(f"run {record.id} is {record.status}; finish it with `flowrun resume {record.id}`")
        return record

    async def _program_of(self, record: RunRecord) -> Program:
        sha256, entry = record.bundle_sha256, record.options["entry"]
        if (sha256, entry) not in self._loaded:
            self._remember(Bundle.open(await self.store.blob(sha256), f"the bundle of run {record.id}"), entry)
        return self._loaded[sha256, entry].program

    async def _go_back(self, lease: Lease, entries: list[Entry], first_seq: int | None) -> None:
        if first_seq is not None:
            await self.store.supersede(lease, first_seq)
            for entry in entries:
                entry.superseded |= entry.seq >= first_seq

    async def _publish(self, entries: list[Entry], out: str) -> None:
        files = [entry for entry in entries if entry.kind == "file" and not entry.setback]
        for name, sha256 in {entry.label: entry.result["sha256"] for entry in files if not entry.superseded}.items():
            versions = {entry.result["sha256"] for entry in files if entry.label == name}
            await OutputFolder(Path(out)).put(name, await self.store.blob(sha256), versions)

    async def _launch(
        self,
        record: RunRecord,
        program: Program,
        lease: Lease | None,
        entries: list[Entry],
        answers: dict[str, Any] | None = None,
    ) -> Run:
        attempt = await self.host.attempt(record, program, lease, entries)
        attempt.answers = answers or {}
        run = Run(record, attempt)
        key = record.id if lease else f"replay {id(run)}"
        self.active[key] = run
        run.ended.add_done_callback(lambda _: self.active.get(key) is run and self.active.pop(key))
        return run


def _as_json(value: Any, what: str) -> Any:
    try:
        value = plain(value)[0]
        json.dumps(value, ensure_ascii=False).encode()
    except NodeError as error:
        raise UsageError(f"{what}: {error}") from None
    except UnicodeEncodeError:
        raise UsageError(
            f"{what}: some of the text is not valid UTF-8; check the terminal's or file's encoding"
        ) from None
    return value
