"""The files that a flow is made of, and places in them."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from flowrun.errors import Fault, FlowrunError, suggest

MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 64 * 2**20
MAX_NESTING = 64
MAX_FAULTS = 200

JsonPath = tuple[str | int, ...]
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+')


class BadFile(FlowrunError):
    """A file that is missing, out of bounds, or not text."""


class HiddenFile(BadFile):
    """A name that starts with a dot, where secrets and tools' settings live."""


@dataclass(frozen=True, slots=True)
class Where:
    """A value in a JSON file, by its path; or a character in any file, by its offset."""

    file: str
    path: JsonPath = ()
    offset: int | None = None

    def __truediv__(self, key: str | int) -> Self:
        return replace(self, path=(*self.path, key))


def check_name(name: str) -> str:
    """Refuse a file name that could mean something outside the tree, on any system."""
    parts = PurePosixPath(name).parts
    if not parts or name.startswith("/") or ".." in parts or re.search(r"[\\:\x00-\x1f\ud800-\udfff]", name):
        raise BadFile(f'{name!r} leads outside its folder; give a relative path, such as "notes/plan.md"')
    if any(part.startswith(".") for part in parts):
        raise HiddenFile(f"{name!r} is hidden; a flow cannot use a file or folder whose name starts with a dot")
    return "/".join(parts)


def decode(name: str, data: bytes) -> str:
    """The same text whichever editor saved the file, so that it packs to the same bytes on any machine."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadFile(f"{name} is not UTF-8 text; save it with the encoding UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Files:
    """Reads a flow's files once each, and collects the faults found in them."""

    def __init__(self, read: Callable[[str], bytes], label: str) -> None:
        self.texts: dict[str, str] = {}
        self.faults: list[Fault] = []
        self._read, self._label, self._size = read, label, 0
        self._offsets: dict[str, dict[JsonPath, int]] = {}
        self._line_starts: dict[str, list[int]] = {}

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        def read(name: str) -> bytes:
            path = folder / name
            try:
                if not path.resolve().is_relative_to(folder.resolve()):
                    raise BadFile(f"{name} is a link that leads out of the flow's folder; copy the file in")
                if not path.is_file():
                    nearby = (other.relative_to(folder).as_posix() for other in path.parent.glob("[!.]*.*"))
                    raise BadFile(f'no file "{name}"; {suggest(name, sorted(nearby))}')
                with path.open("rb") as file:
                    return file.read(MAX_FILE_BYTES + 1)
            except (OSError, RuntimeError) as error:
                raise BadFile(f"cannot read {name}: {error}") from None

        return cls(read, "" if folder == Path() else f"{folder}/")

    @classmethod
    def in_memory(cls, files: Mapping[str, bytes], label: str) -> Self:
        def read(name: str) -> bytes:
            if name not in files:
                raise BadFile(f'no file "{name}"; {suggest(name, files)}')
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
        text, repeated = self.text(name), False

        def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            nonlocal repeated
            built = dict(pairs)
            repeated |= len(built) < len(pairs)
            return built

        try:
            value = json.loads(text, object_pairs_hook=build)
            _check_plain(value, 0)
        except json.JSONDecodeError as error:
            offset, problem = _explain(error)
            self.fault(Where(name, offset=offset), f"not valid JSON: {problem}")
            raise Unparsed from None
        except (RecursionError, ValueError) as error:
            problem = f"it is nested over {MAX_NESTING} deep" if isinstance(error, RecursionError) else str(error)
            self.fault(Where(name, offset=0), f"cannot use this JSON: {problem}")
            raise Unparsed from None
        if repeated:
            self._index(name)
        return value

    def fault(self, where: Where, message: str) -> None:
        if len(self.faults) < MAX_FAULTS:
            self.faults.append(self.locate(where, message))

    def locate(self, where: Where, message: str) -> Fault:
        offset, path = where.offset, where.path
        while offset is None:
            offset, path = self._index(where.file).get(path), path[:-1]
        if where.file not in self._line_starts:
            self._line_starts[where.file] = [0, *(match.end() for match in re.finditer("\n", self.texts[where.file]))]
        starts = self._line_starts[where.file]
        line = bisect_right(starts, offset)
        return Fault(self._label + where.file, line, offset - starts[line - 1] + 1, message)

    def _index(self, name: str) -> dict[JsonPath, int]:
        """Where each member's key and each item starts. Built only when there is a fault to place."""
        if name in self._offsets:
            return self._offsets[name]
        offsets = self._offsets[name] = {(): 0}
        path: list[str | int] = []
        previous = ""
        for match in _TOKEN.finditer(self.texts[name]):
            token = match[0]
            if token in "}]":
                path.pop()
            elif path and previous in ("{", "[", ","):
                key = path[-1] + 1 if isinstance(path[-1], int) else json.loads(token)
                path[-1] = key
                if isinstance(key, str) and offsets.get(tuple(path), -1) > offsets[tuple(path[:-1])]:
                    self.fault(Where(name, offset=match.start()), f"the key {token} stands twice; remove one")
                offsets[tuple(path)] = match.start()
            if token in "{[":
                path.append("" if token == "{" else -1)
            previous = token
        return offsets


class Unparsed(Exception):
    """A file could not be parsed; its fault has been noted."""


def _check_plain(value: Any, depth: int) -> None:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_plain(item, depth + 1)
    elif isinstance(value, float) and value - value != 0:
        raise ValueError("it holds NaN or an infinite number; use null")
    elif isinstance(value, str) and not value.isascii() and re.search(r"[\ud800-\udfff]", value):
        raise ValueError("it holds half of a \\u surrogate pair; type the character itself")


def _explain(error: json.JSONDecodeError) -> tuple[int, str]:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return 0, "the file is empty"
    if "trailing comma" in error.msg:
        return error.pos, "remove this comma; the last item takes none"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return len(before) - 1, "remove this comma; the last item takes none"
    remedies = [
        (rest.startswith(("//", "/*", "#")), 'JSON has no comments; use a "description" key'),
        (rest.startswith(("'", "“", "”", "‘")), 'use straight double quotes (")'),
        (rest.startswith(("True", "False", "None")), "write true, false or null"),
        (rest.startswith("\n"), 'a string must end on its own line; close it with ", or write \\n'),
        (not rest.strip(), "the file ends too soon; close every { and ["),
        ("','" in error.msg, 'a comma is missing before this, or a " inside a string needs a backslash'),
        ("escape" in error.msg, "write a backslash as \\\\"),
        ("Extra data" in error.msg, "there is more after the closing brace; remove it"),
    ]
    return error.pos, next((remedy for applies, remedy in remedies if applies), error.msg.lower().removesuffix(" at"))
