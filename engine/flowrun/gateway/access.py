"""The token, which is the only credential.

It travels in a header and never in a cookie, and no other origin is granted anything. So a page on another site
can neither forge a request nor, by pointing its own name at this address, read more than a stranger could.
"""

import contextlib
import secrets
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from flowrun.errors import UsageError
from flowrun.settings import Settings

_bearer = HTTPBearer(auto_error=False, description="The token that `flowrun serve` prints.")


def find_token(settings: Settings) -> str:
    """The operator's own, or else one that is made on first start and kept."""
    path = settings.home.expanduser() / "token"
    token = (settings.token.get_secret_value() if settings.token else _kept_token(path)).strip()
    if not (token and token.isascii() and token.isprintable()):
        where = "FLOWRUN_TOKEN" if settings.token else path
        raise UsageError(f"{where} must be one line of ASCII; remove it, and flowrun makes a token")
    return token


def _kept_token(path: Path) -> str:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # It appears whole or not at all, so two servers that start together get the same one.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, contextlib.suppress(FileExistsError):
            print(secrets.token_hex(32), file=draft, flush=True)
            path.hardlink_to(draft.name)
        path.chmod(0o600)
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise UsageError(f"cannot keep a token in {path}: {error.strerror}; mend that, or set FLOWRUN_TOKEN") from None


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
