"""Nodes that speak to whoever watches the run, and nodes that wait."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any

from flowrun.editor.kinds.declare import EFFECT, kind
from flowrun.editor.values import as_list, as_name, bounded, text
from flowrun.editor.visit import Visit
from flowrun.errors import NodeError
from flowrun.flow.data import preview
from flowrun.nodes import people

MAX_WAIT_HOURS = 24
_LEVELS = {"warn": "warning", "warning": "warning", "error": "error"}
_SECONDS = {"minutes": 60, "hours": 3600}


async def _announce(visit: Visit, event: str, message: str, **data: Any) -> None:
    async def emit() -> None:
        visit.step.attempt.events.emit(event, message, **data)

    await visit.step.effect(event, [message, data], emit, label=message[:200])


@kind("answer_user", EFFECT, "message level", "message level", bare=("message",), kept="message")
async def answer_user(visit: Visit) -> dict[str, Any]:
    message, level = visit.text("message"), _LEVELS.get(as_name(visit.get("level")).lower(), "message")
    await _announce(visit, "message", message, level=level)
    return {"message": message, "level": level}


@kind("emit_event", EFFECT, "name event_name scope payload session_id", "delivered delivered_to wait_key")
async def emit_event(visit: Visit) -> dict[str, Any]:
    """Those who watch the run get the event. No other run does, so none is counted as delivered."""
    config, payload = visit.box.config("effectConfig"), bounded(visit.get("payload"))
    name = text(visit.get("name") or visit.get("event_name") or config.get("name")).strip()
    if not name:
        raise NodeError('the event has no name; give its pin "name" one')
    if not isinstance(payload, dict):
        payload = {} if payload is None else {"value": payload}
    scope = as_name(visit.get("scope", config.get("scope"))).lower() or "session"
    await _announce(visit, "event", name, name=name, payload=payload, scope=scope)
    return {"delivered": 0, "delivered_to": [], "wait_key": f"evt:{scope}:{name}"}


async def _ask(visit: Visit, prompt: str, free_text: Any) -> dict[str, Any]:
    """The editor's hosts answer with an object; anything else is taken as its `response`."""
    choices = [choice for choice in map(text, bounded(as_list(visit.get("choices")))) if choice.strip()]
    asked = await people.ask_user.run(visit.step, prompt=prompt, choices=choices, free_text=free_text is not False)
    assert isinstance(asked, dict)
    answer = asked["response"]
    return answer if isinstance(answer, dict) else asked


@kind("ask_user", EFFECT, "prompt choices", "response", bare=("prompt",), kept="response", waits=True)
async def ask_user(visit: Visit) -> dict[str, Any]:
    free_text = visit.box.config("effectConfig").get("allowFreeText")
    answer = await _ask(visit, visit.text("prompt").strip() or "Your answer?", free_text)
    return answer if "response" in answer else {"response": answer}


@kind("wait_event", EFFECT, "event_key prompt choices allow_free_text", "event_data", kept="event_data", waits=True)
async def wait_event(visit: Visit) -> dict[str, Any]:
    prompt = visit.text("prompt").strip() or f'The event "{visit.text("event_key", "default")}".'
    return {"event_data": await _ask(visit, prompt, visit.get("allow_free_text"))}


@kind("wait_until", EFFECT, "duration", "", waits=True)
async def wait_until(visit: Visit) -> dict[str, Any]:
    """The deadline is recorded first, so a resumed run waits only for what is left."""
    now = time.time()
    deadline = await visit.step.note("clock", max(now, _deadline(visit, now)))
    until = datetime.fromtimestamp(deadline, UTC).isoformat()

    async def sleep() -> None:
        await asyncio.sleep(deadline - time.time())

    await visit.step.effect("wait", None, sleep, label=f"until {until}")
    return {"until": until, "ready": True}


def _deadline(visit: Visit, now: float) -> float:
    unit, duration = as_name(visit.box.config("effectConfig").get("durationType")), visit.get("duration")
    if unit == "timestamp":
        try:
            moment = datetime.fromisoformat(text(duration).strip())
        except ValueError:
            raise NodeError(f"{preview(duration)} is not a time; write it as 2027-01-31T09:00:00Z") from None
        deadline = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    else:
        deadline = now + (visit.number("duration") if duration else 0) * _SECONDS.get(unit, 1)
    if deadline > now + MAX_WAIT_HOURS * 3600:
        raise NodeError(f"it would wait over {MAX_WAIT_HOURS} hours; start the run later instead")
    return deadline
