"""Which of the user's files may be read, and what each is called."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from flowrun.errors import UsageError
from flowrun.evidence.readers import MAX_BYTES, SUFFIXES, Unreadable, read_document
from flowrun.evidence.source import Document

MAX_FILES = 500_000
_MANIFEST = ".manifest.json"
_TOOL_FOLDERS = {"node_modules", "__pycache__", "site-packages", "bower_components", "__MACOSX", "$RECYCLE.BIN"}
_TOOL_FOLDER_MARKS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}
_LOCK_FILES = {"package-lock.json", "npm-shrinkwrap.json"}
# Documents that a user would expect to be read, and so must be told are not. Pictures, code and the like are passed by.
_OTHER_DOCUMENTS = re.compile(r"\.(?:doc|xls|ppt|od[tsp]|rtf|epub|pages|numbers|eml|msg)")


class Entry(NamedTuple):
    path: str  # with no link in it
    size: int
    stamp: str  # changes whenever the file does


@dataclass
class Survey:
    files: dict[str, Entry] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # the cause, by name


@dataclass(frozen=True)
class Root:
    """One `--docs` path."""

    given: Path
    path: Path
    name: str


def roots(paths: Sequence[Path]) -> list[Root]:
    """Each path once, under its own name, or numbered if an earlier one has that name."""
    given = {Path(os.path.realpath(path.expanduser())): path for path in paths}
    taken: Counter[str] = Counter()
    found = []
    for path in sorted(given):
        name = _printable(path.name) or "docs"
        taken[name] += 1
        found.append(Root(given[path], path, name if taken[name] == 1 else f"{taken[name]}~{name}"))
    return found


def survey(roots: Sequence[Root]) -> Survey:
    found = Survey()
    for root in roots:
        try:
            if stat.S_ISDIR((status := root.path.stat()).st_mode):
                _walk(root, found)
            elif not stat.S_ISREG(status.st_mode):
                found.skipped[root.name] = "it is not an ordinary file"
            elif root.name.startswith("."):
                found.skipped[root.name] = "hidden files are never read"
            elif root.path.name.startswith(_report_stems(os.listdir(root.path.parent))):  # noqa: PTH208
                found.skipped[root.name] = "flowrun's own reports are not evidence"
            else:
                found.files[root.name] = _entry(str(root.path), status)
        except OSError as error:
            cause = "no such file or folder" if isinstance(error, FileNotFoundError) else _cause(error)
            raise UsageError(f"--docs {root.given}: {cause}") from None
    return found


def read(path: str, name: str) -> Document:
    """Read a surveyed file, unless a link or a device has since taken its place."""
    try:
        if os.path.realpath(path) != path:
            raise Unreadable("it has become a link")
        flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
        with os.fdopen(os.open(path, flags), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable("it is not an ordinary file")
            data = file.read(min(status.st_size, MAX_BYTES + 1))
    except OSError as error:
        raise Unreadable(_cause(error)) from None
    return read_document(data, name)


def _walk(root: Root, found: Survey) -> None:
    """Links are not followed: what one leads to inside the folder is found under its own name."""
    pending = [(str(root.path), root.name)]
    while pending:
        folder, prefix = pending.pop()
        try:
            for entry in _visible(folder, is_root=prefix == root.name):
                name, suffix = f"{prefix}/{_printable(entry.name)}", entry.name[entry.name.rfind(".") :].lower()
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, name))
                elif entry.is_symlink():
                    if not Path(os.path.realpath(entry)).is_relative_to(root.path):
                        found.skipped[name] = "it is a link that leads out of the folder; give its target to --docs"
                elif suffix in SUFFIXES and entry.is_file():
                    found.files[name] = _entry(entry.path, entry.stat())
                elif _OTHER_DOCUMENTS.fullmatch(suffix):
                    found.skipped[name] = f"unknown format ({suffix}); save it as PDF, DOCX, XLSX or PPTX"
        except OSError as error:
            found.skipped[prefix] = _cause(error)
        if len(found.files) > MAX_FILES:
            raise UsageError(f"--docs {root.given}: it holds over {MAX_FILES:,} documents; name a smaller folder")


def _visible(folder: str, is_root: bool) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as scan:
        entries = list(scan)
    names = [entry.name for entry in entries]
    if is_root or _TOOL_FOLDER_MARKS.isdisjoint(names):
        unseen, ignored = (".", "~$", *_report_stems(names)), _TOOL_FOLDERS | _LOCK_FILES
        yield from (entry for entry in entries if not entry.name.startswith(unseen) and entry.name not in ignored)


def _report_stems(names: list[str]) -> tuple[str, ...]:
    """How the files of flowrun's own reports start: each report has a manifest."""
    return tuple(name.removesuffix(_MANIFEST) + "." for name in names if name.endswith(_MANIFEST))


def _entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")


def _printable(name: str) -> str:
    return name if name.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def _cause(error: OSError) -> str:
    return (error.strerror or "it cannot be opened").lower()
