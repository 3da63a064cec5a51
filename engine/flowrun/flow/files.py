"""The files that a flow is made of, and places in them."""

import glob
import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn, Self

from flowrun.errors import Fault, FlowrunError, InvalidFlow
from flowrun.flow.json_text import BadJson, JsonPath, member_starts, parse_json
from flowrun.hints import guess

MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 64 * 2**20
MAX_NESTING = 64
MAX_VALUES = 1_000_000
MAX_FAULTS = 200
MAX_SECONDS = 20  # of CPU time, to read and check one program


class BadFile(FlowrunError):
    """A file that is missing, out of bounds, or not text."""


class MissingFile(BadFile):
    """A file that is not there."""

    def __init__(self, name: str, others: Iterable[str]) -> None:
        others = list(others)
        moved = (other for other in others if PurePosixPath(other).name == PurePosixPath(name).name)
        meant = guess(name, others, 0.8) or next(moved, None)
        remedy = f'did you mean "{meant}"?' if meant else "check its path"
        super().__init__(f'no file "{name}"; {remedy}')


class HiddenFile(BadFile):
    """A name that starts with a dot, where secrets and tools' settings live."""


class Unparsed(Exception):
    """A file could not be parsed; its fault has been noted."""


@dataclass(frozen=True, slots=True)
class Where:
    """A value in a JSON file, by its path; or a character in any file, by its offset."""

    file: str
    path: JsonPath = ()
    offset: int | None = None

    def __truediv__(self, key: str | int) -> "Where":
        return Where(self.file, (*self.path, key), self.offset)


def check_name(name: str) -> str:
    """Refuse a file name that could mean something outside the tree, on any system."""
    parts = PurePosixPath(name).parts
    if not parts or ".." in re.split(r"[/\\]", name) or re.match(r"[/\\~]|\w+:[/\\]", name):
        raise BadFile(f'{name!r} leads outside its folder; give a relative path, such as "notes/plan.md"')
    if odd := re.search(r"[\\:\x00-\x1f\ud800-\udfff]", name):
        raise BadFile(f"{name!r} holds {odd[0]!r}, which not every system allows in a name; join folders with /")
    if any(part.startswith(".") for part in parts):
        raise HiddenFile(f"{name!r} is hidden; a flow cannot use a file or folder whose name starts with a dot")
    return "/".join(parts)


def decode(name: str, data: bytes) -> str:
    """The same text whichever editor saved the file, so that it packs to the same bytes on any machine."""
    problem = f"{name} is not UTF-8 text, or holds a NUL; save it with the encoding UTF-8"
    if b"\0" in data:
        raise BadFile(problem)
    try:
        return data.decode().lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise BadFile(problem) from None


class Files:
    """Reads a flow's files once each, and collects the faults found in them."""

    def __init__(self, read: Callable[[str], bytes], label: str) -> None:
        self.texts: dict[str, str] = {}
        self.faults: list[Fault] = []
        self._read, self._label, self._size = read, label, 0
        self._offsets: dict[str, dict[tuple[int, str | int], int]] = {}
        self._parsed: dict[str, Any] = {}
        self._values_left, self._deadline = MAX_VALUES, time.thread_time() + MAX_SECONDS
        self._line_starts: dict[str, list[int]] = {}

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        def read(name: str) -> bytes:
            path = folder / name
            try:
                if not path.resolve().is_relative_to(folder.resolve()):
                    raise BadFile(f"{name} is a link that leads out of the flow's folder; copy the file in")
                if not path.is_file():
                    nearby = (*path.parent.glob("[!.]*.*"), *folder.glob(f"[!.]*/{glob.escape(path.name)}"))
                    names = sorted(other.relative_to(folder).as_posix() for other in nearby)
                    raise MissingFile(name, names)
                check_name(path.resolve().relative_to(folder.resolve()).as_posix())
                with path.open("rb") as file:
                    return file.read(MAX_FILE_BYTES + 1)
            except (OSError, RuntimeError) as error:
                raise BadFile(f"cannot read {name}: {error}") from None

        return cls(read, "" if folder == Path() else f"{folder}/")

    @classmethod
    def in_memory(cls, files: Mapping[str, bytes], label: str) -> Self:
        def read(name: str) -> bytes:
            if name not in files:
                raise MissingFile(name, files)
            return files[name]

        return cls(read, label)

    def text(self, name: str) -> str:
        name = check_name(name)
        if name not in self.texts:
            data = self._read(name)
            self._size += len(data)
            if len(data) > MAX_FILE_BYTES or self._size > MAX_TOTAL_BYTES:
                raise BadFile(f"{name} is too large: a file may hold 16 MB, and all of a flow's files 64 MB")
            self.texts[name] = decode(name, data)
        return self.texts[name]

    def json(self, name: str) -> Any:
        """The file's value. With bad syntax, the fault is noted and `Unparsed` is raised."""
        name = check_name(name)
        if name not in self._parsed:
            text = self.text(name)
            self._parsed[name] = Unparsed  # stays if parsing fails, so that the fault is noted once
            self._parsed[name] = self._parse(name, text)
        if self._parsed[name] is Unparsed:
            raise Unparsed
        return self._parsed[name]

    def _parse(self, name: str, text: str) -> Any:
        if sum(map(text.count, ",[{")) > MAX_VALUES:
            self.stop(Where(name, offset=0), f"it holds over {MAX_VALUES:,} values; read large data with a tool")
        try:
            value, repeats_keys = parse_json(text, MAX_NESTING)
        except BadJson as error:
            self.fault(Where(name, error.path, error.offset), str(error))
            raise Unparsed from None
        if repeats_keys:
            self._index(name)  # which reports them
        return value

    def spend(self, where: Where, values: int = 0) -> None:
        """Count the work of reading, since one file can be brought in any number of times."""
        self._values_left -= values
        if self._values_left < 0:
            self.stop(where, f"with its files brought in, the flow holds over {MAX_VALUES:,} values; make it smaller")
        if time.thread_time() > self._deadline:
            self.stop(where, f"the flow takes over {MAX_SECONDS} s to check; make it smaller")

    def fault(self, where: Where, message: str) -> None:
        fault = self.locate(where, message if len(message) < 900 else f"{message[:400]} … {message[-400:]}")
        if fault not in self.faults:
            self.faults.append(fault)
        if len(self.faults) >= MAX_FAULTS:
            self.stop(where, f"this is the {MAX_FAULTS}th fault, and checking stops here; mend these first")
        self.spend(where)

    def alias(self, name: str, meant: str, written: str) -> None:
        """Let the paths under a top-level key lead to where it stands misspelt."""
        offsets = self._index(name)
        offsets[0, meant] = offsets[0, written]

    def stop(self, where: Where, message: str) -> NoReturn:
        raise InvalidFlow([*self.faults, self.locate(where, message)])

    def locate(self, where: Where, message: str) -> Fault:
        """A path that leads nowhere is placed as far along as it goes."""
        offset = where.offset
        if offset is None:
            offsets, offset = self._index(where.file), 0
            for key in where.path:
                if (offset, key) not in offsets:
                    break
                offset = offsets[offset, key]
        if where.file not in self._line_starts:
            self._line_starts[where.file] = [0, *(match.end() for match in re.finditer("\n", self.texts[where.file]))]
        starts = self._line_starts[where.file]
        line = bisect_right(starts, offset)
        return Fault(self._label + where.file, line, offset - starts[line - 1] + 1, message)

    def _index(self, name: str) -> dict[tuple[int, str | int], int]:
        """Where each member's key and each item starts, by its parent's start. Built only when it is needed."""
        if name not in self._offsets:
            offsets = self._offsets[name] = {}
            for parent, key, start in member_starts(self.texts[name]):
                if (parent, key) in offsets:
                    self.fault(Where(name, offset=start), f'the key "{key}" stands twice; remove one')
                offsets[parent, key] = start
        return self._offsets[name]
