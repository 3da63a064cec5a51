"""How long, how much and how often."""

from dataclasses import dataclass

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    """The bounds on web requests. docs/search.md explains each."""

    seconds: float = 30  # for one request, from resolving the name to the last byte
    text_bytes: int = 10 * MB  # HTML and other text, once inflated
    document_bytes: int = 50 * MB  # PDF, DOCX and the like
    redirects: int = 8

    attempts: int = 3
    backoff: float = 0.5  # before the second attempt; it triples for each later one
    longest_wait: float = 60  # a server that asks for a longer wait counts as failed

    host_interval: float = 0.5
    host_requests: int = 3
    own_host_requests: int = 32  # for a host in `allow_hosts`
    requests: int = 100  # pages at once, from all hosts

    cache_bytes: int = 256 * MB
    cache_seconds: float = 24 * 3600
