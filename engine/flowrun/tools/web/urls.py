"""One spelling for each URL."""

import re
import string
from urllib.parse import quote, urlsplit, urlunsplit

DEFAULT_PORTS = {"http": 80, "https": 443}

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})?")
_TRACKING = re.compile(
    r"(utm_\w+|[dfg]b?clid|gbraid|wbraid|msclkid|twclid|yclid|srsltid|igshid|mc_[ce]id|mkt_tok|_ga|_gl|_hsenc|_hsmi)(=|$)",
    re.IGNORECASE,
)


def normalise_url(url: str) -> str:
    """The URL without its fragment, default port and tracking parameters, and with one spelling of host and escapes.

    The result names the same page, so it can be fetched. What is no web URL comes back as it is, trimmed.
    """
    url = url.strip()
    try:
        parts = urlsplit(url)
        host, port = host_of(url), parts.port
        if parts.scheme not in DEFAULT_PORTS or not host:
            return url
        user, at, _ = parts.netloc.rpartition("@")
        place = f"[{host}]" if ":" in host else host
        if port not in (None, DEFAULT_PORTS[parts.scheme]):
            place += f":{port}"
        pairs = normalise_escapes(parts.query).split("&")
        query = "&".join(pair for pair in pairs if not _TRACKING.match(pair))
        return urlunsplit((parts.scheme, user + at + place, normalise_escapes(parts.path) or "/", query, ""))
    except ValueError:
        return url


def normalise_escapes(text: str) -> str:
    """Escape what a URL cannot hold, and unescape what needs no escape (RFC 3986, section 6.2.2)."""

    def respell(escape: re.Match[str]) -> str:
        if not escape[1]:
            return "%25"
        character = chr(int(escape[1], 16))
        return character if character in _UNRESERVED else escape[0].upper()

    return _ESCAPE.sub(respell, quote(text, safe="%/:?@!$&'()*+,;=[]"))


def host_of(url: str) -> str:
    """The URL's host in lower-case ASCII, without a final dot. Empty if it has none that is valid."""
    try:
        host = (urlsplit(url).hostname or "").lower()
        if not host.isascii():
            import idna

            host = idna.encode(host, uts46=True).decode()
    except ValueError:
        return ""
    return host.rstrip(".") if re.fullmatch(r"[\w.-]+|[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*", host) else ""


def with_scheme(typed: str) -> str:
    """A URL for what a person typed, who may have left out `http://`."""
    typed = typed.strip()
    return typed if "://" in typed else f"http://{typed}"
