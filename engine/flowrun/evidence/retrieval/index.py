"""The index of one set of folders: a SQLite file that holds each document, and its passages' terms under FTS5."""

import contextlib
import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from flowrun.evidence import readers
from flowrun.evidence.retrieval import folders
from flowrun.evidence.retrieval.boilerplate import is_boilerplate
from flowrun.evidence.retrieval.scoring import Profile
from flowrun.evidence.retrieval.terms import terms
from flowrun.evidence.source import Document

_UNUSED_FOR = 30 * 24 * 3600  # seconds after which an index is deleted
_BITS = 24  # a passage's row id is its file's id, then this many bits of its number
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, stamp TEXT, problem TEXT, title TEXT, passages INTEGER
);
CREATE TABLE IF NOT EXISTS documents (id INTEGER PRIMARY KEY, text TEXT, rest TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(
    body, heading, title, start UNINDEXED, end UNINDEXED, tokenize = "ascii tokenchars '.'"
);
"""


class Record(NamedTuple):
    """A file as it is stored. Worker processes make these."""

    name: str
    stamp: str
    problem: str = ""
    title: str = ""
    text: str = ""
    rest: str = ""  # the document without its text, as JSON
    passages: Sequence[tuple[str, str, str, int, int]] = ()  # rows of the `passages` table


class Hit(NamedTuple):
    id: int
    profile: Profile

    @property
    def file(self) -> int:
        return self.id >> _BITS


class Match(NamedTuple):
    name: str
    title: str
    preview: str


def prepare(files: Sequence[tuple[str, folders.Entry]]) -> list[Record]:
    return [_record(name, entry) for name, entry in files]


def _record(name: str, entry: folders.Entry) -> Record:
    try:
        document = folders.read(entry.path, name)
    except readers.Unreadable as problem:
        return Record(name, entry.stamp, str(problem))
    title, text = " ".join(terms(document.title)), document.text
    useful = [span for span in document.spans if not is_boilerplate(text[span.start : span.end], span.heading)]
    passages = [
        (
            " ".join(terms(text[span.start : span.end])),
            " ".join(terms(f"{span.heading} {span.table_header}")),
            title,
            span.start,
            span.end,
        )
        for span in useful or document.spans
    ]
    return Record(name, entry.stamp, "", document.title, text, json.dumps(document.to_json() | {"text": ""}), passages)


@cache
def _version() -> bytes:
    """A digest of the code that fills an index, so that no change to it can leave a stale one in use."""
    code = sorted([*Path(readers.__file__).parent.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in code)).digest()


def index_path(cache_dir: Path, roots: Sequence[folders.Root]) -> Path:
    key = hashlib.sha256(_version() + ascii([str(root.path) for root in roots]).encode())
    return cache_dir / f"index-{key.hexdigest()[:20]}.sqlite"


def delete(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class Index:
    """One connection, for one thread."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        for other in path.parent.glob("index-*.sqlite"):
            with contextlib.suppress(OSError):
                if other.stat().st_mtime < time.time() - _UNUSED_FOR:
                    delete(other)
        self._db = sqlite3.connect(path, timeout=120, isolation_level=None)
        try:
            self._set_up()
        except sqlite3.Error:
            self._db.close()
            raise

    def _set_up(self) -> None:
        # Two processes that switch a new file to WAL at once do not wait for each other; one of them is enough.
        with contextlib.suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'passages'").fetchone():
            self._db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
        self._db.execute("CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab(main, passages, row)")

    def close(self) -> None:
        self._db.close()

    def stamps(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, stamp FROM files"))

    def problems(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, problem FROM files WHERE problem != ''"))

    def update(self, records: Sequence[Record], gone: Sequence[str] = ()) -> None:
        with self.transaction("IMMEDIATE"):
            for name in [*gone, *(record.name for record in records)]:
                for (file,) in self._db.execute("DELETE FROM files WHERE name = ? RETURNING id", (name,)).fetchall():
                    self._db.execute("DELETE FROM documents WHERE id = ?", (file,))
                    self._db.execute("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", _rows_of(file))
            for record in records:
                row = (record.name, record.stamp, record.problem, record.title, len(record.passages))
                [(file,)] = self._db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", row)
                self._db.execute("INSERT INTO documents VALUES (?, ?, ?)", (file, record.text, record.rest))
                self._db.executemany(
                    "INSERT INTO passages (rowid, body, heading, title, start, end) VALUES (?, ?, ?, ?, ?, ?)",
                    [(rowid, *passage) for rowid, passage in enumerate(record.passages, file << _BITS)],
                )

    @contextlib.contextmanager
    def transaction(self, kind: str = "DEFERRED") -> Iterator[None]:
        """Within one, what is read does not change, whatever other processes write."""
        self._db.execute(f"BEGIN {kind}")
        with self._db:
            yield

    def document(self, name: str, stamp: str) -> Document | None:
        query = "SELECT text, rest FROM files JOIN documents USING (id) WHERE name = ? AND stamp = ? AND problem = ''"
        for text, rest in self._db.execute(query, (name, stamp)).fetchall():
            return Document.from_json(json.loads(rest) | {"text": text})
        return None

    def listing(self, limit: int) -> list[Match]:
        with self.transaction():
            files = self._db.execute("SELECT id FROM files WHERE problem = '' ORDER BY name LIMIT ?", (max(limit, 0),))
            return [self.match(file << _BITS) for (file,) in files.fetchall()]

    def match(self, passage: int) -> Match:
        query = """
            SELECT name, files.title, substr(text, start + 1, end - start)
            FROM files JOIN documents USING (id), passages WHERE id = ? AND passages.rowid = ?
        """
        return Match(*self._db.execute(query, (passage >> _BITS, passage)).fetchone())

    def name(self, file: int) -> str:
        return str(self._db.execute("SELECT name FROM files WHERE id = ?", (file,)).fetchone()[0])

    def size(self) -> int:
        return int(self._db.execute("SELECT total(passages) FROM files").fetchone()[0])

    def holders(self, term: str) -> int:
        """How many passages hold the term."""
        return int(self._db.execute("SELECT total(doc) FROM vocabulary WHERE term = ?", (term,)).fetchone()[0])

    def find(self, expression: str, limit: int, per_file: int = 4) -> list[Hit]:
        """The best passages for an FTS5 expression. A long document cannot crowd the others out."""
        query = "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY bm25(passages, 1, 1.5, 2)"
        by_file: dict[int, list[int]] = {}
        with contextlib.closing(self._db.execute(query, (expression,))) as ranked:
            for (passage,) in ranked:
                by_file.setdefault(passage >> _BITS, []).append(passage)
                if len(by_file) == limit:
                    break
        return [self._hit(passage) for passages in by_file.values() for passage in passages[:per_file]]

    def _hit(self, passage: int) -> Hit:
        fields = self._db.execute("SELECT body, heading, title FROM passages WHERE rowid = ?", (passage,)).fetchone()
        return Hit(passage, Profile(*(field.split() for field in fields)))


def any_of(phrases: Iterable[str]) -> str:
    """An FTS5 expression in which nothing is syntax."""
    return "(" + " OR ".join('"' + phrase.replace('"', '""') + '"' for phrase in phrases) + ")"


def _rows_of(file: int) -> tuple[int, int]:
    return file << _BITS, ((file + 1) << _BITS) - 1
