"""The engine: finds flows, and starts, resumes and looks up runs."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from flowrun.api.results import Result
from flowrun.errors import UsageError
from flowrun.run.journal import first_late_setback
from flowrun.settings import load_settings
from flowrun.store import Entry, RunRecord, Store

if TYPE_CHECKING:
    from flowrun.api.catalog import Loaded
    from flowrun.api.host import Host
    from flowrun.api.launcher import Launcher
    from flowrun.api.queue import Queue
    from flowrun.api.running import Run
    from flowrun.bundle import Bundle, Shelf
    from flowrun.bundle.shelf import Listing

FlowName: TypeAlias = "str | Path | Listing | Loaded"


class Engine:
    """Use it as `async with Engine() as engine`. The keywords are settings, and win over the environment.

    What runs flows is imported on first use, so that looking up a run is quick.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = load_settings(**settings)
        self.store = Store(self.settings)

    @cached_property
    def shelf(self) -> "Shelf":
        from flowrun.bundle import Shelf

        return Shelf(self.store)

    @cached_property
    def host(self) -> "Host":
        from flowrun.api.host import Host

        return Host(self.settings, self.store)

    @cached_property
    def launcher(self) -> "Launcher":
        from flowrun.api.launcher import Launcher

        return Launcher(self.store, self.host)

    @cached_property
    def queue(self) -> "Queue":
        from flowrun.api.queue import Queue

        return Queue(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Runs that are still going are interrupted, and can be resumed."""
        for part in ("queue", "launcher", "host", "store"):
            if part in vars(self):
                await getattr(self, part).aclose()

    async def load(self, flow: FlowName, entry: str = "") -> "Loaded":
        """Find and validate a flow: an id, `id@version`, a sha256, or the path of a .json or .flow file."""
        from flowrun.api.catalog import Loaded, is_path, load_path
        from flowrun.bundle.shelf import Listing

        if isinstance(flow, Loaded):
            return flow
        if not isinstance(flow, Listing) and is_path(flow):
            return load_path(Path(flow), entry)
        listing = flow if isinstance(flow, Listing) else await self.shelf.find(str(flow))
        return await self.launcher.load(listing.sha256, entry, lambda: self.shelf.open(listing))

    async def bundles(self) -> "list[Listing]":
        return await self.shelf.listings()

    async def install(self, flow: FlowName) -> "Bundle":
        bundle = (await self.load(flow)).bundle
        await self.shelf.install(bundle)
        return bundle

    async def pack(self, flow: FlowName, folder: str | Path = ".") -> Path:
        """Write `ID@VERSION.flow` into the folder."""
        from flowrun.bundle import save_bundle

        bundle = (await self.load(flow)).bundle
        await self.shelf.check_name_is_free(bundle)
        return save_bundle(bundle, Path(folder))

    async def start(self, flow: FlowName, inputs: Mapping[str, Any] | None = None, /, **options: Any) -> "Run":
        """Check everything that can be checked, store the run, and set it going. The keywords are `Options`."""
        from flowrun.api.options import Options

        chosen = Options.given(**options)
        loaded = await self.load(flow, chosen.entry)
        record = await self.launcher.describe(loaded, inputs or {}, chosen)
        await self.host.settle(chosen, loaded.program)
        record = chosen.put_in(record)
        lease = await self.store.create_run(record, loaded.bundle.data)
        return await self.launcher.launch(record, loaded.program, lease)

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
    ) -> "Run":
        """Go on from the journal, with the answer that the run waits for, if any. No recorded effect repeats."""
        from flowrun.api.launcher import options_to_go_on

        record = await self.store.run(run)
        options = options_to_go_on(record, answer).changed(out=out, max_tokens=max_tokens, max_cost=max_cost)
        program = await self.launcher.program_of(record)
        await self.host.settle(options, program)
        if options.out != record.options["out"]:
            await self.launcher.publish(await self.store.entries(record.id), options.out)
        record = options.put_in(record)
        return await self.launcher.launch(record, program, await self.store.acquire(record))

    async def replay(self, run: str, out: str | Path) -> Result:
        """Run a completed run again over its journal, and render its files afresh. Nothing is called or stored."""
        record = await self._completed(run, out=out)
        return await (await self.launcher.launch(record, await self.launcher.program_of(record), None)).result()

    async def export(self, run: str, out: str | Path | None = None) -> Result:
        """Write a completed run's files again, from the store, and any that it could not make at the time."""
        record = await self._completed(run, out=out, retry="files")
        entries = await self.store.entries(record.id)
        await self.launcher.publish(entries, record.options["out"])
        if not first_late_setback(entries, "files"):
            return Result.of(record, entries)
        program = await self.launcher.program_of(record)
        return await (await self.launcher.launch(record, program, await self.store.acquire(record))).result()

    async def runs(self, limit: int = 20, offset: int = 0) -> list[RunRecord]:
        return await self.store.runs(limit, offset)

    async def result(self, run: str) -> Result:
        """How a run stands now. `run` is its id, the start of its id, or "last"."""
        record = await self.store.run(run)
        return Result.of(record, await self.store.entries(record.id))

    async def journal(self, run: str, after: int = 0) -> list[Entry]:
        return await self.store.entries((await self.store.run(run)).id, after)

    async def _completed(self, run: str, out: str | Path | None, retry: str = "") -> RunRecord:
        from flowrun.api.options import Options

        record = await self.store.run(run)
        if record.status != "completed":
            raise UsageError(f"run {record.id} is {record.status}; finish it with `flowrun resume {record.id}`")
        options = Options(**record.options).changed(out=out or record.options["out"] or ".")
        options.retry = retry
        return options.put_in(record)
