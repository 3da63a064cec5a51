import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.flow.schemas import violations
from flowrun.models import Message, ModelError
from flowrun.models.mending import Mender
from flowrun.models.text import json_start, json_values, whole_sentences
from models.samples import CITATION, CLAIMS, TEXT, TOOL_TURNS, TOOLS, VERDICT, array, obj, passage_id, passages
from support.model import calls, cut, events, fault
from support.server import Answer

pytestmark = pytest.mark.anyio
NO_CONTENT = Answer({"choices": [{"message": {"role": "assistant", "content": None}, "finish_reason": "stop"}]})
ONE, TWO = passage_id(1), passage_id(2)
json_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["claims", "text", "cites"]), inner),
    max_leaves=12,
)


@pytest.mark.parametrize(
    "written",
    [
        '<think>{"verdict": "no"}</think>{"verdict": "yes"}',
        'Hmm, {"verdict": "no"}?\n</think>\n\n{"verdict": "yes"}',
        '```json\n{"verdict": "yes"}\n```',
        '<think>a</think>\nAs in [1], {so to speak}:\n```\n{"verdict": "yes"}\n```\nHope that helps!',
        '{"verdict": "<think>no</think>yes",}',
        '{"verdict": "yes", "surplus": 1}',
        'Well, here:\n{"surplus": ["a, ]", 2 ,\n], "verdict": "yes",\n}',
    ],
)
async def test_json_is_found_without_a_retry(rig, written):
    model = rig(written)
    reply = await model.ask(schema=VERDICT)
    assert (reply.data, reply.text, len(model.calls)) == ({"verdict": "yes"}, '{"verdict": "yes"}', 1)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("<think>Secret.</think>\n\nAnswer.", "Answer."),
        ("Secret.</think>Answer.", "Answer."),
        ("```markdown\n# A\n\n```mermaid\nx\n```\n```", "# A\n\n```mermaid\nx\n```"),
        ("```\nAnswer.\n```", "Answer."),
        ("```py\na\n```\nor\n```py\nb\n```", "```py\na\n```\nor\n```py\nb\n```"),
        ("It sits between <think> and </think> tags.", "It sits between <think> and </think> tags."),
        ("The <think> tag opens it. More.", "The <think> tag opens it. More."),
        ("Models write `<think>` and `</think>`.", "Models write `<think>` and `</think>`."),
    ],
)
async def test_text_loses_reasoning_and_its_outer_fence(rig, written, expected):
    assert (await rig(written).ask()).text == expected


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ({"other": 1}, "'verdict' is a required"),
        ("Yes.", "not valid JSON"),
        (NO_CONTENT, "empty"),
        ("<think>", "empty"),
    ],
)
async def test_a_bad_reply_is_asked_for_again_with_the_error_a_bounded_number_of_times(rig, bad, complaint):
    model = rig(bad, {"verdict": "yes"})
    assert (await model.ask(schema=VERDICT)).data == {"verdict": "yes"}
    assert complaint in model.calls[1].messages[-1]["content"]

    model = rig(bad)
    with pytest.raises(ModelError, match=complaint):
        await model.ask(schema=VERDICT)
    assert len(model.calls) == 3


async def test_code_mends_what_it_can(rig):
    schema = obj(
        ["tags", "level", "count", "gist", "cites"],
        tags=array(TEXT, maxItems=2),
        level={"enum": ["low", "high"]},
        count={"type": "integer"},
        gist={"type": "string", "maxLength": 20},
        cites=array(CITATION),
        note=TEXT,
    )
    given = {"tags": list("abc"), "level": "High", "count": "3", "gist": "Short. And then much more.", "note": None}
    model = rig({**given, "cites": [f"[{ONE}]", ONE, "src_00000000.9"]})
    reply = await model.ask("Q", passages(1), schema=schema)
    assert reply.data == {"tags": ["a", "b"], "level": "high", "count": 3, "gist": "Short.", "cites": [ONE]}
    assert "had not been shown" in reply.warnings[0]
    assert len(model.calls) == 1


async def test_one_stubborn_item_does_not_lose_the_others(rig):
    good, invented = {"text": "True.", "cites": [ONE]}, {"text": "False.", "cites": ["src_00000000.9"]}
    model = rig({"claims": [good, invented]})
    reply = await model.ask("Q", passages(1), schema=CLAIMS)
    assert reply.data == {"claims": [good]}
    assert "dropped" in reply.warnings[0]
    assert "src_00000000.9" in model.calls[1].messages[-1]["content"]


@pytest.mark.parametrize("bad", [{"claims": [{"text": "No citation."}]}, cut('{"claims": [')])
async def test_a_reply_with_no_sound_item_is_not_passed_off_as_an_empty_list(rig, bad):
    with pytest.raises(ModelError):
        await rig(bad).ask("Q", passages(1), schema=CLAIMS)


async def test_schemas_are_made_strict_and_described(rig):
    item = obj(["name"], name={"type": "string", "maxLength": 9, "description": "Its name."}, size={"type": "integer"})
    model = rig({"items": [{"name": "a", "size": None}]})
    reply = await model.ask(schema={**obj(items=array({"$ref": "#/$defs/item"}, maxItems=3)), "$defs": {"item": item}})
    assert reply.data == {"items": [{"name": "a"}]}
    [call] = model.calls
    assert call.body["response_format"]["json_schema"]["strict"] is True
    assert call.schema["properties"]["items"]["items"] == {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "Its name; at most 9 characters"},
            "size": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        },
        "required": ["name", "size"],
        "additionalProperties": False,
    }
    assert '{"items": [{"name": string (Its name; at most 9 characters), "size"?: integer}, ...]' in call.text


@pytest.mark.parametrize(
    ("schema", "value", "strict"),
    [
        (array(TEXT), ["a"], True),
        ({"type": "object"}, {"any": {"thing": 1}}, False),
        ({}, {"any": 1}, False),
        (obj([], child={"$ref": "#"}), {"child": {"child": {}}}, False),
        (obj(either={"oneOf": [obj([], a=TEXT), obj(b=TEXT)], "type": "object"}), {"either": {"a": "x"}}, None),
    ],
)
async def test_unusual_schemas(rig, schema, value, strict):
    model = rig(value)
    assert (await model.ask(schema=schema)).data == value
    sent = model.calls[0].body["response_format"]["json_schema"]
    assert sent["schema"]["type"] == "object"
    assert strict in (None, sent["strict"])


async def test_the_ids_shown_are_listed_once(rig):
    model = rig({"best": ONE, "others": []}, context_window=2048)
    await model.ask("Q", passages(50), schema=obj(best=CITATION, others=array(CITATION)))
    [call] = model.calls
    assert 1 < len(call.passages) < 50
    assert call.schema["$defs"]["passage_id"]["enum"] == list(call.passages)
    assert call.asked.body.count(TWO.encode() + b'"') == call.text.count(TWO + "]") == 1


async def test_too_many_ids_to_list_are_checked_by_code(rig):
    model = rig({"best": "src_00000000.9"}, {"best": passage_id(300)})
    assert (await model.ask("Q", passages(300, 10), schema=obj(best=CITATION))).data == {"best": passage_id(300)}
    assert "enum" not in json.dumps(model.calls[0].schema)


@pytest.mark.parametrize(
    ("schema", "citing"),
    [
        (
            obj(cite=CITATION, parts=array({"$ref": "#"})),
            lambda id: {"cite": ONE, "parts": [{"cite": id, "parts": []}]},
        ),
        (obj(cite={"allOf": [CITATION, {"minLength": 1}]}), lambda id: {"cite": id}),
        (obj(pair={"type": "array", "prefixItems": [CITATION]}), lambda id: {"pair": [id]}),
    ],
)
async def test_an_id_is_checked_wherever_the_schema_asks_for_one(rig, schema, citing):
    model = rig(citing("src_00000000.9"), citing(TWO))
    assert (await model.ask("Q", passages(2), schema=schema)).data == citing(TWO)


async def test_json_that_could_not_be_stored_is_mended_or_asked_for_again(rig):
    half = {"tool_calls": [{"index": 0, "function": {"name": "fetch_url", "arguments": '{"url": "a\\ud83d"}'}}]}
    reply = await rig(events({"choices": [{"delta": half}]}, "[DONE]")).ask(tools=TOOLS)
    assert reply.tool_calls[0].arguments == {"url": "a?"}

    model = rig('{"a": 1e999}', '{"a": ' + "[" * 600 + "]" * 600 + "}", '{"a\\ud83d": "\\ud83d"}')
    assert (await model.ask(schema={"type": "object"})).data == {"a?": "?"}


async def test_a_schema_that_is_too_complex_is_simplified_for_that_call_alone(rig):
    model = rig(lambda call: fault(400, "Schema is too complex") if len(str(call.schema)) > 400 else {"best": ONE})
    for count in (40, 1):
        await model.ask("Q", passages(count), schema=obj(best=CITATION))
    assert ["enum" in str(call.schema) for call in model.calls] == [True, False, True]


async def test_with_no_passage_shown_nothing_can_be_cited(rig):
    model = rig({"claims": []})
    assert (await model.ask(schema=CLAIMS)).data == {"claims": []}
    assert model.calls[0].schema["properties"]["claims"]["maxItems"] == 0
    with pytest.raises(ModelError, match="no passage"):
        await model.ask(schema=obj(best=CITATION))
    assert len(model.calls) == 1


@pytest.mark.parametrize("schema", [CLAIMS, array(TEXT), None])
@pytest.mark.parametrize(
    ("provider", "refused"), [("openai", ()), ("", ()), ("", ("tools",)), ("", ("tools", "response_format"))]
)
async def test_each_turn_of_an_agent_is_one_call(rig, provider, refused, schema):
    answer = "Done." if schema is None else {"claims": [{"text": "T", "cites": [TWO]}]} if schema is CLAIMS else ["a"]
    answered = []

    def respond(call):
        if named := [name for name in refused if name in call.body]:
            return fault(400, f"{named[0]} is not supported")
        answered.append(call)
        return answer if call.passages else calls(("fetch_url", {"url": "u", "query": None}), ("write_file", {}))

    model = rig(respond, provider=provider, api_key="k")
    first = await model.ask(schema=schema, tools=TOOLS)
    assert [(call.name, call.arguments) for call in first.tool_calls] == [
        ("fetch_url", {"url": "u"}),
        ("write_file", {}),
    ]
    turns = (
        Message("assistant", first.text, tool_calls=first.tool_calls),
        Message("tool", material=(passages(2),), call_id=first.tool_calls[0].id),
        Message("tool", "Refused.", call_id=first.tool_calls[1].id),
    )
    for tools in (TOOLS, ()):
        last = await model.ask(messages=turns, schema=schema, tools=tools)
        assert (last.data or last.text, last.tool_calls) == (answer, ())
    assert [call.tools for call in answered] == [["fetch_url"], ["fetch_url"], []]
    assert [message["role"] for message in answered[-1].messages] == ["user", "assistant", "user"]


async def test_an_agent_that_answers_in_prose_is_then_held_to_the_schema(rig):
    model = rig("I think so.", {"verdict": "yes"})
    assert (await model.ask(messages=TOOL_TURNS, schema=VERDICT, tools=TOOLS)).data == {"verdict": "yes"}
    assert "response_format" in model.calls[1].body


async def test_broken_tool_arguments_are_asked_for_again(rig):
    broken = {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "fetch_url", "arguments": '{"url": '}}]}
    model = rig(events({"choices": [{"delta": broken}]}, "[DONE]"), calls(("fetch_url", {"url": "u"})))
    assert (await model.ask(tools=TOOLS)).tool_calls[0].arguments == {"url": "u"}


async def test_gemini_tool_calls_stay_apart_and_keep_their_signature(rig):
    def piece(url, **more):
        call = {"id": "", "function": {"name": "fetch_url", "arguments": json.dumps({"url": url})}, **more}
        return {"choices": [{"delta": {"tool_calls": [call]}}]}

    signature = {"google": {"thought_signature": "signed"}}
    model = rig(events(piece("a", extra_content=signature), piece("b"), "[DONE]"), "Done.")
    first = await model.ask(tools=TOOLS)
    assert [call.arguments["url"] for call in first.tool_calls] == ["a", "b"]
    assert len({call.id for call in first.tool_calls}) == 2
    turn = Message(
        "assistant", tool_calls=first.tool_calls, provider_state=json.loads(json.dumps(first.provider_state))
    )
    await model.ask(messages=(turn,), tools=TOOLS)
    assert [call.get("extra_content") for call in model.calls[1].messages[1]["tool_calls"]] == [signature, None]


async def test_text_that_is_cut_off_is_carried_on(rig):
    model = rig(
        cut(f"It rose 3.5 m. [{ONE}]\n\nThen it fe"), cut("Then it fell. And"), "Then it fell. And it stayed down."
    )
    reply = await model.ask()
    assert reply.text == f"It rose 3.5 m. [{ONE}]\n\nThen it fell. And it stayed down."
    assert (reply.finish_reason, reply.warnings) == ("stop", ())
    assert model.calls[1].messages[1] == {"role": "assistant", "content": f"It rose 3.5 m. [{ONE}]"}


async def test_a_model_that_starts_over_is_not_printed_twice(rig):
    assert (await rig(cut("One came. Two ca"), "One came. Two came.").ask()).text == "One came. Two came."


async def test_a_model_that_never_ends_is_ended(rig):
    numbers = itertools.count()
    reply = await rig(lambda call: cut(f"Point {next(numbers)} holds. And so")).ask()
    assert (reply.text, reply.finish_reason) == ("Point 0 holds. Point 1 holds. Point 2 holds.", "length")
    assert "length limit" in reply.warnings[0]


async def test_a_loop_is_not_carried_on_even_when_the_server_ignores_the_limit(rig):
    piece = events({"choices": [{"delta": {"content": "It goes round. " * 50}}]}).body
    model = rig(lambda call: Answer(itertools.repeat(piece)))
    reply = await model.ask()
    assert (reply.text, len(reply.warnings), len(model.calls)) == ("It goes round.", 1, 1)


async def test_no_complete_sentence_is_a_failure(rig):
    with pytest.raises(ModelError, match="no complete sentence"):
        await rig(cut("and on and on and")).ask()


@pytest.mark.parametrize("first", ['{"verdict": "ye', "<think>Still thinking", ""])
async def test_json_that_is_cut_off_is_rewritten_with_more_room(rig, first):
    model = rig(cut(first), {"verdict": "yes"})
    reply = await model.ask(schema=VERDICT, max_tokens=500)
    assert (reply.data, reply.warnings) == ({"verdict": "yes"}, ())
    assert model.calls[1].body["max_tokens"] >= 1000


async def test_json_that_loops_keeps_its_complete_parts(rig):
    claim = {"text": "True.", "cites": [ONE]}
    model = rig(cut(json.dumps({"claims": [claim] * 9})[:-30]))
    reply = await model.ask("Q", passages(1), schema=CLAIMS)
    assert (reply.data, reply.finish_reason, len(model.calls)) == ({"claims": [claim]}, "length", 1)

    reply = await rig(cut('{"verdict": "It holds. But then aga')).ask(schema=VERDICT)
    assert reply.data == {"verdict": "It holds."}


async def test_json_that_runs_on_in_white_space_is_not_paid_for_again(rig):
    model = rig(cut('{"verdict": "yes"' + " \n" * 500))
    assert ((await model.ask(schema=VERDICT)).data, len(model.calls)) == ({"verdict": "yes"}, 1)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("It is so. It costs 3.", "It is so."),
        ("It is so. See e.g. the", "It is so."),
        ("It is so. As shown [src_3fa9c1de.", "It is so."),
        ('He said "no." Then', 'He said "no."'),
        ("河水上涨。桥被淹", "河水上涨。"),
        ("It is so.\n\n## Next\n\nThe", "It is so."),
        ("It is so.\n\n## Next\n\n### First\n\nThe", "It is so."),
        ("Steps.\n\n1. Mix it\n2. Bake", "Steps.\n\n1. Mix it"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n| 3 |", "| a | b |\n|---|---|\n| 1 | 2 |"),
        ("It is so.\n\n```mermaid\nA. B\n\nC", "It is so."),
    ],
)
def test_where_cut_text_ends(written, kept):
    assert whole_sentences(written) == kept


@given(st.dictionaries(st.text(), json_data), st.sampled_from(["{}", "```json\n{}\n```", "Here:\n{}\nBye."]))
def test_any_object_is_found_in_its_wrapping(value, wrapping):
    assert next(json_values(wrapping.format(json.dumps(value)))) == value


@given(json_data, st.integers(0, 200))
def test_json_may_be_cut_anywhere(value, at):
    start = json_start(json.dumps({"claims": value})[:at])
    assert start is None or set(start) <= {"claims"}


@given(st.lists(json_data, max_size=5))
def test_the_last_resort_leaves_only_valid_items(items):
    good = {"text": "T", "cites": [ONE]}
    mended = Mender({ONE}, last_resort=True).mend({"claims": [*items, good]}, CLAIMS)
    assert not violations(mended, CLAIMS)
    assert good in mended["claims"]
