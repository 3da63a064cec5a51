"""The evidence of a run: the snapshots that its tools stored, under the ids that prompts and reports use."""

from collections.abc import Iterable
from typing import Any

from flowrun.errors import NodeError
from flowrun.evidence.source import Document, Passage, Source

# A source as the journal holds it: id, sha256, location, type, fetched_at, document.
Snapshot = dict[str, Any]


class Snapshots:
    """Names a run's snapshots, and parses each once."""

    def __init__(self, recorded: Iterable[Snapshot] = ()) -> None:
        self._hashes = {snapshot["id"]: snapshot["sha256"] for snapshot in recorded}
        self._sources: dict[tuple[str, str], Source] = {}

    def take(self, document: Document, location: str, kind: str, fetched_at: str) -> Snapshot:
        """Its id is the start of its text's hash, so timing cannot change it and mirrors of a text count once."""
        sha256 = document.sha256
        names = (f"src_{sha256[:digits]}" for digits in range(8, 65, 4))
        name = next(name for name in names if self._hashes.setdefault(name, sha256) == sha256)
        facts = {"id": name, "sha256": sha256, "location": location, "type": kind, "fetched_at": fetched_at}
        return facts | {"document": document.to_json()}

    def source(self, snapshot: Snapshot) -> Source:
        key = snapshot["id"], snapshot["location"]
        if key not in self._sources:
            self._hashes.setdefault(snapshot["id"], snapshot["sha256"])
            self._sources[key] = Source(*key, Document.from_json(snapshot["document"]))
        return self._sources[key]


class Evidence:
    """What one branch of a run has read, in the order of reading."""

    def __init__(self, snapshots: Snapshots, read: Iterable[Snapshot]) -> None:
        self.snapshots: dict[str, Snapshot] = {}
        for snapshot in read:
            self.snapshots.setdefault(snapshot["id"], snapshot)
        self.sources = {name: snapshots.source(snapshot) for name, snapshot in self.snapshots.items()}

    @property
    def passages(self) -> list[Passage]:
        return [passage for source in self.sources.values() for passage in source.passages]

    def passage(self, passage_id: str) -> Passage:
        name, _, number = passage_id.partition(".")
        passages = self.sources[name].passages if name in self.sources else []
        if not (number.isascii() and number.isdigit() and len(number) < 10 and 0 < int(number) <= len(passages)):
            raise NodeError(f"{passage_id[:80]!r} is not the id of a passage that this run has read")
        return passages[int(number) - 1]
