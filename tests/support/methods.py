"""A scripted model that serves any method, by giving the least that each schema allows."""

from support.model import scripted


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
            is_cited = call.passages and "passages" in schema["items"].get("properties", ())
            return [plainest(call, schema["items"]) for _ in range(schema.get("minItems", 1 if is_cited else 0))]
    return {"string": "Sodium-ion battery cost is known.", "integer": 8, "boolean": False}[schema["type"]]


def plain_model(change=lambda call, reply: None):
    """A handler for `serve`. `change(call, reply)` may alter a reply, or wait."""

    def respond(call):
        reply = plainest(call, call.schema) if call.schema else "Sodium-ion batteries deserve a trial."
        return change(call, reply) or reply

    return scripted(respond)
