"""Pausing, resuming and cancelling. A command that is sent twice, to any gateway, is carried out once."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import AliasChoices, Field

from flowrun.errors import UsageError
from flowrun.gateway.http import Body, Json, Name, Served
from flowrun.gateway.service import Conflict, Service
from flowrun.run.journal import digest
from flowrun.store import Store

router = APIRouter(prefix="/api/gateway", tags=["runs"])

_DONE = "done"
_PATIENCE_SECONDS = 10


class Payload(Body):
    answer: Any = Field(
        default=None, validation_alias=AliasChoices("answer", "response"), description="For a run that waits."
    )
    place: str | None = Field(
        default=None, description="The `waiting.place` that is answered. Any other question gets 409."
    )
    reason: str | None = Field(default=None, description="Taken and not used.")


class Command(Body):
    command_id: Name = Field(min_length=1, description="Any text that is new for each command.")
    run_id: Name
    type: Literal["pause", "resume", "cancel"]
    payload: Payload = Payload()


@dataclass
class Receipt:
    accepted: bool
    duplicate: bool
    seq: int  # how many records the run's ledger had when the command came


@router.post("/commands", response_model=Receipt)
async def send_command(request: Request, service: Served, command: Command) -> Json:
    """Pause, resume or cancel a run. `resume` also gives an answer, or tries a failed run again."""
    request.state.run_id = (await service.run(command.run_id)).id

    async def carry_out() -> int:
        _, seq = await service.engine.store.progress(command.run_id)
        await (_resume if command.type == "resume" else _stop)(service, command)
        return seq

    key = f"command {digest([command.run_id, command.command_id])}"
    is_new, seq = await _once(service.engine.store, key, digest(command.model_dump()), carry_out)
    return Json(Receipt(is_new, not is_new, seq))


async def _stop(service: Service, command: Command) -> None:
    try:
        await service.engine.queue.stop(command.run_id, "paused" if command.type == "pause" else "cancelled")
    except UsageError as error:
        raise Conflict(str(error)) from None


async def _resume(service: Service, command: Command) -> None:
    run, answer, place = await service.run(command.run_id), command.payload.answer, command.payload.place
    if run.status == "completed" or (answer is not None and run.status != "waiting"):
        raise Conflict(f"run {run.id} is {run.status}, and waits for nothing")
    if run.status == "waiting" and answer is None:
        raise UsageError(f'run {run.id} waits for an answer; give it as "payload": {{"answer": …}}')
    if run.status == "waiting" and place not in (None, run.outcome["question"]["place"]):
        raise Conflict(f"run {run.id} has gone on to another question")
    async with service.room():
        await service.engine.queue.proceed(run.id, answer)


async def _once(store: Store, key: str, content: str, work: Callable[[], Awaitable[int]]) -> tuple[bool, int]:
    """Whether the work was done just now, and its result.

    The key's claim is blank, `CONTENT done RESULT`, or `CONTENT WORKER DEADLINE`. A worker that has let its deadline
    pass has crashed, so the claim is taken from it.
    """
    lapsed = ""
    while True:
        mine = f"{content} {secrets.token_hex(8)} {int(time.time()) + _PATIENCE_SECONDS}"
        if (held := await store.claim(key, mine, replacing=lapsed)) == mine:
            break
        held_content, worker, number = held.split() if held else (content, "", "0")
        if held_content != content:
            raise Conflict("this command_id was used for another command; give each a new one")
        if worker == _DONE:
            return False, int(number)
        lapsed = held if int(number) < time.time() else ""
        await asyncio.sleep(0.05)
    outcome = ""
    try:
        result = await work()
        outcome = f"{content} {_DONE} {result}"
    finally:
        await store.claim(key, outcome, replacing=mine)
    return True, result
