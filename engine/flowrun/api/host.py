"""What an engine's runs share, and how one attempt at a run is put together from it."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from flowrun.api.catalog import installed_tools
from flowrun.api.options import Options, check_writable
from flowrun.errors import UsageError
from flowrun.evidence.readers import read_document
from flowrun.evidence.retrieval import Library
from flowrun.evidence.source import Source
from flowrun.evidence.store import Snapshot, Snapshots
from flowrun.export import Format, pdf_problem, prepare
from flowrun.flow.model import Program
from flowrun.flow.sandbox import Sandbox
from flowrun.hints import suggest
from flowrun.models import Choice, Models
from flowrun.nodes.asking import ModelAccess
from flowrun.nodes.dispatch import Toolbox
from flowrun.nodes.files import OutputFolder
from flowrun.run.budget import Budget
from flowrun.run.events import Events
from flowrun.run.journal import Journal
from flowrun.run.state import Attempt
from flowrun.run.turns import Turns
from flowrun.settings import Settings
from flowrun.store import Entry, Lease, RunRecord, Store
from flowrun.tools import Reach, Tool
from flowrun.tools.web import Web
from flowrun.workers import Workers

DEFAULT_SEARCH = ("ddgs",)
FORMATS: tuple[Format, ...] = ("pdf", "docx")


def needs_of(program: Program) -> set[str]:
    """Of model, out, pdf, docx, web and docs, those that some node or tool may need."""
    tools = installed_tools()
    return {need for node in program.nodes() for need in node.type.needs} | {
        tools[name].needs for name in program.tools
    }


def snapshots_in(entries: Sequence[Entry]) -> list[Snapshot]:
    return [entry.result["source"] for entry in entries if entry.kind == "tool" and entry.result["source"]]


class Host:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings, self.store = settings, store
        self.workers, self.sandbox, self.models = Workers(), Sandbox(), Models(settings)
        self.web = Web(settings, self.workers)
        self._turns = Turns()
        self._libraries: dict[tuple[str, ...], Library] = {}
        self._warming: dict[str, asyncio.Future[Any]] = {}

    @cached_property
    def tools(self) -> dict[str, Tool]:
        tools = installed_tools()
        for name in self.settings.tools or ():
            if name not in tools:
                raise UsageError(f'setting tools (FLOWRUN_TOOLS): no tool "{name}"; {suggest(name, tools)}')
        return tools if self.settings.tools is None else {name: tools[name] for name in self.settings.tools}

    def library(self, docs: Sequence[str]) -> Library:
        if tuple(docs) not in self._libraries:
            index = self.settings.home.expanduser() / "index"
            self._libraries[tuple(docs)] = Library([Path(path) for path in docs], index, self.workers)
        return self._libraries[tuple(docs)]

    async def settle(self, options: Options, program: Program) -> None:
        """Make the cheap checks that come before anything is spent; for a new run, fill in what is left open."""
        is_new, options.settled = not options.settled, True
        if is_new:
            await self._fill_in(options, program)
        await self._check(options, program)
        if is_new and options.docs:
            options.skipped = (await self.library(options.docs).refresh()).skipped

    async def _fill_in(self, options: Options, program: Program) -> None:
        settings, needs = self.settings, needs_of(program)
        if options.reuse:
            options.reuse = (await self.store.run(options.reuse)).id
        if options.from_run:
            earlier = await self.store.run(options.from_run)
            options.from_run = earlier.id
            if not (options.docs or options.search):
                options.docs = [path for path in earlier.options["docs"] if Path(path).exists()]
                options.search = earlier.options["search"]
        # Documents may be private, so with them the web is used only if this very run asks for it.
        if not (options.search or options.docs or options.from_run) and "web" in needs:
            options.search = settings.search or DEFAULT_SEARCH
        options.allow_domains = options.allow_domains or settings.allow_domains
        options.block_domains = [*settings.block_domains, *options.block_domains]
        options.since = options.since or str(settings.since or "")
        options.until = options.until or str(settings.until or "")
        choice = self.choose(options.provider, options.model) if "model" in needs else None
        options.provider, options.model = (choice.provider, choice.model) if choice else ("", "")

    def choose(self, provider: str, model: str) -> Choice | None:
        return self.models.choose(provider, model)

    async def _check(self, options: Options, program: Program) -> None:
        _ = options.filters, self.tools
        options.search = self.web.check(options.search)
        if options.out and "out" in needs_of(program):
            check_writable(Path(options.out))
        if options.model:
            choice = Choice(options.provider, options.model)
            await self.check_model(choice)
            for model in (choice.model, *options.named_models) if options.max_cost else ():
                if not self.models.priced(Choice(choice.provider, model)):
                    raise UsageError(f"--max-cost cannot be kept: {model} has no known price; use --max-tokens")

    async def check_model(self, choice: Choice) -> None:
        await self.models.check(choice)

    def model_access(self, options: Options) -> ModelAccess:
        choice = Choice(options.provider, options.model) if options.model else None
        return ModelAccess(self.models, choice, options.named_models)

    async def attempt(self, record: RunRecord, program: Program, lease: Lease | None, entries: list[Entry]) -> Attempt:
        options, events = Options(**record.options), Events(record.id)
        journal = Journal(self.store, lease, entries, await self.store.entries(options.reuse) if options.reuse else ())
        reach = Reach(
            self.web,
            options.search,
            options.filters,
            self.library(options.docs) if options.docs else None,
            self.sandbox,
            await self._sources_of(options.from_run) if options.from_run else {},
        )
        given = [*record.inputs.values(), *program.files.texts.values()]
        services = {
            RunRecord: record,
            ModelAccess: self.model_access(options),
            Toolbox: Toolbox(self.tools, reach, given),
            Snapshots: Snapshots(snapshots_in(entries)),
            OutputFolder: OutputFolder(options.out),
            Workers: self.workers,
        }
        name, model = f"{record.flow}@{record.version}", options.model
        events.emit(
            "started",
            name,
            resumed=bool(entries or options.answers),
            model=model,
            docs=options.docs,
            search=options.search,
        )
        self._warm_up(needs_of(program), bool(options.search), events)
        budget = Budget(journal, options.max_tokens, options.max_cost)
        return Attempt(
            program,
            journal,
            events,
            budget,
            self.sandbox,
            self._turns,
            services,
            options.answers,
            frozenset(options.review),
        )

    async def _sources_of(self, run_id: str) -> dict[str, tuple[Source, str, str]]:
        read, names = snapshots_in(await self.store.entries(run_id)), Snapshots()
        return {each["location"]: (names.source(each), each["type"], each["fetched_at"]) for each in read}

    def _warm_up(self, needs: set[str], reads_pages: bool, events: Events) -> None:
        """The page reader and the renderers take a second to import, which they can do while the run waits."""
        if "pdf" in needs and (problem := pdf_problem()):
            events.emit("notice", f"No PDF can be written: {problem}. `flowrun export RUN` can add it afterwards.")
        if reads_pages and "pages" not in self._warming:
            page = (b"<html><p>A page.</p></html>", "page.html")
            readings = (self.workers.run(read_document, *page) for _ in range(2))
            self._warming["pages"] = asyncio.gather(*readings, return_exceptions=True)
        for kind in FORMATS:
            if kind in needs and kind not in self._warming:
                self._warming[kind] = asyncio.create_task(prepare(kind, self.workers))

    async def aclose(self) -> None:
        for task in self._warming.values():
            task.cancel()
        await asyncio.gather(*self._warming.values(), return_exceptions=True)
        for library in self._libraries.values():
            library.close()
        for service in (self.models, self.web, self.workers, self.sandbox):
            await service.aclose()
