"""How the store fails."""

from flowrun.errors import Halt, UsageError


class StoreError(Halt):
    """The store cannot be read or written."""


class Unreachable(StoreError):
    """Whatever was asked, the database did not answer in time."""


class StoreDamaged(StoreError):
    """Something that was stored is missing or altered, so trying again will not help."""


class RunBusy(UsageError):
    """Another process holds the run, or has just changed it."""


def needs_cluster_extra(setting: str) -> UsageError:
    return UsageError(f'{setting} needs the cluster extra; in the checkout of flowrun, run: pip install ".[cluster]"')
