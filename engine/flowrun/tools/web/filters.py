"""A run's choice of domains and dates."""

import re
from dataclasses import dataclass
from datetime import date

from flowrun.errors import UsageError
from flowrun.tools.web.urls import host_of, with_scheme


@dataclass(frozen=True)
class Filters:
    """A domain covers its subdomains, blocking wins over allowing, and what states no date is kept."""

    allow_domains: tuple[str, ...] = ()
    block_domains: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        for name in ("allow_domains", "block_domains"):
            domains = (_domain(word) for typed in getattr(self, name) for word in typed.replace(",", " ").split())
            object.__setattr__(self, name, tuple(dict.fromkeys(domains)))
        if self.since and self.until and self.since > self.until:
            raise UsageError(f"--since {self.since} is after --until {self.until}; swap them")

    def against_url(self, url: str) -> str:
        """Why the URL is ruled out, or nothing."""
        host = host_of(url)
        if any(_covers(domain, host) for domain in self.block_domains):
            return f"{host} is a blocked domain"
        if self.allow_domains and not any(_covers(domain, host) for domain in self.allow_domains):
            return f"{host} is not an allowed domain"
        return ""

    def against_date(self, published: str) -> str:
        """Why an ISO date is ruled out, or nothing. A bare year or month passes if any of its days would."""
        day = published[:10]
        if self.since and day < self.since.isoformat()[: len(day)]:
            return f"dated {day}, before {self.since}"
        if self.until and day > self.until.isoformat()[: len(day)]:
            return f"dated {day}, after {self.until}"
        return ""


def _domain(typed: str) -> str:
    """Read `example.org` in the ways that people write it: `*.example.org`, `.org`, `https://Example.org/`."""
    bare = re.sub(r"^(https?://)?(\*?\.)?", "", typed, flags=re.IGNORECASE).rstrip("/")
    domain = host_of(with_scheme(bare))
    if not domain or re.search(r"[/?#@]|:\d*$", bare):
        raise UsageError(f'"{typed}" is not a domain; write one such as example.org, with no port or path')
    return domain


def _covers(domain: str, host: str) -> bool:
    return host == domain or host.endswith(f".{domain}") or domain == f"www.{host}"
