"""Requests that wait for their run. A client that gives up and asks again gets that run, and pays for no second."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flowrun.bundle.shelf import Listing
from flowrun.gateway.service import NotFound, Service
from flowrun.gateway.views import RunView, view_run
from flowrun.run.journal import digest
from flowrun.store import RunRecord
from flowrun.store.records import GOING

_KEPT_SECONDS = 3600


@dataclass(frozen=True)
class Ticket:
    service: Service
    key: str
    run_id: str

    async def collect(self) -> RunView:
        """For a client that is still there. Once one has had the outcome, the same request is a new one."""
        run = await view_run(self.service, self.run_id)
        await self.service.engine.store.claim(self.key, "", replacing=self.run_id)
        return run


async def join(
    service: Service, listing: Listing, inputs: Mapping[str, Any], docs: Sequence[str] | None, marks: Any
) -> Ticket:
    """Start a run, or join one whose outcome nobody has had. Requests whose `marks` differ are kept apart."""
    offer = service.offer
    terms = [offer.options(docs, reads=False), offer.docs, offer.search, docs]
    key = f"request {digest([listing.sha256, inputs, terms, marks])}"
    # The key holds its run's id, which is claimed before the run is stored. It is blank once the outcome is collected.
    lapsed = ""
    while True:
        run_id = await service.engine.store.claim(key, secrets.token_hex(6), replacing=lapsed)
        run = await _stored(service, run_id)
        if run_id and (not run or _is_fresh(run)):
            break
        lapsed = run_id
    await service.start(listing, inputs, docs, run_id=run_id, is_new=not run)
    return Ticket(service, key, run_id)


async def _stored(service: Service, run_id: str) -> RunRecord | None:
    try:
        return await service.run(run_id)
    except NotFound:
        return None


def _is_fresh(run: RunRecord) -> bool:
    return run.status in GOING or (run.status != "cancelled" and run.updated > time.time() - _KEPT_SECONDS)
