"""The database: runs and their leases, journal rows, installed bundles, and blobs by content hash."""

from flowrun.store.records import Entry, Lease, RunRecord
from flowrun.store.sqlite import StoreError
from flowrun.store.store import RunBusy, Store

__all__ = ["Entry", "Lease", "RunBusy", "RunRecord", "Store", "StoreError"]
