"""One HTTP exchange, bounded in time and size. It keeps no cookies and follows no redirects.

It is built on httpx's own transport library, because only that lets the guard choose the address to connect to.
"""

import asyncio
import contextlib
import gzip
import io
import ssl
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import httpcore
import httpx

from flowrun.retry_after import seconds_asked
from flowrun.tools.web.dial import Dialler
from flowrun.tools.web.guard import Guard
from flowrun.tools.web.limits import MB
from flowrun.tools.web.pace import Pace, Transient, Trouble
from flowrun.tools.web.urls import DEFAULT_PORTS

PRODUCT = "flowrun"
VERSION = version("flowrun-engine")

_IDLE_CONNECTIONS = 40
_IDLE_SECONDS = 15
_REDIRECTS = {301, 302, 303, 307, 308}
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529}


class TooSlow(Trouble):
    def __str__(self) -> str:
        return f"over {self.args[0]:g} s"


class TooLarge(Trouble):
    def __str__(self) -> str:
        return f"over {self.args[0] / MB:g} MB"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    cut: bool  # the body went on past the size limit
    seconds: float

    @property
    def location(self) -> str:
        """Where a redirect points. Empty for any other reply."""
        return next(iter(self.headers.get_list("location")), "") if self.status in _REDIRECTS else ""

    @property
    def retry_after(self) -> float:
        return min(seconds_asked(self.headers.get("retry-after", "")) or 0, 3600)

    def raise_if_transient(self, pace: Pace, detail: str = "") -> None:
        """Raise for a status that is worth another attempt, and hold back all callers as long as the server asks."""
        if self.status in _TRANSIENT:
            pace.hold(self.retry_after)
            raise Transient(f"answered {self.status}{detail}")


def place_of(url: httpx.URL) -> tuple[str, int]:
    """The host and port that a request for the URL goes to."""
    return url.raw_host.decode(), url.port or DEFAULT_PORTS[url.scheme]


class Client:
    """Keeps a few connections open. It has no pool: httpcore's slows down with the square of its size."""

    def __init__(self, guard: Guard | None = None) -> None:
        self._guard = guard
        self._idle: list[httpcore.AsyncHTTPConnection] = []

    async def send(
        self,
        url: httpx.URL,
        *,
        seconds: float,
        size_limit: Callable[[int, httpx.Headers], int],
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Reply:
        """GET the URL, or POST a body. `size_limit` is told the status and headers, and says how much to read."""
        request = _request(url, headers or {}, body)
        started = time.monotonic()
        connection = await self._connection(request.url.origin)
        try:
            async with asyncio.timeout(seconds):
                response = await connection.handle_async_request(request)
                answered = httpx.Headers(response.headers)
                content, cut = await _read(response, answered, size_limit(response.status, answered))
        except BaseException as error:  # noqa: BLE001 - always raised again
            await connection.aclose()
            raise _as_trouble(error, seconds) from None
        await self._keep(connection)
        return Reply(response.status, answered, content, cut, time.monotonic() - started)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def _connection(self, origin: httpcore.Origin) -> httpcore.AsyncHTTPConnection:
        while kept := next((each for each in reversed(self._idle) if each.can_handle_request(origin)), None):
            self._idle.remove(kept)
            if not kept.has_expired():
                return kept
            await kept.aclose()
        scheme = origin.scheme.decode()
        return httpcore.AsyncHTTPConnection(
            origin,
            ssl_context=self._tls if scheme == "https" else None,
            keepalive_expiry=_IDLE_SECONDS,
            network_backend=Dialler(scheme, self._guard),
        )

    async def _keep(self, connection: httpcore.AsyncHTTPConnection) -> None:
        if connection.is_available():
            self._idle.append(connection)
        if len(self._idle) > _IDLE_CONNECTIONS:
            await self._idle.pop(0).aclose()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return httpx.create_ssl_context()
        except OSError:
            raise Trouble("the certificates that SSL_CERT_FILE or SSL_CERT_DIR names cannot be read") from None


def _request(url: httpx.URL, headers: Mapping[str, str], body: bytes | None) -> httpcore.Request:
    usual = {"Host": url.netloc.decode(), "User-Agent": f"{PRODUCT}/{VERSION}", "Accept-Encoding": "gzip"}
    length = {} if body is None else {"Content-Length": str(len(body))}
    return httpcore.Request(
        "GET" if body is None else "POST",
        httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path),
        headers=list({**usual, **length, **headers}.items()),
        content=body,
    )


async def _read(response: httpcore.Response, headers: httpx.Headers, limit: int) -> tuple[bytes, bool]:
    """The body, inflated, as far as the limit, and whether it went on."""
    received = bytearray()
    async with contextlib.aclosing(response.aiter_stream()) as chunks:  # type: ignore[type-var]
        async for chunk in chunks:
            received += chunk
            if len(received) > limit:
                break
    await response.aclose()
    encoding = headers.get("content-encoding", "").lower()
    # Misconfigured servers put a charset or "none" in that header, and browsers ignore it.
    compressed = any(name in encoding for name in ("gzip", "deflate", "br", "zstd", "compress"))
    body = bytes(received)
    if compressed and 0 < len(body) <= limit:
        body = await asyncio.to_thread(_inflate, body, encoding, limit + 1)
    return body[:limit], len(body) > limit


def _inflate(data: bytes, encoding: str, most: int) -> bytes:
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if encoding in ("gzip", "x-gzip"):
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
        if encoding != "deflate":
            raise Trouble("compressed in a way that was not asked for")
        inflater = zlib.decompressobj()
        inflated = inflater.decompress(data, most)
        if inflater.eof or len(inflated) == most:
            return inflated
    raise Trouble("its compressed body is damaged")


def _as_trouble(error: BaseException, seconds: float) -> BaseException:
    """Put a network error in a few words. The libraries' own messages can quote headers, and so keys."""
    if isinstance(error, TimeoutError):
        return TooSlow(seconds)
    cause = error.args[0] if isinstance(error, httpcore.NetworkError) and error.args else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Trouble(f"its certificate is not valid ({cause.verify_message})")
    if isinstance(error, httpcore.ConnectError | httpcore.ConnectTimeout):
        return Transient("could not connect securely" if isinstance(cause, ssl.SSLError) else "could not connect")
    if isinstance(error, httpcore.NetworkError | httpcore.TimeoutException | httpcore.ProtocolError | OSError):
        return Transient("the connection broke")
    return error
