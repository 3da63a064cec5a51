"""A scripted model behind the OpenAI chat API, for tests and benchmarks.

    server = serve(scripted(lambda call: {"claims": list(call.passages)} if call.schema else "Hello."))
    settings = Settings(base_url=server.url + "/v1", model="any")

`respond(call)` returns a str (text), a dict or list (the structured answer), `calls(...)`, `cut(...)`,
or an `Answer` (a raw HTTP reply, such as `fault(...)`).
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from support.server import Answer

ANSWER_TOOL = "final_answer"
_PASSAGE = re.compile(r"^\[([^\]\s]+)\] (.*(?:\n(?:  .*)?(?=\n))*)", re.MULTILINE)
_FENCED = re.compile(r"^<([\w-]+)>\n(.*?\n)</\1>$", re.MULTILINE | re.DOTALL)


class Call:
    """One request to the model, read the same way however the engine conveyed its tools and schema."""

    def __init__(self, asked):
        self.asked, self.body = asked, asked.json
        self.messages = self.body["messages"]
        self.system = "\n\n".join(message["content"] for message in self.messages if message["role"] == "system")
        self.text = "\n\n".join(message.get("content") or "" for message in self.messages)
        self._functions = {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools", ())}

    @property
    def started(self):
        return self.asked.started

    @property
    def ended(self):
        return self.asked.ended

    @cached_property
    def passages(self):
        """Id to text, as shown."""
        found = (passage for _, fenced in _FENCED.findall(self.text) for passage in _PASSAGE.findall(fenced))
        return {id: text.replace("\n  ", "\n").rstrip("\n") for id, text in found}

    @cached_property
    def schema(self):
        schema = self._conveyed
        if self._steps:
            answer = self._steps["answer"]
            return None if answer == {"type": "string"} else _with_definitions(answer, schema)
        if schema and list(schema.get("properties", ())) == ["reply_value"]:
            return _with_definitions(schema["properties"]["reply_value"], schema)
        return schema

    @cached_property
    def tools(self):
        if self._steps:
            return [tool["properties"]["name"]["enum"][0] for tool in self._steps["tool_calls"]["items"]["anyOf"]]
        return [name for name in self._functions if name != ANSWER_TOOL]

    @cached_property
    def _conveyed(self):
        if ANSWER_TOOL in self._functions:
            return self._functions[ANSWER_TOOL]["parameters"]
        if "response_format" in self.body:
            return self.body["response_format"]["json_schema"]["schema"]
        written = re.findall(r"fits this JSON Schema:\n(.*)", self.text)
        return json.loads(written[-1]) if written else None

    @cached_property
    def _steps(self):
        """The two things that the reply may hold, where tool calling is emulated."""
        step = (self._conveyed or {}).get("properties", {}).get("next_step")
        return step and {name: value for option in step["anyOf"] for name, value in option["properties"].items()}


def _with_definitions(schema, root):
    return {**schema, "$defs": root["$defs"]} if "$defs" in root else schema


@dataclass
class _Calls:
    wanted: tuple


@dataclass
class _Cut:
    text: str


def calls(*wanted):
    """Tool calls, each as `(name, arguments)`."""
    return _Calls(wanted)


def cut(text):
    """A reply that ran into its token limit."""
    return _Cut(text)


def fault(status, message="It went wrong.", headers=None, **fields):
    """An error as OpenAI sends it; `fields` are such as `code` and `type`."""
    return Answer({"error": {"message": message, **fields}}, status, headers or {})


def scripted(respond, models=()):
    """A handler for `serve`. It lists `models` (names or entries); with none, any name passes the engine's check."""

    def handler(asked):
        if asked.path.endswith("/v1/models"):
            return {"object": "list", "data": [{"id": model} if isinstance(model, str) else model for model in models]}
        if not asked.path.endswith("/chat/completions"):
            return fault(404, "No such path.")
        call = Call(asked)
        reply = respond(call)
        return reply if isinstance(reply, Answer) else deliver(call, reply)

    return handler


def model_calls(server):
    return [Call(asked) for asked in list(server.asked) if asked.path.endswith("/chat/completions")]


def deliver(call, reply, prompt_tokens=None):
    """The HTTP answer that carries `reply` in the way that `call` asks for."""
    text, wanted = _content(call, reply)
    tool_calls = [
        {
            "id": f"call_{len(call.messages)}_{number}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)},
        }
        for number, (name, arguments) in enumerate(wanted)
    ]
    finish = "length" if isinstance(reply, _Cut) else "tool_calls" if wanted else "stop"
    written = len(text) + sum(len(tool["function"]["arguments"]) for tool in tool_calls)
    usage = {"prompt_tokens": prompt_tokens or len(call.text) // 4 + 1, "completion_tokens": written // 4 + 1}
    usage["total_tokens"] = sum(usage.values())
    head = {"id": "chatcmpl-1", "created": 1, "model": call.body["model"]}
    if not call.body.get("stream"):
        message = {"role": "assistant", "content": text or None, "tool_calls": tool_calls or None}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return Answer({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in _deltas(text, tool_calls)]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if call.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return events(*({**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks), "[DONE]")


def events(*data):
    """A stream of server-sent events."""
    lines = (f"data: {each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)}\n\n" for each in data)
    return Answer("".join(lines).encode(), headers={"Content-Type": "text/event-stream"})


def _content(call, reply):
    if isinstance(reply, _Cut):
        return reply.text, ()
    if isinstance(reply, _Calls):
        if not call._steps:
            return "", reply.wanted
        wanted = [{"name": name, "arguments": arguments} for name, arguments in reply.wanted]
        return json.dumps({"next_step": {"tool_calls": wanted}}), ()
    if isinstance(reply, str) and (call.schema or not call._steps):
        return reply, ()
    if call._steps:
        reply = {"next_step": {"answer": reply}}
    elif call.schema != call._conveyed:
        reply = {"reply_value": reply}
    if ANSWER_TOOL in call._functions:
        return "", [(ANSWER_TOOL, reply)]
    return json.dumps(reply, ensure_ascii=False), ()


def _deltas(text, tool_calls):
    yield {"role": "assistant", "content": ""}
    yield from ({"content": piece} for piece in _pieces(text))
    for index, tool in enumerate(tool_calls):
        yield {"tool_calls": [{**tool, "index": index, "function": {**tool["function"], "arguments": ""}}]}
        for piece in _pieces(tool["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _pieces(text):
    size = max(16, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]
