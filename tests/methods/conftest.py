import pytest

from support.model import scripted
from support.research import environment, web


def plainest(call, schema):
    """The least reply that fits a schema, citing the first passage shown."""
    if "$ref" in schema:
        return next(iter(call.passages))
    if "enum" in schema:
        return schema["enum"][0]
    match schema["type"]:
        case "object":
            return {key: plainest(call, each) for key, each in schema["properties"].items()}
        case "array":
            return [plainest(call, schema["items"]) for _ in range(schema.get("minItems", 0))]
    return {"string": "Sodium-ion battery cost is known.", "integer": 8, "boolean": False}[schema["type"]]


@pytest.fixture
def model(serve, monkeypatch):
    """`model(change)` serves plain replies over a scripted web. `change(call, reply)` may alter one, or wait."""

    def start(change=lambda call, reply: None):
        def respond(call):
            reply = plainest(call, call.schema) if call.schema else "Sodium-ion batteries deserve a trial."
            if call.schema and "findings" in reply and call.passages:
                reply["findings"] = [plainest(call, call.schema["properties"]["findings"]["items"])]
            return change(call, reply) or reply

        server = serve(scripted(respond))
        for name, value in environment(server, serve(web)).items():
            monkeypatch.setenv(name, value)
        return server

    return start
