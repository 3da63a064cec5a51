"""The providers, as data, and where the settings say that one is reached."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote, urlsplit

from flowrun.errors import UsageError
from flowrun.hints import suggest

if TYPE_CHECKING:
    from flowrun.settings import Settings

COMPATIBLE = "openai-compatible"


@dataclass(frozen=True)
class Choice:
    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider} {self.model}"


@dataclass(frozen=True)
class Provider:
    """What is known of a service beforehand. What each of its models accepts is learnt from the server."""

    name: str
    base_url: str = ""  # blank: the user must give one
    key_variables: tuple[str, ...] = ()  # none: it works without a key
    api: Literal["openai", "anthropic"] = "openai"
    prices: str = ""  # its id in genai-prices; blank: looked up by its URL
    free: bool = False
    shows_schema: bool = False  # the model is shown the reply's schema, and not only held to it
    tools_with_schema: bool = False  # a reply schema leaves the model free to call tools
    max_enum: int = 250  # the most passage ids that a schema may list
    refuses: frozenset[str] = frozenset()  # parameters that are not worth trying

    @property
    def hosted(self) -> bool:
        """A service that needs a key, not a server that the user may be running."""
        return bool(self.key_variables)


PROVIDERS = (
    Provider(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        prices="openai",
        shows_schema=True,
        tools_with_schema=True,
        refuses=frozenset({"max_tokens", "top_k"}),
    ),
    Provider(
        "anthropic",
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        api="anthropic",
        prices="anthropic",
        shows_schema=True,
        tools_with_schema=True,
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        prices="google",
        shows_schema=True,
        max_enum=100,
        refuses=frozenset({"top_k", "seed"}),
    ),
    Provider("openrouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), prices="openrouter"),
    Provider("ollama", "http://127.0.0.1:11434/v1", free=True, max_enum=1000),
    Provider("lmstudio", "http://127.0.0.1:1234/v1", free=True, max_enum=1000),
    Provider(COMPATIBLE),
)


@dataclass(frozen=True)
class Endpoint:
    """A provider at an address, with the credentials that belong there."""

    provider: Provider
    url: str  # safe to show
    query: str = ""
    key: str = field(default="", repr=False)
    key_variable: str = "FLOWRUN_API_KEY"
    login: tuple[str, str] | None = field(default=None, repr=False)

    @property
    def loopback(self) -> bool:
        return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0", urlsplit(self.url).hostname or ""))


def choose(settings: "Settings", provider: str, model: str) -> Choice | None:
    default = _spelling(settings.provider)
    name = _spelling(provider) or default
    # The settings' model is one of the settings' provider; another provider would not know it.
    model = model.strip() or (settings.model.strip() if default in ("", name) else "")
    if not name and not model:
        return None
    if not name and not settings.base_url:
        names = ", ".join(known.name for known in PROVIDERS)
        raise UsageError(f'the model "{model}" has no provider; set --provider or FLOWRUN_PROVIDER to one of {names}')
    found = find_provider(name or COMPATIBLE)
    if not model:
        raise UsageError(f"the provider {found.name} has no model; name one with --model or FLOWRUN_MODEL")
    return Choice(found.name, model)


def find_provider(name: str) -> Provider:
    known = {provider.name: provider for provider in PROVIDERS}
    if name in known:
        return known[name]
    return _installed(name, tuple(known))


@cache
def _installed(name: str, built_in: tuple[str, ...]) -> Provider:
    from importlib.metadata import entry_points

    points = {_spelling(point.name): point for point in entry_points(group="flowrun.providers")}
    if name not in points:
        raise UsageError(f'no provider "{name}"; {suggest(name, [*built_in, *points])}')
    try:
        provider = points[name].load()
    except (ImportError, AttributeError) as error:
        raise UsageError(f"the provider {name} cannot be loaded ({error}); reinstall its package") from error
    if not isinstance(provider, Provider) or provider.name != name:
        raise UsageError(f'{points[name].value} must be a flowrun.models.Provider whose name is "{name}"')
    return provider


def locate(settings: "Settings", name: str) -> Endpoint:
    """Where a provider is reached. The settings' URL and key go to the settings' provider and to no other."""
    provider = find_provider(name)
    owns = _spelling(settings.provider) in ("", name)
    address = (settings.base_url.strip() if owns else "") or provider.base_url
    elsewhere = "" if owns else f", and FLOWRUN_PROVIDER={name}: it is {settings.provider} now"
    if not address:
        raise UsageError(f"{name} has no address; set FLOWRUN_BASE_URL, such as http://127.0.0.1:8000/v1{elsewhere}")

    keys = {"FLOWRUN_API_KEY": settings.api_key.get_secret_value() if owns and settings.api_key else ""}
    keys |= {variable: os.environ.get(variable, "") for variable in provider.key_variables}
    variable = next((variable for variable, key in keys.items() if key.strip()), "FLOWRUN_API_KEY")
    key = keys[variable].strip()
    if provider.hosted and not key:
        raise UsageError(f"{name} needs a key; set {provider.key_variables[0]}, or FLOWRUN_API_KEY{elsewhere}")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a line break or a character that no key has; copy the key again")
    url, query, login = _parse(address)
    return Endpoint(provider, url, query, key, variable, login)


def _parse(address: str) -> tuple[str, str, tuple[str, str] | None]:
    # Neither message shows the address: it may hold a password, or be a key pasted in the wrong place.
    malformed = UsageError("FLOWRUN_BASE_URL is not a URL; write it like http://127.0.0.1:8000/v1")
    try:
        parts = urlsplit(address)
        _ = parts.port, (parts.hostname or "").encode("idna")  # each raises if it is malformed
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\x00-\x20\x7f]", address):
        raise malformed
    if re.search(r"(key|token|secret)=", parts.query, re.IGNORECASE):
        raise UsageError("FLOWRUN_BASE_URL holds a key, which logs would show; move it to FLOWRUN_API_KEY")
    path = re.sub(r"/(chat/completions|messages)$", "", parts.path.rstrip("/"))
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", parts.query, login


def _spelling(name: str) -> str:
    return name.strip().casefold().replace("_", "-")
