"""What the routes share: the service, strict bodies, and the ways of answering."""

import json
from collections.abc import AsyncIterable
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from sse_starlette import EventSourceResponse

from flowrun.gateway.service import Service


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
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterable[dict[str, Any]], status_code: int = 200) -> None:
        super().__init__(content, status_code, sep="\n")


def download(data: bytes, name: str, content_type: str) -> Response:
    """A browser saves it; and if it is made to show it, runs nothing in it."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(data, headers=headers, media_type=content_type)
