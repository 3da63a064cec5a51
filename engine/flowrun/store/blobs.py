"""Large values, stored once by their hash."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from flowrun.store.database import Transaction, marks
from flowrun.store.errors import StoreDamaged

_LARGE = 1024
_A_QUERY = 500
to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Blobs(dict[str, bytes]):
    """The blobs that one write needs. They are gathered before its transaction, which holds locks."""

    def add(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        self[sha256] = data
        return sha256

    def dump(self, value: Any) -> str:
        """JSON of `[value, paths]`, where each path leads to a long text that has been replaced by its blob's hash."""
        if len(whole := to_json(value)) < _LARGE:
            return f"[{whole},[]]"
        paths: list[tuple[str | int, ...]] = []

        def visit(value: Any, holder: tuple[str | int, ...], key: str | int) -> Any:
            if isinstance(value, str):
                if len(value) < _LARGE:
                    return value
                paths.append((*holder, key))
                return self.add(value.encode(errors="surrogatepass"))
            if isinstance(value, dict):
                path = (*holder, key)
                return {name: visit(item, path, _as_key(name)) for name, item in value.items()}
            if isinstance(value, (list, tuple)):
                path = (*holder, key)
                return [visit(item, path, index) for index, item in enumerate(value)]
            return value

        return to_json([visit(value, (), 0), paths])

    def save(self, transaction: Transaction) -> None:
        """Only those that the database lacks are sent to it."""
        if self:
            present = {sha256 for (sha256,) in _select(transaction, "sha256", self)}
            for sha256 in sorted(self.keys() - present):
                transaction.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", (sha256, self[sha256]))


def read(transaction: Transaction, hashes: Collection[str]) -> Iterator[tuple[str, bytes]]:
    missing = set(hashes)
    for sha256, data in _select(transaction, "sha256, data", hashes):
        if hashlib.sha256(data).hexdigest() == sha256:
            missing.remove(sha256)
            yield sha256, data
    if missing:
        raise StoreDamaged(f"the store is damaged: {min(missing)[:12]} is missing or altered; restore it from a backup")


def load(transaction: Transaction, dumps: Sequence[str]) -> list[Any]:
    """The values that were dumped. A text that several of them hold is read once."""
    parsed, gaps = [json.loads(dump) for dump in dumps], dict[str, list[tuple[Any, str | int]]]()
    for stored in parsed:
        for *path, last in stored[1]:
            holder = stored
            for key in path:
                holder = holder[key]
            gaps.setdefault(holder[last], []).append((holder, last))
    for sha256, data in read(transaction, gaps):
        text = data.decode(errors="surrogatepass")
        for holder, last in gaps[sha256]:
            holder[last] = text
    return [stored[0] for stored in parsed]


def _select(transaction: Transaction, columns: str, hashes: Collection[str]) -> Iterator[Any]:
    wanted = list(hashes)
    for start in range(0, len(wanted), _A_QUERY):
        some = wanted[start : start + _A_QUERY]
        yield from transaction.execute(f"SELECT {columns} FROM blobs WHERE sha256 IN {marks(some)}", some).fetchall()


def _as_key(name: Any) -> str:
    return name if isinstance(name, str) else to_json(name)
