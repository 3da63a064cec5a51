"""Holding an HTTP request open until its run ends."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import HTTPException, Request

from flowrun.bundle.shelf import Listing
from flowrun.gateway.joining import Ticket, join
from flowrun.gateway.service import Service
from flowrun.gateway.views import RunView

_CLIENT_LEFT = 499  # only the log sees it


async def take_ticket(
    request: Request, listing: Listing, inputs: Mapping[str, Any], docs: Sequence[str] | None, marks: Any = None
) -> Ticket:
    service: Service = request.app.state.service
    ticket = await join(service, listing, inputs, docs, [request.headers.get("idempotency-key"), marks])
    request.state.run_id = ticket.run_id
    return ticket


async def wait_for(request: Request, ticket: Ticket) -> RunView:
    """The completed run. If the client leaves first, the run goes on, and is kept for when it asks again."""
    ended = asyncio.create_task(ticket.service.engine.queue.wait(ticket.run_id))
    left = asyncio.ensure_future(request.receive())  # the body has been read, so only a disconnect can come
    try:
        await asyncio.wait([ended, left], return_when=asyncio.FIRST_COMPLETED)
        if left.done():
            raise HTTPException(_CLIENT_LEFT, "the client left")
        ended.result()
    finally:
        ended.cancel()
        left.cancel()
    return completed(await ticket.collect())


def completed(run: RunView) -> RunView:
    if run.status == "completed" and run.output.get("success") is not False:
        return run
    if run.status == "completed":
        status, message = 502, f"did not succeed: {run.output.get('response')}"
    elif run.status == "failed":
        status, message = 400 if run.bad_usage else 502, f"failed: {run.error}"
    else:
        asks = f" for an answer to: {run.waiting['prompt']}" if run.waiting else ""
        status, message = 409, f"is {run.status}{asks}"
    # The engine has retried whatever was worth it, and the OpenAI SDKs heed this header.
    raise HTTPException(status, f"run {run.run_id} {message}", {"X-Should-Retry": "false"})
