"""Writing a user's files: whole or not at all, and never over another."""

import errno
import hashlib
import os
from collections.abc import Container
from pathlib import Path


def publish(path: Path, data: bytes, replaceable: Container[str] = ()) -> None:
    """Put `data` at `path`. The same bytes already there count as done.

    Other bytes raise FileExistsError, unless their sha256 is among the `replaceable`.
    """
    # Named by its target and content, so that trying again clears away what a crash left.
    draft = path.with_name(f".{hashlib.sha256(os.fsencode(path.name) + data).hexdigest()[:16]}.part")
    present = path.read_bytes() if path.is_file() and not path.is_symlink() else None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise NotADirectoryError(errno.ENOTDIR, "a file stands where its folder should be", str(path)) from None
    try:
        if present == data:
            return
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if present is not None and hashlib.sha256(present).hexdigest() in replaceable:
            draft.replace(path)
        else:
            _take_name(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _take_name(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "another file is there", str(path)) from None
        draft.rename(path)  # a file system without hard links
