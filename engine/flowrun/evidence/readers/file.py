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
# Unicode is a candidate whatever the label, since pages keep their old one when they are saved again.
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# The candidates for text with no label. Rarer encodings are mostly guessed wrongly.
_USUAL_LEGACY = ["cp1252", "cp1251", "gb18030", "big5", "cp932", "euc-jp", "cp949"]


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
        """The text, with "\\n" for every line's end. `declared` is the charset that the file itself names."""
        import chardet

        if len(self.data) > 2 * MAX_CHARACTERS:
            raise Unreadable(f"too large: a text file may have {2 * MAX_CHARACTERS // 1_000_000} MB; split it")
        legacy = _labelled(self.content_type, declared) or _USUAL_LEGACY
        detected = chardet.detect(
            self.data, max_bytes=len(self.data), include_encodings=_UNICODE + legacy, no_match_encoding=legacy[0]
        )
        if not detected["encoding"]:
            raise Unreadable("it is not text; save it as UTF-8, or give it the suffix of its real format")
        text = self.data.decode(detected["encoding"], "replace")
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


def _labelled(content_type: str, declared: str) -> list[str]:
    """The codec that browsers use for a label: "gb2312" is GBK to them, and "latin1" is cp1252."""
    import webencodings  # type: ignore[import-untyped, unused-ignore]

    in_header = _CHARSET.search(content_type)
    encoding = webencodings.lookup(in_header[1] if in_header else declared)
    return [encoding.codec_info.name] if encoding and encoding.name not in ("replacement", "x-user-defined") else []
