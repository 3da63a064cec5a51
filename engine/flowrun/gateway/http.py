"""What the routes share: the service, strict bodies, and the ways of answering."""

import json
import logging
from collections.abc import AsyncIterable, AsyncIterator
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from sse_starlette import EventSourceResponse

from flowrun.errors import FlowrunError
from flowrun.gateway.service import Service

logger = logging.getLogger("flowrun.gateway")

UNAVAILABLE = "the server cannot do this now; its log says why"


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
Name = Annotated[str, Field(max_length=200)]
Folders = Annotated[list[Name] | None, Field(description="Offered folders to read, by name. By default, all.")]


class Body(BaseModel):
    """A key that is not known is refused, so that nobody thinks that `out` or `base_url` was heeded."""

    model_config = ConfigDict(extra="forbid")


def to_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=vars)


class Json(Response):
    """Takes dataclasses, and text that is not valid Unicode, without FastAPI's slow walk over every value."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content).encode()


class Events(EventSourceResponse):
    """Server-sent events, with a comment every 15 s to keep the connection open."""

    DECLARED: ClassVar[dict[int | str, dict[str, Any]]] = {200: {"content": {"text/event-stream": {}}}}

    def __init__(self, content: AsyncIterable[dict[str, Any]]) -> None:
        super().__init__(_until_the_store_fails(content), sep="\n")


async def _until_the_store_fails(events: AsyncIterable[dict[str, Any]]) -> AsyncIterator[dict[str, Any]]:
    """It is too late for a status. The error has the shape that makes OpenAI's clients raise."""
    try:
        async for event in events:
            yield event
    except FlowrunError as error:
        logger.error("a stream broke off: %s", error)
        yield {"event": "error", "data": to_json({"error": {"message": UNAVAILABLE}})}


def download(data: bytes, name: str, content_type: str) -> Response:
    """A browser saves it; and if it is made to show it, runs nothing in it."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(data, headers=headers, media_type=content_type)
