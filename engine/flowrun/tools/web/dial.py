"""Opening connections. The guard stands here, between resolving a name and connecting to its address."""

import asyncio
import base64
import contextlib
import re
import socket
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpcore

from flowrun.tools.web.guard import Guard
from flowrun.tools.web.pace import Transient, Trouble
from flowrun.tools.web.tasks import in_background
from flowrun.tools.web.urls import with_scheme

_SECONDS_PER_ADDRESS = 5
_SOCKETS = httpcore.AnyIOBackend()


class Refused(Trouble):
    """The guard or a run's filters forbid the request, and nothing was sent."""

    def __str__(self) -> str:
        return f"refused: {self.args[0]}"


class Dialler(httpcore.AsyncNetworkBackend):
    """Connects for httpcore, which goes on to use the host's name for TLS and the Host header.

    Search backends have no guard, because the user chose their addresses.
    """

    def __init__(self, scheme: str, guard: Guard | None) -> None:
        self._scheme, self._guard = scheme, guard

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        proxy = self._proxy(host, port)
        if proxy and not self._guard:
            return await _tunnel(proxy, host, port)
        addresses = await resolve(host)
        if self._guard and not (addresses := self._guard.admitted(host, port, addresses)):
            raise Refused("a private address")
        if proxy:
            # Given the name, the proxy would resolve it again, and might get another answer.
            return await _tunnel(proxy, addresses[0], port)
        return await _connect(addresses, port)

    def _proxy(self, host: str, port: int) -> str:
        """The user's own hosts are reached directly. A search backend on plain HTTP is taken for one."""
        own = self._guard.is_own(host, port) if self._guard else self._scheme == "http"
        proxy = "" if own else getproxies().get(self._scheme, "")
        return proxy if proxy and not proxy_bypass(host) else ""


async def resolve(host: str) -> list[str]:
    """A host's addresses. IPv4 comes first, because a broken IPv6 route often hangs where a missing one fails."""
    with contextlib.suppress(ValueError):
        return [str(ip_address(host))]
    try:
        found = await in_background(lambda: socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM))
    except OSError as error:
        kind = Transient if error.errno == socket.EAI_AGAIN else Trouble
        raise kind(f"could not resolve {host}") from None
    return sorted(dict.fromkeys(str(entry[4][0]) for entry in found), key=lambda address: ":" in address)


async def _connect(addresses: list[str], port: int) -> httpcore.AsyncNetworkStream:
    for address in addresses[:-1]:
        with contextlib.suppress(httpcore.ConnectError, TimeoutError):
            async with asyncio.timeout(_SECONDS_PER_ADDRESS):
                return await _SOCKETS.connect_tcp(address, port)
    return await _SOCKETS.connect_tcp(addresses[-1], port)


async def _tunnel(proxy_url: str, host: str, port: int) -> httpcore.AsyncNetworkStream:
    proxy_host, proxy_port, credentials = _read_proxy(proxy_url)
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    stream = await _connect(await resolve(proxy_host), proxy_port)
    try:
        await stream.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{credentials}\r\n".encode())
        reply = b""
        while b"\r\n\r\n" not in reply and len(reply) < 65536 and (more := await stream.read(65536)):
            reply += more
        if not (status := re.match(rb"HTTP/1\.[01] (\d{3})", reply)):
            raise Transient("the proxy gave no answer")
        if status[1] != b"200":
            raise Trouble(f"the proxy answered {status[1].decode()}")
    except BaseException:
        await stream.aclose()
        raise
    return stream


def _read_proxy(url: str) -> tuple[str, int, str]:
    with contextlib.suppress(ValueError):
        proxy = urlsplit(with_scheme(url))
        if proxy.scheme == "http" and proxy.hostname:
            login = basic_login(unquote(proxy.username or ""), unquote(proxy.password or ""))
            return proxy.hostname, proxy.port or 80, f"Proxy-Authorization: {login}\r\n" if proxy.username else ""
    raise Trouble("HTTP_PROXY and HTTPS_PROXY must each be an http://host:port address")


def basic_login(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
