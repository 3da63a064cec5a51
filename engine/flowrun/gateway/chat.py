"""OpenAI's chat API, with an agent bundle as the model."""

import time
from collections.abc import AsyncIterator
from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from flowrun.bundle.shelf import Listing
from flowrun.errors import UsageError
from flowrun.flow.model import Flow
from flowrun.gateway.faults import OpenAiFault, openai_error
from flowrun.gateway.http import Events, Folders, Json, Name, Served, to_json
from flowrun.gateway.joining import Ticket
from flowrun.gateway.service import NotFound, Service
from flowrun.gateway.views import RunView
from flowrun.gateway.waiting import completed, take_ticket, wait_for
from flowrun.hints import suggest

router = APIRouter(prefix="/v1", tags=["OpenAI"], responses={"4XX": {"model": OpenAiFault, "description": "Refused"}})

AGENT = "abstractcode.agent.v1"
_INSTRUCTING = ("system", "developer")


class Part(BaseModel):
    type: Literal["text"] = Field(description="Only text is taken.")
    text: str


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[Part] | str | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Chat(BaseModel):
    """OpenAI's other parameters are taken and have no effect, since a flow sets its own for each of its calls."""

    model_config = ConfigDict(extra="allow")

    model: Name = Field(description="A bundle's id, `id@version` or sha256.", examples=["deep-research"])
    messages: list[Message] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    inputs: dict[str, Any] = Field(default_factory=dict, description="The bundle's other inputs, such as `effort`.")
    docs: Folders = None


async def _is_agent(service: Service, listing: Listing) -> bool:
    return AGENT in (await service.entrypoints(listing))[0].interfaces


async def _agents(service: Service) -> list[str]:
    return [listing.id for listing in await service.latest() if await _is_agent(service, listing)]


async def _agent(service: Service, name: str) -> Listing:
    listing = await service.find(name)
    if not await _is_agent(service, listing):
        raise NotFound(f"{listing.name} does not declare {AGENT}; {suggest('', await _agents(service))}")
    return listing


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "flowrun"}


@router.get("/models")
async def list_models(service: Served) -> Json:
    """The bundles that declare `abstractcode.agent.v1`."""
    return Json({"object": "list", "data": [_model(name) for name in await _agents(service)]})


@router.get("/models/{model}")
async def get_model(service: Served, model: str) -> Json:
    await _agent(service, model)
    return Json(_model(model))


@router.post("/chat/completions", responses=Events.DECLARED)
async def complete_chat(request: Request, service: Served, chat: Chat) -> Response:
    """Run the bundle on the conversation. The same request, sent again before it is answered, joins that run."""
    listing = await _agent(service, chat.model)
    flow = (await service.engine.load(listing)).program.root
    inputs = chat.inputs | _conversation(chat.messages, flow)
    if len(inputs["prompt"]) > (most := flow.inputs.get("prompt", {}).get("maxLength", float("inf"))):
        message = f"the messages have {len(inputs['prompt']):,} characters, and {listing.id} takes {most:,}"
        return Json(openai_error(400, message, "context_length_exceeded"), 400)
    ticket = await take_ticket(request, listing, inputs, chat.docs, chat.model_extra)
    head = {"id": f"chatcmpl-{ticket.run_id}", "created": int(time.time()), "model": chat.model}
    if chat.stream:
        return Events(_chunks(ticket, head, bool(chat.stream_options and chat.stream_options.include_usage)))
    run = await wait_for(request, ticket)
    choice = {"index": 0, "message": {"role": "assistant", "content": _text(run)}, "finish_reason": "stop"}
    return Json(head | {"object": "chat.completion", "choices": [choice], "usage": _usage(run)} | _metadata(run))


def _conversation(messages: list[Message], flow: Flow) -> dict[str, str]:
    """An agent takes one prompt, so earlier turns are written out before the last."""
    system = "\n\n".join(message.text for message in messages if message.role in _INSTRUCTING)
    turns = [message for message in messages if message.role not in _INSTRUCTING and message.text.strip()]
    if not turns or turns[-1].role == "assistant":
        raise UsageError("the messages must end with the user's, and it must have some text")
    *earlier, last = turns
    prompt = last.text
    if earlier:
        history = "\n\n".join(f"{turn.role}: {turn.text}" for turn in earlier)
        prompt = f"The conversation so far:\n\n{history}\n\nAnswer this:\n\n{prompt}"
    if system and "system" in flow.inputs:
        return {"system": system, "prompt": prompt}
    return {"prompt": f"{system}\n\n{prompt}" if system else prompt}


async def _chunks(ticket: Ticket, head: dict[str, Any], usage_apart: bool) -> AsyncIterator[dict[str, str]]:
    """A report is checked before it is shown, so its text comes at the end. Until then, the stages do."""

    def chunk(delta: dict[str, str] | None, finish: str | None = None, **more: Any) -> dict[str, str]:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        return {"data": to_json(head | {"object": "chat.completion.chunk", "choices": choices} | more)}

    yield chunk({"role": "assistant", "content": ""}, run_id=ticket.run_id)
    stage = ""
    async for entry in ticket.service.engine.queue.follow(ticket.run_id):
        if entry.kind == "stage" and entry.label != stage:
            stage = entry.label
            yield chunk({"reasoning_content": f"{stage.capitalize()}…\n"})
    try:
        run = completed(await ticket.collect())
    except HTTPException as error:
        yield {"data": to_json(openai_error(error.status_code, error.detail))}
        return
    yield chunk({"content": _text(run)})
    yield chunk({}, "stop", **_metadata(run), usage=None if usage_apart else _usage(run))
    if usage_apart:
        yield chunk(None, usage=_usage(run))
    yield {"data": "[DONE]"}


def _text(run: RunView) -> str:
    response = run.output.get("response", run.output)
    return response if isinstance(response, str) else to_json(response)


def _usage(run: RunView) -> dict[str, Any]:
    return {
        "prompt_tokens": run.usage.input_tokens,
        "completion_tokens": run.usage.output_tokens,
        "total_tokens": run.usage.tokens,
        "prompt_tokens_details": {"cached_tokens": run.usage.cached_tokens},
        "cost": run.usage.cost,
    }


def _metadata(run: RunView) -> dict[str, Any]:
    """A key of the flow's `meta` that ends in _metadata also stands at the top of the reply."""
    meta = run.output.get("meta")
    lifted = {key: meta[key] for key in meta if key.endswith("_metadata")} if isinstance(meta, dict) else {}
    return {"run_id": run.run_id, "meta": meta, "warnings": run.warnings, **lifted}
