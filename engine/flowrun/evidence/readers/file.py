"""A document's bytes, as text or as a checked archive."""

import io
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from flowrun.evidence.readers.blocks import MAX_CHARACTERS, Unreadable

MAX_INFLATED_BYTES = 300_000_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # holds both encrypted and pre-2007 Office documents
_CHARSET = re.compile(r"charset=[\"']?([\w-]+)")
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030", "big5", "cp932", "euc_jp", "cp949", "cp1251"]


@dataclass(frozen=True)
class File:
    data: bytes
    name: str
    content_type: str

    @property
    def url(self) -> str:
        return self.name if self.name.lower().startswith(("http://", "https://")) else ""

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(unquote(urlsplit(self.name).path) if self.url else self.name)

    def text(self, declared: str = "") -> str:
        """The text, with "\\n" for every line's end. `declared` may hold a `charset=` from inside the file."""
        from charset_normalizer import from_bytes

        if len(self.data) > 2 * MAX_CHARACTERS:
            raise Unreadable(f"too large: a text file may have {2 * MAX_CHARACTERS // 1_000_000} MB; split it")
        stated = _CHARSET.findall(f"{self.content_type} {declared}")[:1]
        encodings = ["utf_8", "utf_16", *stated] if stated else _USUAL_ENCODINGS
        text = str(from_bytes(self.data, cp_isolation=encodings, preemptive_behaviour=False).best() or "\0")
        if "\0" in text:
            raise Unreadable("it is not text in a known encoding; save it as UTF-8")
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def archive(self) -> io.BytesIO:
        """An Office file that is safe to unpack: `zipfile` never gives more than an entry's stated size."""
        import zipfile

        if self.data.startswith(_COMPOUND_FILE):
            raise Unreadable("encrypted, or in Office's old binary format; save a copy without a password")
        stream = io.BytesIO(self.data)
        if sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) > MAX_INFLATED_BYTES:
            raise Unreadable(f"too large: it inflates to over {MAX_INFLATED_BYTES // 1_000_000} MB")
        return stream
