"""What a server will say about a model without running it."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from flowrun.models.faults import Fault, Kind
from flowrun.models.link import Link

LOCAL_DEFAULT_WINDOW = 4096  # what Ollama and LM Studio give a model unless they are told otherwise
_WINDOW_FIELDS = ("loaded_context_length", "max_model_len", "max_input_tokens", "context_length", "context_window")


@dataclass
class Facts:
    names: list[str] = field(default_factory=list)  # the models that the server lists
    listed: bool = False  # this one is among them
    lists_all: bool = False  # the server answers to no name but those
    window: int | None = None
    max_output: int | None = None
    refuses: set[str] = field(default_factory=set)
    ollama: bool = False


async def discover(link: Link, model: str) -> Facts:
    """Raises a `Fault` only if the server cannot be reached or refuses the key."""
    provider = link.endpoint.provider
    if provider.api == "anthropic":
        return await _anthropic(link, model)
    listing = await _ask(link, f"{link.url}/models", decisive=True)
    entries = _entries(listing, "data")
    entry = _find(entries, "id", model)
    facts = Facts(_names(entries), listed=bool(entry), lists_all=bool(provider.base_url), window=_window(entry))
    facts.max_output = _count(_dig(entry, "top_provider", "max_completion_tokens"))
    if provider.name == "openrouter":
        await _ask(link, f"{link.url}/key", decisive=True)  # its list of models is open to all
        facts.listed = facts.listed or model.startswith("@")  # a preset
        if not entry and (entry := _find(entries, "id", model.rpartition(":")[0])):  # a variant, such as :nitro
            facts.listed, facts.window = True, _window(entry)
    elif provider.name == "gemini":
        url = f"{link.url.removesuffix('/openai')}/models/{quote(model.removeprefix('models/'))}"
        limits = await _ask(link, url, headers={"x-goog-api-key": link.endpoint.key})
        facts.window = _count(_dig(limits, "inputTokenLimit"))
        facts.max_output = _count(_dig(limits, "outputTokenLimit"))
    elif not facts.window and not provider.hosted:
        await _own_server(link, model, facts)
    return facts


async def _anthropic(link: Link, model: str) -> Facts:
    # Asked for by name, since aliases are not listed.
    entry = await _ask(link, f"{link.url}/models/{quote(model, safe='')}", decisive=True)
    if not _dig(entry, "id"):
        names = _names(_entries(await _ask(link, f"{link.url}/models"), "data"))
        return Facts(names, listed=model in names, lists_all=True)
    features = {
        "thinking=adaptive": ("thinking", "types", "adaptive"),
        "thinking=enabled": ("thinking", "types", "enabled"),
        "thinking=disabled": ("thinking", "types", "disabled"),
        "effort": ("effort",),
        "response_format": ("structured_outputs",),
    }
    refuses = {name for name, path in features.items() if _dig(entry, "capabilities", *path, "supported") is False}
    return Facts(listed=True, window=_window(entry), max_output=_count(entry.get("max_tokens")), refuses=refuses)


async def _own_server(link: Link, model: str, facts: Facts) -> None:
    """Ollama, llama.cpp and LM Studio each tell the window at a path of their own."""
    root = link.url.removesuffix("/v1")
    running, properties, studio = await asyncio.gather(
        *(_ask(link, root + path) for path in ("/api/ps", "/props", "/api/v0/models"))
    )
    if isinstance(_dig(running, "models"), list) or link.endpoint.provider.name == "ollama":
        await _ollama(link, root, model, running, facts)
    elif window := _count(_dig(properties, "default_generation_settings", "n_ctx")):
        facts.window, facts.listed = window, True  # llama.cpp serves its one model under any name
    elif most := _count((entry := _find(_entries(studio, "data"), "id", model)).get("max_context_length")):
        facts.window = _window(entry) or min(most, LOCAL_DEFAULT_WINDOW)


async def _ollama(link: Link, root: str, model: str, running: Any, facts: Facts) -> None:
    facts.ollama = facts.lists_all = True
    shown = await _ask(link, f"{root}/api/show", {"model": model})
    if isinstance(capabilities := _dig(shown, "capabilities"), list):
        features = {"tools": "tools", "thinking": "reasoning_effort"}
        facts.refuses = {feature for name, feature in features.items() if name not in capabilities}
    most = _count(_dig(shown, "model_info", f"{_dig(shown, 'model_info', 'general.architecture')}.context_length"))
    if _dig(shown, "remote_host"):  # a cloud model has its full window
        facts.window = most
        return
    if shown and not _find(_entries(running, "models"), "name", model):
        # The window is settled when the model is loaded. A request with no prompt loads it, and generates nothing.
        await _ask(link, f"{root}/api/generate", {"model": model, "stream": False}, seconds=link.timeout)
        running = await _ask(link, f"{root}/api/ps")
    stated = re.search(r"^num_ctx\s+(\d+)", str(_dig(shown, "parameters")), re.MULTILINE)
    assumed = int(stated[1]) if stated else LOCAL_DEFAULT_WINDOW
    facts.window = _window(_find(_entries(running, "models"), "name", model)) or min(assumed, most or assumed)


async def _ask(link: Link, url: str, body: Any = None, decisive: bool = False, **options: Any) -> Any:
    """None if the server will not say. Only a `decisive` question shows that the key or the address is wrong."""
    try:
        return await link.look(url, body, **options)
    except Fault as fault:
        # A key may be good for chat and yet lack the scope to list models.
        refused = fault.kind in (Kind.KEY, Kind.QUOTA) and "scope" not in fault.message
        if decisive and (refused or fault.kind is Kind.UNREACHABLE):
            raise
        return None


def _find(entries: list[dict[str, Any]], key: str, model: str) -> dict[str, Any]:
    def plain(name: object) -> str:
        return str(name).casefold().removeprefix("models/").removesuffix(":latest")

    return next((entry for entry in entries if plain(entry.get(key)) == plain(model)), {})


def _entries(value: Any, key: str) -> list[dict[str, Any]]:
    found = value if isinstance(value, list) else _dig(value, key)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def _names(entries: list[dict[str, Any]]) -> list[str]:
    return [str(entry.get("id")) for entry in entries]


def _window(entry: dict[str, Any]) -> int | None:
    return next(filter(None, (_count(entry.get(name)) for name in _WINDOW_FIELDS)), None)


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and value >= 256 else None


def _dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
