"""Queued runs on a cluster. PostgreSQL says what is to be done, and Temporal finds a worker to do it."""

from flowrun.store.errors import needs_cluster_extra

try:
    import temporalio  # noqa: F401
except ImportError:
    raise needs_cluster_extra("FLOWRUN_TEMPORAL_ADDRESS") from None
