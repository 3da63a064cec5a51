"""The database: runs and their leases, journal rows, installed bundles, and blobs by content hash."""

from flowrun.store.records import Entry, Lease, RunRecord
from flowrun.store.store import Store, StoreError

__all__ = ["Entry", "Lease", "RunRecord", "Store", "StoreError"]
