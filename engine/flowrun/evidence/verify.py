"""Checks exported files against their manifest, and their quotes against the stored snapshots."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from flowrun.errors import UsageError


@dataclass
class Verification:
    files: int = 0  # whose hash is right
    quotes: int = 0  # that stand in their snapshot
    problems: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems


def seal(manifest: Mapping[str, Any]) -> str:
    """The hash of a manifest's other keys, so that an edit to it shows even where its run is not at hand."""
    rest = {key: value for key, value in manifest.items() if key != "seal"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


class Export:
    """A manifest, and the files beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.data = path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        self.manifest = _parsed(self.data, dict)
        if not path.name.endswith(".manifest.json") and "seal" not in self.manifest:
            raise UsageError(f"{path} is not a report's manifest; give the file that ends in .manifest.json")

    @property
    def run_id(self) -> str:
        return str(self.manifest.get("run_id", ""))

    def verify(self, snapshots: Mapping[str, str] | None, written: set[str]) -> Verification:
        """`snapshots` holds the run's texts by source id, and `written` the hashes of its files; None with no run."""
        found = Verification()
        is_recorded = snapshots is None or hashlib.sha256(self.data).hexdigest() in written
        if self.manifest.get("seal") != seal(self.manifest) or not is_recorded:
            found.problems.append(f"{self.path.name} was changed after it was written")
        contents = {}
        for listed in _objects(self.manifest.get("files")):
            name = PurePosixPath(str(listed.get("path"))).name
            contents[name] = self._check_file(name, listed.get("sha256"), found)
        claims = next((data for name, data in contents.items() if name.endswith(".claims.json")), b"")
        for claim in _objects(_parsed(claims, list)):
            for cited in _objects(claim.get("evidence")):
                _check_quote(f"claim {claim.get('claim_id')}, {cited.get('passage_id')}", cited, snapshots, found)
        if snapshots is None:
            found.unchecked.append(
                f"Run {self.run_id} is not in this store, so the quotes were not compared with their sources, and "
                "files that were changed together with their manifest would not show."
            )
        return found

    def _check_file(self, name: str, sha256: object, found: Verification) -> bytes:
        path = self.path.parent / name
        try:
            data = path.read_bytes() if path.is_file() else None
        except (OSError, ValueError):
            data = None
        if data is None:
            found.problems.append(f"{name} is missing")
        elif hashlib.sha256(data).hexdigest() != sha256:
            found.problems.append(f"{name} was changed after it was written")
        else:
            found.files += 1
        return data or b""


def _check_quote(name: str, cited: dict[str, Any], snapshots: Mapping[str, str] | None, found: Verification) -> None:
    quote, start, end = cited.get("quote"), cited.get("start"), cited.get("end")
    if not (isinstance(quote, str) and isinstance(start, int) and isinstance(end, int) and len(quote) == end - start):
        found.problems.append(f"{name}: the quote is not as long as its span")
    elif snapshots is not None and snapshots.get(str(cited.get("source_id")), "")[start:end] != quote:
        found.problems.append(f"{name}: the quote is not what its source says there")
    elif snapshots is not None:
        found.quotes += 1


def _parsed(data: bytes, kind: type) -> Any:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, kind) else kind()


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
