"""One real server for most tests, with small flows of its own, the shipped ones, and a scripted model."""

import re
import threading
import uuid
from collections import defaultdict

import pytest

from support.flows import write_flow
from support.gateway import Gateway, model_settings, until
from support.model import fault, model_calls, scripted
from support.server import Server

TEXT = {"type": "string", "default": ""}


def fill(schema, root):
    """The least that fits a schema."""
    if "$ref" in schema:
        return fill(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "enum" in schema:
        return "supported" if "supported" in schema["enum"] else schema["enum"][0]
    if "anyOf" in schema:
        return fill(schema["anyOf"][0], root)
    match schema["type"]:
        case "object":
            return {name: fill(each, root) for name, each in schema["properties"].items()}
        case "array":
            return [fill(schema["items"], root)] * min(schema.get("minItems") or 1, schema.get("maxItems", 99))
        case "integer" | "number":
            return min(max(90, schema.get("minimum", 0)), schema.get("maximum", 90))
        case "boolean":
            return False
    return "The ferries are electric."


class Model(Server):
    """It repeats its prompt. It keeps back its reply to a prompt from `held()` until that is released."""

    def __init__(self):
        super().__init__(scripted(self._respond))
        self._gates = defaultdict(threading.Event)
        self.env = model_settings(self)

    def _respond(self, call):
        if key := re.search(r"held-\w+", call.text):
            self._gates[key[0]].wait(120)
        if "refuse this" in call.text:
            return fault(401, "Bad key.")
        return fill(call.schema, call.schema) if call.schema else f"<{call.messages[-1]['content']}>"

    def held(self):
        key = f"held-{uuid.uuid4().hex}"
        self._gates[key].clear()
        return key

    def release(self, key):
        self._gates[key].set()

    def calls_with(self, text):
        return [call for call in model_calls(self) if text in call.text]

    def wait_for(self, text, count=1):
        until(lambda: len(self.calls_with(text)) >= count)


@pytest.fixture(scope="session")
def echo(tmp_path_factory):
    """`echo(id, version, mark)` is the source of an agent that asks the model twice, and writes a page."""

    def write(id="echo", version="1.0.0", mark=""):
        nodes = [
            {"id": "hello", "type": "llm_call", "stage": "greeting", "prompt": "Hello, {{ name }}."},
            {"id": "ask", "type": "llm_call", "stage": "asking", "prompt": "{{ prompt }}"},
            {"id": "save", "type": "write_file", "file_path": "pages/répondre.html", "content": "{{ ask.response }}"},
        ]
        return write_flow(
            tmp_path_factory.mktemp("flow"),
            nodes,
            ["hello -> ask -> save"],
            id=id,
            version=version,
            description="Repeats the prompt.",
            interfaces=["abstractcode.agent.v1"],
            inputs={"prompt": TEXT | {"maxLength": 5000}, "name": TEXT, "provider": TEXT, "model": TEXT},
            outputs={"response": "{{ ask.response }}" + mark, "success": True, "meta": {"echo_metadata": {"calls": 2}}},
        )

    return write


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    """The source of a flow that asks two questions."""
    nodes = [
        {"id": "first", "type": "ask_user", "prompt": "Which?", "choices": ["red", "blue"], "free_text": False},
        {"id": "second", "type": "ask_user", "prompt": "Why?"},
    ]
    outputs = {"answers": ["{{ first.response }}", "{{ second.response }}"]}
    return write_flow(tmp_path_factory.mktemp("flow"), nodes, ["first -> second"], id="survey", outputs=outputs)


@pytest.fixture(scope="session")
def model():
    server = Model()
    yield server
    server.close()


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    texts = {"ferries": "The ferries are electric. They cost 12 million.", "buses": "The buses cost 7 million."}
    for name, text in texts.items():
        (root / name).mkdir()
        (root / name / "notes.md").write_text(text)
    (root / "buses" / "torn.pdf").write_bytes(b"%PDF-1.7 torn")
    (root / "empty").mkdir()
    return root


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, model, echo, survey, folders):
    docs = ("--docs", folders / "ferries", "--docs", f"road={folders / 'buses'}", "--docs", folders / "empty")
    with Gateway(tmp_path_factory.mktemp("served"), *docs, env=model.env) as gateway:
        for source in (echo(), survey):
            gateway.install(source)
        yield gateway
        assert "traceback" not in gateway.log
