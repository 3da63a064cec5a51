"""The page cache: a compressed JSON file for each URL. Whatever goes wrong with it is only a miss."""

import contextlib
import hashlib
import json
import os
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

from flowrun.tools.web.limits import Limits


class Cache:
    """Safe for several threads and processes: a file appears whole, by renaming, and its checksum shows damage."""

    def __init__(self, home: Path, limits: Limits) -> None:
        self._home, self._limits = home, limits
        self._folder = home / "pages"
        self._room = 0  # the bytes that may be written before the folder is measured again

    def get(self, key: str) -> Any:
        with contextlib.suppress(OSError, ValueError, zlib.error), self._path(key).open("rb") as file:
            if self._is_fresh(os.fstat(file.fileno())):
                return json.loads(zlib.decompress(file.read()))
        return None

    def put(self, key: str, value: Any) -> None:
        data = zlib.compress(json.dumps(value).encode(), 1)
        with contextlib.suppress(OSError):
            for folder in (self._home, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=self._folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(data)
                Path(name).replace(self._path(key))
            finally:
                Path(name).unlink(missing_ok=True)
            self._room -= len(data)
            if self._room < 0:
                self._trim()

    def _trim(self) -> None:
        """Delete what is stale, then the oldest, until a tenth of the cache is free."""
        self._room = self._limits.cache_bytes // 10
        left = self._limits.cache_bytes - self._room
        files = []
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):
                files.append((path.stat(), path))
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            left -= status.st_size
            if left < 0 or not self._is_fresh(status):
                with contextlib.suppress(OSError):
                    path.unlink()

    def _is_fresh(self, status: os.stat_result) -> bool:
        return abs(time.time() - status.st_mtime) < self._limits.cache_seconds

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()
