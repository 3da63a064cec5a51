"""The tables, which are the same in both databases.

PostgreSQL refuses NUL in text and both refuse lone surrogates, so all text from users, pages and models is stored as
JSON, which is ASCII.
"""

from flowrun.store.database import Transaction
from flowrun.store.errors import StoreError

# Each script takes the store from one version to the next. Add to the list; never change what is released.
# {key} is text that sorts by its bytes, and {bytes} is binary data.
MIGRATIONS = [
    """
    CREATE TABLE blobs (sha256 {key} PRIMARY KEY, data {bytes} NOT NULL);
    CREATE TABLE bundles (id {key} NOT NULL, version {key} NOT NULL, sha256 TEXT NOT NULL, PRIMARY KEY (id, version));
    CREATE TABLE claims (key {key} PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE runs (
        id {key} PRIMARY KEY, flow TEXT NOT NULL, version TEXT NOT NULL, bundle_sha256 TEXT NOT NULL,
        title TEXT NOT NULL, status TEXT NOT NULL, created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
        fence INTEGER NOT NULL, machine TEXT NOT NULL, pid INTEGER NOT NULL, held_until DOUBLE PRECISION NOT NULL,
        accepted INTEGER NOT NULL, scheduled_until DOUBLE PRECISION NOT NULL,
        inputs TEXT NOT NULL, options TEXT NOT NULL, outcome TEXT NOT NULL
    );
    CREATE INDEX runs_by_age ON runs (created);
    CREATE INDEX accepted_runs ON runs (accepted, status);
    CREATE TABLE journal (
        run_id {key} NOT NULL, seq INTEGER NOT NULL, superseded INTEGER NOT NULL,
        entry TEXT NOT NULL, request TEXT NOT NULL, PRIMARY KEY (run_id, seq)
    )
    """
]


def migrate(transaction: Transaction, version: int, where: str, **types: str) -> int:
    """Returns the new version. The caller keeps other processes out."""
    if version > len(MIGRATIONS):
        raise StoreError(f"the store at {where} was written by a newer flowrun; upgrade this one")
    for script in MIGRATIONS[version:]:
        for statement in script.format(**types).split(";"):
            transaction.execute(statement)
    return len(MIGRATIONS)
