"""The token, which is the only credential.

It travels in a header and never in a cookie, and no other origin is granted anything. So a page on another site
can neither forge a request nor, by pointing its own name at this address, read more than a stranger could.
"""

import contextlib
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from flowrun.errors import UsageError
from flowrun.settings import Settings

_bearer = HTTPBearer(auto_error=False, description="The token that `flowrun serve` prints.")


def find_token(settings: Settings) -> str:
    """The operator's own, or else one that is made on first start and kept."""
    path = settings.home.expanduser() / "token"
    try:
        if not settings.token:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
                path.write_text(secrets.token_urlsafe(32) + "\n")
            path.chmod(0o600)
        token = (
            settings.token.get_secret_value() if settings.token else path.read_text("utf-8-sig", "replace")
        ).strip()
    except OSError as error:
        raise UsageError(
            f"cannot keep the token in {path}: {error.strerror}; mend that, or set FLOWRUN_TOKEN"
        ) from None
    if not (token and token.isascii() and token.isprintable()):
        where = "FLOWRUN_TOKEN" if settings.token else path
        raise UsageError(f"{where} must be one line of ASCII; remove it, and flowrun makes a token")
    return token


def has_token(request: Request) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(
        given.strip().encode(), request.app.state.token.encode()
    )


def refusal() -> HTTPException:
    message = 'this needs the token that `flowrun serve` prints, as "Authorization: Bearer TOKEN"'
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def guard(request: Request, _: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> None:
    if not has_token(request):
        raise refusal()
