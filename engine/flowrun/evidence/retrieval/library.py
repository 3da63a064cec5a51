"""The user's documents, as a run sees them."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from flowrun.errors import NodeError, UsageError
from flowrun.evidence.readers import Unreadable
from flowrun.evidence.retrieval import folders
from flowrun.evidence.retrieval.index import Index, Match, Record, delete, index_path, prepare
from flowrun.evidence.retrieval.search import search
from flowrun.evidence.source import Document
from flowrun.hints import suggest
from flowrun.workers import WorkerError, Workers

T = TypeVar("T")
Batch = list[tuple[str, folders.Entry]]

_BATCH_FILES, _BATCH_BYTES = 400, 500_000
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


@dataclass(frozen=True)
class Indexed:
    files: int  # that can be searched
    changed: int  # that were read, or dropped, this time
    skipped: tuple[str, ...]  # each "name: cause"


class _Damaged(NodeError):
    """The index was damaged, and has been deleted."""


class Library:
    """The files under the `--docs` paths. Nothing else can be read through it."""

    def __init__(self, paths: Sequence[Path], cache_dir: Path, workers: Workers) -> None:
        self._roots = folders.roots(paths)
        self._path = index_path(cache_dir, self._roots)
        self._workers = workers
        self._thread = ThreadPoolExecutor(1, "flowrun-index")
        self._index: Index | None = None
        self._survey: folders.Survey | None = None
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> Indexed:
        """Bring the index up to date. Raises `UsageError` for a path that is missing or holds nothing readable."""
        async with self._refreshing:
            try:
                return await self._refresh()
            except _Damaged:
                return await self._refresh()

    async def search(self, queries: Sequence[str], limit: int) -> list[Match]:
        """The best documents for the queries taken together, best first."""
        return await self._ask(lambda index: search(index, queries, limit))

    async def listing(self, limit: int) -> list[Match]:
        """The first documents by name, each with its opening passage."""
        return await self._ask(lambda index: index.listing(limit))

    async def read(self, name: str) -> tuple[str, Document]:
        """A document and its full name. Only what the survey of the folders found is ever opened."""
        survey = await self._surveyed()
        if name not in survey.files:
            name = await asyncio.to_thread(self._full_name, name, survey)
        entry = survey.files[name]
        try:
            stored = await self._ask(lambda index: index.document(name, entry.stamp))
            return name, stored or await self._workers.run(folders.read, entry.path, name)
        except (Unreadable, WorkerError) as problem:
            raise Unreadable(f"{name}: {problem}") from None

    def close(self) -> None:
        if self._index:
            self._thread.submit(self._close_index).result()
        self._thread.shutdown(wait=False)

    def _full_name(self, name: str, survey: folders.Survey) -> str:
        wanted = Path(os.path.normpath(name.strip().replace("\\", "/")))
        names = [wanted.as_posix(), *(f"{root.name}/{wanted.as_posix()}" for root in self._roots)]
        for root in self._roots:
            for base in (root.path, root.given.absolute()):
                if wanted.is_relative_to(base):
                    names.append(Path(root.name, wanted.relative_to(base)).as_posix())
        found = [full for full in dict.fromkeys(names) if full in survey.files]
        if len(found) == 1:
            return found[0]
        if found:
            raise NodeError(f'"{name}" could be {" or ".join(found)}; give the full name')
        if skipped := next((full for full in names if full in survey.skipped), None):
            raise Unreadable(f"{skipped}: {survey.skipped[skipped]}")
        if wanted.is_absolute() or any(part.startswith(".") for part in wanted.parts):
            raise NodeError(f'"{name}" is refused: only the documents under --docs can be read, and no hidden ones')
        near = [full for full in survey.files if full.rpartition("/")[2].startswith(wanted.stem)]
        raise NodeError(f'no document "{name}"; {suggest(name, near[:2000] or list(survey.files)[:2000])}')

    async def _refresh(self) -> Indexed:
        survey = await asyncio.to_thread(folders.survey, self._roots)
        stamps = await self._use(Index.stamps)
        stale = sorted((name, entry) for name, entry in survey.files.items() if stamps.get(name) != entry.stamp)
        if gone := [name for name in stamps if name not in survey.files]:
            await self._use(lambda index: index.update([], gone))
        await self._add(_batches(stale))
        problems = await self._use(Index.problems)
        readable = survey.files.keys() - problems.keys()
        skipped = tuple(f"{name}: {cause}" for name, cause in sorted((survey.skipped | problems).items()))
        self._require_documents({name.partition("/")[0] for name in readable}, skipped)
        self._survey = survey
        return Indexed(len(readable), len(stale) + len(gone), skipped)

    def _require_documents(self, filled: set[str], skipped: Sequence[str]) -> None:
        for root in self._roots:
            if root.name not in filled:
                causes = [line for line in skipped if line.startswith((f"{root.name}/", f"{root.name}: "))]
                cause = "; ".join(causes[:5]) or "it holds no Markdown, text, HTML, PDF, Office, CSV or JSON documents"
                raise UsageError(f"--docs {root.given}: nothing to read: {cause}")

    async def _add(self, batches: Iterator[Batch]) -> None:
        async def work() -> None:
            for batch in batches:
                await self._use(partial(Index.update, records=await self._prepare(batch)))

        # One more than the workers, so that none of them rests while a batch is written.
        tasks = [asyncio.create_task(work()) for _ in range(self._workers.size + 1)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _prepare(self, batch: Batch) -> list[Record]:
        try:
            return await self._workers.run(prepare, batch)
        except WorkerError as error:
            if len(batch) == 1:  # with no stamp, so that the next run tries it again
                return [Record(name, "", f"it could not be read: {error}") for name, _ in batch]
        return [record for file in batch for record in await self._prepare([file])]

    async def _surveyed(self) -> folders.Survey:
        if self._survey is None:
            await self.refresh()
        assert self._survey
        return self._survey

    async def _ask(self, question: Callable[[Index], T]) -> T:
        await self._surveyed()
        try:
            return await self._use(question)
        except _Damaged:
            await self.refresh()
            return await self._use(question)

    async def _use(self, action: Callable[[Index], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._act, action)

    def _act(self, action: Callable[[Index], T]) -> T:
        try:
            self._index = self._index or Index(self._path)
            return action(self._index)
        except (sqlite3.Error, OSError, ValueError) as error:
            problem = f"the index at {self._path} cannot be used: {error}"
            if not isinstance(error, ValueError) and getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                raise NodeError(problem) from None
            self._close_index()
            delete(self._path)
            self._survey = None
            raise _Damaged(problem) from None

    def _close_index(self) -> None:
        if self._index:
            self._index.close()
            self._index = None


def _batches(files: Batch) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for name, entry in files:
        batch.append((name, entry))
        size += entry.size
        if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
