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
# Rarer encodings are mostly guessed wrongly.
_USUAL_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 gb18030 big5 cp932 euc-jp cp949"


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
        import chardet
        import webencodings  # type: ignore[import-untyped, unused-ignore]

        if len(self.data) > 2 * MAX_CHARACTERS:
            raise Unreadable(f"too large: a text file may have {2 * MAX_CHARACTERS // 1_000_000} MB; split it")
        detected = chardet.detect(self.data, max_bytes=len(self.data), include_encodings=_USUAL_ENCODINGS.split())
        encoding = detected["encoding"]
        if not encoding:
            raise Unreadable("it is not text; save it as UTF-8, or give it the suffix of its real format")
        label = _CHARSET.search(f"{self.content_type} {declared}")
        # Pages keep their old label when they are saved again as Unicode.
        if label and (stated := webencodings.lookup(label[1])) and not encoding.lower().startswith("utf"):
            encoding = stated.codec_info.name
        text = self.data.decode(encoding, "replace")
        return text.lstrip("\ufeff").replace("\0", "").replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")

    def archive(self) -> io.BytesIO:
        """An Office file that is safe to unpack: `zipfile` never gives more than an entry's stated size."""
        import zipfile

        if self.data.startswith(_COMPOUND_FILE):
            raise Unreadable("encrypted, or in Office's old binary format; save a copy without a password")
        stream = io.BytesIO(self.data)
        if sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) > MAX_INFLATED_BYTES:
            raise Unreadable(f"too large: it inflates to over {MAX_INFLATED_BYTES // 1_000_000} MB")
        return stream
