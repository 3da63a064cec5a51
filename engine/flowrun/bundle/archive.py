"""The zip file: written the same everywhere, and read as if a stranger made it."""

import io
import stat
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath

from flowrun.flow.files import MAX_TOTAL_BYTES, BadFile, HiddenFile, check_name

MAX_ENTRIES = 2000
MAX_NAME = 240
MAX_BYTES = MAX_TOTAL_BYTES + 2**20


def write_archive(files: Mapping[str, bytes]) -> bytes:
    """Sorted, undated and uncompressed, since compressors differ between machines."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, files[name])
    return buffer.getvalue()


def read_archive(data: bytes) -> dict[str, bytes]:
    if len(data) > MAX_BYTES or data.count(b"PK\x01\x02") > 2 * MAX_ENTRIES:
        raise BadFile(f"it is over the limit of 64 MB or {MAX_ENTRIES:,} files")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > MAX_BYTES:
                raise BadFile(f"it unpacks to over the limit of 64 MB or {MAX_ENTRIES:,} files")
            return _read_entries(archive, entries)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError) as error:
        raise BadFile(f"it is not a whole zip file ({error})") from None


def _read_entries(archive: zipfile.ZipFile, entries: list[zipfile.ZipInfo]) -> dict[str, bytes]:
    files, folded = {}, set()
    for entry in entries:
        if len(entry.orig_filename) > MAX_NAME:
            raise BadFile(f"the name {entry.orig_filename[:40]!r}… is over {MAX_NAME} characters long")
        try:
            name = check_name(entry.orig_filename)
        except HiddenFile:  # such as a file manager leaves; no flow can name one
            continue
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
            raise BadFile(f"{name} is a link or a device, and a bundle holds only files")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadFile(f"{name} is compressed in a way whose size cannot be bounded; use deflate")
        if name.casefold() in folded:
            raise BadFile(f"{name} stands in it twice")
        folded.add(name.casefold())
        with archive.open(entry) as file:
            # A size is given so that an entry that lies about its own is not inflated whole.
            files[name] = file.read(entry.file_size + 1)
    for name in files:
        if clash := next((folder for folder in PurePosixPath(name).parents if str(folder).casefold() in folded), None):
            raise BadFile(f"{clash} stands in it both as a file and as a folder")
    return files
