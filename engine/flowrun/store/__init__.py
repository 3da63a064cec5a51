"""The database: runs and their leases, journal rows, installed bundles, and blobs by content hash."""

from flowrun.store.errors import RunBusy, StoreDamaged, StoreError
from flowrun.store.records import Entry, Lease, RunRecord
from flowrun.store.store import Store

__all__ = ["Entry", "Lease", "RunBusy", "RunRecord", "Store", "StoreDamaged", "StoreError"]
