"""Large values, stored once by their hash."""

import hashlib
import json
from sqlite3 import Connection
from typing import Any

from flowrun.store.sqlite import StoreError

_LARGE = 1024


def put_blob(connection: Connection, data: bytes) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    connection.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", (sha256, data))
    return sha256


def get_blob(connection: Connection, sha256: str) -> bytes:
    row = connection.execute("SELECT data FROM blobs WHERE sha256 = ?", (sha256,)).fetchone()
    if row is None or hashlib.sha256(data := bytes(row[0])).hexdigest() != sha256:
        raise StoreError(f"the store is damaged: {sha256[:12]} is missing or altered; restore it from a backup")
    return data


def dump(connection: Connection, value: Any) -> str:
    """JSON of `[value, paths]`, where each path leads to a long text that has been replaced by its blob's hash."""
    paths: list[tuple[str | int, ...]] = []

    def visit(value: Any, path: tuple[str | int, ...]) -> Any:
        if isinstance(value, str) and len(value) >= _LARGE:
            paths.append(path)
            return put_blob(connection, value.encode(errors="surrogatepass"))
        if isinstance(value, dict):
            return {key: visit(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [visit(item, (*path, index)) for index, item in enumerate(value)]
        return value

    return json.dumps([visit(value, (0,)), paths], separators=(",", ":"))


def load(connection: Connection, text: str) -> Any:
    stored = json.loads(text)
    for *path, last in stored[1]:
        holder = stored
        for key in path:
            holder = holder[key]
        holder[last] = get_blob(connection, holder[last]).decode(errors="surrogatepass")
    return stored[0]
