"""The network guard: which addresses a page may be fetched from."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from flowrun.errors import UsageError
from flowrun.tools.web.urls import DEFAULT_PORTS, host_of, with_scheme

# IPv6 spellings of an IPv4 address: mapped, and NAT64, which is how an IPv6-only network reaches the public web.
_CARRY_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_GLOBAL_UNICAST = ip_network("2000::/3")
# What `is_global` lets through, in some versions of Python or in all.
_SPECIAL = tuple(
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host agent
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
)


def is_public(address: str) -> bool:
    """Whether a numeric address belongs to the public internet."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if any(ip in network for network in _CARRY_IPV4):
        ip = IPv4Address(ip.packed[-4:])
    if isinstance(ip, IPv6Address) and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _SPECIAL)


class Guard:
    """Admits public addresses, and any address of the hosts that the user calls their own."""

    def __init__(self, allow_hosts: Sequence[str]) -> None:
        self._own = {place for typed in allow_hosts for place in _places(typed)}

    def is_own(self, host: str, port: int) -> bool:
        return (host, port) in self._own

    def admitted(self, host: str, port: int, addresses: Sequence[str]) -> list[str]:
        """Those of a host's addresses that may be connected to."""
        return [address for address in addresses if self.is_own(host, port) or is_public(address)]


def _places(typed: str) -> list[tuple[str, int]]:
    url = with_scheme(typed)
    try:
        if host := host_of(url):
            port = urlsplit(url).port
            return [(host, port)] if port is not None else [(host, usual) for usual in DEFAULT_PORTS.values()]
    except ValueError:
        pass
    raise UsageError("setting allow_hosts (FLOWRUN_ALLOW_HOSTS): write each as host:port, such as wiki.lan:8080")
