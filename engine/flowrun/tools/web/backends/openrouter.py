"""OpenRouter's web search. A model runs it; the pages that it cites are the hits, and its answer is thrown away."""

import json
from dataclasses import replace

from flowrun.tools.web.backends.base import Backend, explanation, found
from flowrun.tools.web.client import Reply
from flowrun.tools.web.filters import Filters
from flowrun.tools.web.pace import Transient, Trouble
from flowrun.tools.web.queries import shorten
from flowrun.tools.web.results import Found

_INSTRUCTIONS = (
    "The user's message is a search query and nothing else. Run one web search for it, even if you know the answer. "
    "Then list every page found, a short line each, with its citation."
)


class OpenRouter(Backend):
    name = "openrouter"
    endpoint = "https://openrouter.ai/api/v1/chat/completions"
    key_variable = "OPENROUTER_API_KEY"
    slowness = 3
    requests = 4

    async def find(self, query: str, limit: int, filters: Filters) -> Found:
        search: dict[str, object] = {"max_results": min(limit, 20), "max_total_results": min(limit, 20)}
        if filters.allow_domains:  # it takes one list or the other
            search["allowed_domains"] = filters.allow_domains
        elif filters.block_domains:
            search["excluded_domains"] = filters.block_domains
        dates = f" Prefer pages published from {filters.since or 'any time'} to {filters.until or 'today'}."
        own_model = self.settings.provider.lower() == self.name and self.settings.model
        request = {
            "model": own_model or "openrouter/auto",
            "messages": [
                {"role": "system", "content": _INSTRUCTIONS + (dates if filters.since or filters.until else "")},
                {"role": "user", "content": shorten(query, characters=400, words=80)},
            ],
            "tools": [{"type": "openrouter:web_search", "parameters": search}],
            "max_tokens": 4000,
        }
        reply = json.loads(await self.ask(post=request, headers={"Authorization": f"Bearer {self.key}"}))
        notes = reply["choices"][0]["message"].get("annotations") or ()
        cited = [note["url_citation"] for note in notes if note.get("url_citation")]
        usage = reply.get("usage") or {}
        used = usage.get("server_tool_use_details") or usage.get("server_tool_use") or {}
        if not cited and not used.get("web_search_requests"):
            raise Transient("its model cited nothing, and may not have searched")
        return found((page.get("title"), page.get("url"), page.get("content"), None) for page in cited)

    def inspect(self, reply: Reply) -> None:
        status = reply.status
        if status == 200 and reply.body.lstrip().startswith(b"{") and (error := json.loads(reply.body).get("error")):
            status = error["code"] if isinstance(error.get("code"), int) else 502
        if status == 401:
            raise self.refused_key()
        if status == 402:
            raise self.spent_quota()
        if status != reply.status:
            replace(reply, status=status).raise_if_transient(self.pace, explanation(reply.body))
            raise Trouble(f"answered {status}{explanation(reply.body)}")
