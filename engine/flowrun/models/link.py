"""The connection to one provider: its slots, its pauses and its event streams. Keys go no further than this."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from ssl import SSLContext
from time import monotonic
from typing import Any
from urllib.parse import quote, quote_plus, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from flowrun.errors import UsageError
from flowrun.models.apis import APIS
from flowrun.models.faults import Fault, Kind, classify
from flowrun.models.providers import Endpoint
from flowrun.models.text import compact
from flowrun.models.watchdog import Flight, Watchdog

SLOTS = 256
CONNECT_SECONDS = 10
CLOSING_SECONDS = 0.5
MAX_BYTES = 64 << 20

Receiver = Callable[[dict[str, Any]], bool]  # takes an event or a whole reply; says whether it wants more


class Link:
    def __init__(self, endpoint: Endpoint, timeout: float, slots: int | None) -> None:
        self.endpoint, self.timeout = endpoint, timeout
        self.api = APIS[endpoint.provider.api]
        # A bare host nearly always means /v1. `drop_guess` tries the other reading.
        self.url = endpoint.url if urlsplit(endpoint.url).path else f"{endpoint.url}/v1"
        self._slots = asyncio.Semaphore(slots or SLOTS)
        self._single_file = asyncio.Lock()
        self._idle: list[httpx.AsyncClient] = []
        self._watchdog = Watchdog(timeout)
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        """Hold back every call to this provider."""
        self._paused_until = max(self._paused_until, monotonic() + seconds)

    def drop_guess(self) -> None:
        self.url = self.endpoint.url

    async def look(self, url: str, body: Any = None, headers: dict[str, str] | None = None, seconds: float = 10) -> Any:
        """Ask a question that costs no tokens, and return the JSON."""
        seconds = min(seconds, self.timeout)
        with self._faults(seconds):
            async with (
                self._client() as client,
                asyncio.timeout(seconds),
                self._open(client, url, body, headers) as got,
            ):
                return json.loads(await _read(got))

    async def send(self, body: dict[str, Any], receive: Receiver, single_file: bool = False) -> None:
        """Make one request. `single_file` is for a server that keeps saying that it is busy."""
        if single_file:
            async with self._single_file:
                await self._watchdog.wait_for_oldest()
                return await self.send(body, receive)
        async with self._slots, self._client() as client:
            while (left := self._paused_until - monotonic()) > 0:
                await asyncio.sleep(left)
            with self._faults(self.timeout):
                url = self.url + self.api.PATH
                async with self._watchdog.watch() as flight, self._open(client, url, body) as response:
                    await self._receive(response, flight, receive)
        return None

    def redact(self, text: str, shortest: int = 4) -> str:
        for secret in (self.endpoint.key, *(self.endpoint.login or ())):
            if len(secret) >= shortest:
                escaped = json.dumps(secret)[1:-1]
                for form in (secret, quote(secret), quote_plus(secret), escaped, escaped.replace("/", "\\/")):
                    text = text.replace(form, "[key]")
        return text

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def _receive(self, response: httpx.Response, flight: Flight, receive: Receiver) -> None:
        """Read server-sent events, or plain JSON from a server that does not stream, whatever it calls them."""
        pending, plain = bytearray(), None
        async for chunk in _chunks(response):
            flight.kept_alive = monotonic()
            pending += chunk
            if plain is None and (start := pending.lstrip()[:1]):
                plain = start in b"{[<"
            if plain or b"\n" not in chunk:
                continue
            *lines, pending = pending.split(b"\n")
            for line in lines:
                if not self._event(line, flight, receive):
                    return
        self._event(b"data:" + pending if plain else pending, flight, receive)

    def _event(self, line: bytes | bytearray, flight: Flight, receive: Receiver) -> bool:
        if not line.startswith(b"data:") or not (data := line[5:].decode(errors="replace").strip()):
            return True
        event = {"done": True} if data == "[DONE]" else json.loads(data)
        if not isinstance(event, dict) or event.get("error"):
            raise self._error(200, data, {})
        if event.get("type") != "ping":
            flight.heard = monotonic()
        if data == "[DONE]" or event.get("type") == "message_stop":
            # Reading on to the end keeps the connection for the next call, but a server may never close it.
            flight.end_in(CLOSING_SECONDS)
        return receive(event)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[httpx.AsyncClient]:
        """A client for each request in flight: one shared pool slows to a crawl at a hundred connections."""
        client = self._idle.pop() if self._idle else _new_client(self.endpoint)
        try:
            yield client
        finally:
            self._idle.append(client)

    @asynccontextmanager
    async def _open(
        self, client: httpx.AsyncClient, url: str, body: Any, headers: dict[str, str] | None = None
    ) -> AsyncIterator[httpx.Response]:
        method = "GET" if body is None else "POST"
        async with client.stream(
            method,
            f"{url}?{self.endpoint.query}" if self.endpoint.query else url,
            content=None if body is None else compact(body).encode(errors="replace"),
            headers=headers or self.api.headers(self.endpoint.key),
        ) as response:
            if response.status_code >= 300:
                text = (await _read(response)).decode(errors="replace")
                raise self._error(response.status_code, text, response.headers)
            yield response

    def _error(self, status: int, text: str, headers: Mapping[str, str]) -> Fault:
        # Some servers echo a key with its middle starred out.
        text = re.sub(r"\b[\w-]{1,40}\*{3,}[\w-]*", "[key]", self.redact(text)[:20_000])
        return classify(status, text, headers)

    @contextmanager
    def _faults(self, seconds: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise Fault(Kind.SILENT, f"nothing came for {seconds:g} s") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.InvalidURL) as error:
            raise Fault(Kind.UNREACHABLE, self.redact(str(error)) or "timed out") from None
        except httpx.HTTPError as error:
            raise Fault(Kind.PASSING, f"the connection broke ({type(error).__name__})") from None
        except (json.JSONDecodeError, UnicodeError, RecursionError):
            raise Fault(Kind.PASSING, "the reply is not JSON") from None


def _new_client(endpoint: Endpoint) -> httpx.AsyncClient:
    # Left to itself, httpx sets up every proxy in the environment, and raises for one that it would never use.
    address, proxies = urlsplit(endpoint.url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if endpoint.loopback or not proxy or proxy_bypass(address.netloc):
        proxy = None
    elif "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        return httpx.AsyncClient(
            auth=endpoint.login,
            verify=_certificates() if address.scheme == "https" else False,
            proxy=proxy,
            trust_env=False,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            headers={"User-Agent": "flowrun", "Content-Type": "application/json"},
        )
    except (ImportError, ValueError, httpx.InvalidURL):
        raise UsageError(
            f"the proxy for {endpoint.url} cannot be used; set {address.scheme.upper()}_PROXY to an http:// address"
        ) from None


async def _chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.aiter_bytes():
        if (size := size + len(chunk)) > MAX_BYTES:
            raise Fault(Kind.PASSING, f"the reply is larger than {MAX_BYTES >> 20} MB")
        yield chunk


async def _read(response: httpx.Response) -> bytes:
    return b"".join([chunk async for chunk in _chunks(response)])


@cache
def _certificates() -> SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError:
        raise UsageError("the certificates that SSL_CERT_FILE or SSL_CERT_DIR names cannot be read") from None
