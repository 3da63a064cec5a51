"""Each error as a status and a message, in OpenAI's shape under /v1 and in FastAPI's elsewhere."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from flowrun.bundle.shelf import VersionTaken
from flowrun.errors import FlowrunError, UsageError
from flowrun.gateway.http import UNAVAILABLE, Json
from flowrun.gateway.service import Conflict, NotFound, TooBusy
from flowrun.store import RunBusy

logger = logging.getLogger("flowrun.gateway")

HANDLED = (FlowrunError, HTTPException, RequestValidationError, RecursionError, Exception)
_STATUSES = {NotFound: 404, Conflict: 409, VersionTaken: 409, RunBusy: 409, TooBusy: 429, UsageError: 400}
_RETRY = {"Retry-After": "5"}


@dataclass
class Fault:
    detail: str


@dataclass
class OpenAiFault:
    error: dict[str, str | None]


def openai_error(status: int, message: str, code: str | None = None) -> dict[str, Any]:
    kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, "invalid_request_error")
    return {
        "error": {"message": message, "type": "server_error" if status >= 500 else kind, "param": None, "code": code}
    }


def fault(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    is_openai = request.scope["path"].startswith("/v1/")
    return Json(openai_error(status, message) if is_openai else {"detail": message}, status, headers)


async def explain(request: Request, error: Exception) -> Json:
    if isinstance(error, HTTPException) and isinstance(error.__cause__, UnicodeDecodeError):
        return fault(request, 400, "the body is not UTF-8; check the terminal's or file's encoding")
    if isinstance(error, HTTPException):
        return fault(request, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return fault(request, 422, _first_problem(request, error))
    if isinstance(error, UsageError):
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return fault(request, status, request.app.state.service.discreet(str(error)), _RETRY if status == 429 else None)
    if isinstance(error, FlowrunError):
        logger.error("%s", error)
        return fault(request, 503, UNAVAILABLE, _RETRY)
    if isinstance(error, RecursionError):  # the parser's own limit is a few levels further on
        return fault(request, 400, "the request is nested too deeply")
    return fault(request, 500, "an error in flowrun; the server's log has the details")


def _first_problem(request: Request, error: RequestValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return f"the body is not valid JSON: {problem['ctx']['error']}, at character {problem['loc'][1]}"
    if problem["loc"] == ("body",) and "json" not in request.headers.get("content-type", ""):
        return 'the body must be JSON, sent with "Content-Type: application/json"'
    # The first part is "body" or "query", and one such as "list[Part]" is pydantic's name for a union's member.
    place = ".".join(str(part) for part in problem["loc"][1:] or problem["loc"] if not str(part).startswith("list["))
    return f"{place[:200]}: {problem['msg']}"
