"""What stands in for the model and the web while a contract's scenario runs. Nothing else uses it."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from flowrun.api.host import Host
from flowrun.api.options import Options
from flowrun.errors import Halt
from flowrun.evidence.readers import read_document
from flowrun.flow.schemas import violations
from flowrun.models import PASSAGE_FORMAT, Allowance, Choice, Item, ModelError, Reply, Request, ToolCall, Usage
from flowrun.nodes.asking import ModelAccess
from flowrun.run.interpreter import Step
from flowrun.tools.web import FetchFailed, Filters, Found, Hit, Page, Web

SCRIPTED = Choice("scripted", "scripted")
_PASSAGE = re.compile(r"@passage\(([^()]*)\)")


@dataclass
class Script:
    """A scenario's replies and pages, and the requests that it has had."""

    replies: dict[str, list[dict[str, Any]]] | None = None
    pages: dict[str, str] = field(default_factory=dict)
    requests: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    _used: Counter[int] = field(default_factory=Counter)

    def reply(self, node: str, model: str, request: Request) -> Reply:
        items = [item for message in request.messages for material in message.material for item in material.items]
        prompt = "\n".join([request.system, *(item.text for item in items), *(each.text for each in request.messages)])
        seen = {"prompt": prompt, "model": model, "tools": [tool.name for tool in request.tools]}
        seen |= {key: getattr(request, key) for key in ("temperature", "top_k", "reasoning")}
        self.requests.setdefault(node, []).append(seen)
        scripted = _with_passages(self._next(node, prompt), items)
        if "error" in scripted:
            raise ModelError(scripted["error"])
        calls = [
            ToolCall(f"call_{n}", call["tool"], call.get("with", {}))
            for n, call in enumerate(scripted.get("calls", ()))
        ]
        data = None if calls or not request.schema else _filled(scripted.get("data"), request.schema, items)
        if data is not None and request.schema and (problems := violations(data, request.schema)):
            raise Halt(f"the scripted reply of {node} does not fit its schema: {problems[0]}")
        text = scripted.get("text", "") if data is None else json.dumps(data, ensure_ascii=False)
        return Reply(text, data, tuple(calls), Usage(len(prompt) // 4, len(text) // 4))

    def _next(self, node: str, prompt: str) -> dict[str, Any]:
        for reply in (self.replies or {}).get(node, ()):
            if reply.get("when", "") in prompt and self._used[id(reply)] < reply.get("times", float("inf")):
                self._used[id(reply)] += 1
                return reply
        raise Halt(f"the scenario has no reply for call {len(self.requests[node])} of {node}")


def _with_passages(reply: dict[str, Any], items: Sequence[Item]) -> dict[str, Any]:
    def find(match: re.Match[str]) -> str:
        for item in items:
            if item.id and match[1] in item.text:
                return item.id
        raise Halt(f"the model was shown no passage that holds {match[1]!r}")

    replaced: dict[str, Any] = json.loads(_PASSAGE.sub(find, json.dumps(reply, ensure_ascii=False)))
    return replaced


def _filled(value: Any, schema: dict[str, Any], items: Sequence[Item]) -> Any:
    """What a reply leaves out gets the plainest value that its schema allows."""
    value = _plainest(schema, items) if value is None else value
    if "properties" in schema and isinstance(value, dict):
        keys = [key for key in schema["properties"] if key in value or key in schema.get("required", ())]
        return value | {key: _filled(value.get(key), schema["properties"][key], items) for key in keys}
    if "items" in schema and isinstance(value, list):
        return [_filled(item, schema["items"], items) for item in value]
    return value


def _plainest(schema: dict[str, Any], items: Sequence[Item]) -> Any:
    if "properties" in schema:
        return {}
    if "items" in schema:
        return [None] * min(schema.get("minItems", 0), 99)
    if schema.get("format") == PASSAGE_FORMAT:
        return next((item.id for item in items if item.id), "")
    plainest = {"string": "", "boolean": False, "object": {}, "array": []}
    return schema.get("enum", [plainest.get(str(schema.get("type")), schema.get("minimum", 0))])[0]


@dataclass
class _ScriptedModel(ModelAccess):
    script: Script = field(default_factory=Script)

    async def complete(self, step: Step, choice: Choice, request: Request, allowance: Allowance) -> Reply:
        return self.script.reply(step.origin, choice.model, request)


class _ScriptedWeb(Web):
    """Every search finds all of the scenario's pages."""

    script = Script()

    def check(self, backends: Sequence[str]) -> tuple[str, ...]:
        return ("scripted",) if self.script.pages else ()

    async def search(
        self, query: str, backends: Sequence[str], limit: int = 10, filters: Filters | None = None
    ) -> Found:
        return Found(tuple(Hit(url, url) for url in self.script.pages)[:limit])

    async def fetch(self, url: str, filters: Filters | None = None) -> Page:
        if url not in self.script.pages:
            raise FetchFailed("answered 404")
        return Page(url, read_document(self.script.pages[url].encode(), "page.md"), "")


class ScriptedHost(Host):
    def play(self, script: Script) -> None:
        self.script, self.web = script, _ScriptedWeb(self.settings, self.workers)
        self.web.script = script

    def choose(self, provider: str, model: str) -> Choice | None:
        return None if self.script.replies is None else Choice(provider or SCRIPTED.provider, model or SCRIPTED.model)

    async def check_model(self, choice: Choice) -> None:
        """There is no server to ask."""

    def model_access(self, options: Options) -> ModelAccess:
        access = super().model_access(options)
        return _ScriptedModel(access.models, access.choice, access.named, self.script)
