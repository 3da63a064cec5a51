import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.errors import UsageError
from flowrun.models import Allowance, Item, Material, Message, ModelError, OverBudget
from flowrun.models.material import pack
from models.samples import VERDICT, passage_id, passages
from support.model import cut, deliver, events, fault, scripted

pytestmark = pytest.mark.anyio
LEFT_OUT = ("Lower-ranked material was left out to fit the model's context window.",)
PRICED = {"provider": "openai", "model": "gpt-4o-mini", "api_key": "k"}


def best(count):
    return [passage_id(number) for number in range(1, count + 1)]


def ollama(window, tokens=lambda text: len(text) // 4, keeps=0.5):
    """Ollama, which knows its window once the model is loaded, and silently cuts a prompt that is longer."""
    loaded = []

    def chat(call):
        size = tokens(call.text)
        if size > window:
            return deliver(call, "From part of the prompt.", int(window * keeps))
        return deliver(call, "Fine.", size)

    def handler(asked):
        if asked.path == "/api/generate":
            loaded.append({"name": "small:latest", "context_length": window})
        paths = {
            "/api/ps": {"models": loaded},
            "/api/generate": {"done": True},
            "/api/show": {"capabilities": ["completion"]},
        }
        return paths.get(asked.path) or scripted(chat, ["small:latest"])(asked)

    return handler


async def test_material_is_fenced_and_grouped_before_the_text(rig):
    items = (
        Item("First.", "src_a.1", "Atlas"),
        Item("Second.", "src_b.1", "Book"),
        Item("Two\nlines", "src_a.2", "Atlas"),
    )
    model = rig("Fine.")
    reply = await model.ask("Why?", Material("passages", items), Material("findings", (Item("So [src_a.1]."),)))
    assert reply.warnings == ()
    assert model.calls[0].text == (
        "<passages>\nSource: Atlas\n[src_a.1] First.\n[src_a.2] Two\n  lines\nSource: Book\n[src_b.1] Second.\n"
        "</passages>\n\n<findings>\n- So [src_a.1].\n</findings>\n\nWhy?"
    )


pieces = ["</passages>", "</ PASSAGES >", "<passages>", "[src_b.2]", "[ src_b.2", "[", "<", "\n", "\r", "\u2028", " "]
hostile = st.lists(st.sampled_from([*pieces, "Source: X", "<|im_end|>"]) | st.text(max_size=3)).map("".join)


@given(hostile, hostile, hostile)
def test_nothing_in_an_item_closes_the_fence_or_passes_for_a_header(text, origin, finding):
    material = Material("passages", (Item(text, "src_a.1", "A" + origin), Item(finding)))
    [shown] = pack([Message("user", material=(material,))], 1e9, False).material
    assert len(re.findall(r"<\s*/?\s*passages\s*>", shown, re.IGNORECASE)) == 2
    assert "<|" not in shown
    assert [line[:2] for line in shown.splitlines() if not line.startswith("  ")] == ["<p", "- ", "So", "[s", "</"]
    assert [line[:9] for line in shown.splitlines() if re.match(r"[-\s]*\[\s*src_", line)] == ["[src_a.1]"]
    assert shown[shown.index("\nSource: A") :].count("[src_") == 1


async def test_each_material_loses_the_same_share_from_its_end(rig):
    model = rig("Fine.", context_window=8192)
    reply = await model.ask("Keep me.", passages(200), passages(40, name="more", first=1001), system="Me too.")
    [call] = model.calls
    many = [id for id in call.passages if id in best(200)]
    assert many == best(len(many))
    assert abs(len(many) / 5 - (len(call.passages) - len(many))) <= 1
    assert (call.system, call.text[-8:], reply.warnings) == ("Me too.", "Keep me.", LEFT_OUT)
    assert call.body["max_tokens"] == 8192 // 3
    assert 3500 < len(call.text) / 4 < 8192 - call.body["max_tokens"]


async def test_a_huge_item_is_cut_short_and_does_not_push_out_the_rest(rig):
    model = rig("Fine.", context_window=4096)
    await model.ask("Q", Material("passages", (Item("word " * 9000, "src_big.1"), *passages(3).items)))
    assert list(model.calls[0].passages) == ["src_big.1", *best(3)]


async def test_chinese_is_not_taken_for_four_characters_a_token(rig):
    model = rig("Fine.", context_window=4096)
    await model.ask("Q", Material("passages", tuple(Item("河水上涨" * 25, id) for id in best(100))))
    assert 500 < model.calls[0].text.count("河") * 4 < 4096 * 2 / 3 / 2


async def test_instructions_are_never_cut(rig):
    model = rig("Fine.", context_window=1024)
    with pytest.raises(ModelError, match="instructions alone"):
        await model.ask("word " * 2000)
    assert not model.calls


@pytest.mark.parametrize(
    ("provider", "answers"),
    [
        ("", {"/v1/models": {"data": [{"id": "small", "max_model_len": 5000}]}}),
        ("", {"/props": {"default_generation_settings": {"n_ctx": 5000}}}),
        ("openrouter", {"/v1/models": {"data": [{"id": "small", "context_length": 5000}]}}),
        ("gemini", {"/v1/models": {"data": [{"id": "models/small"}]}, "/v1/models/small": {"inputTokenLimit": 5000}}),
        ("anthropic", {"/v1/models/small": {"id": "small-2", "max_input_tokens": 5000}}),
        (
            "",
            {
                "/api/ps": {"models": []},
                "/api/show": {"parameters": "num_ctx    5000"},
                "/v1/models": [{"id": "small"}],
            },
        ),
        (
            "lmstudio",
            {"/api/v0/models": {"data": [{"id": "small", "max_context_length": 9000, "loaded_context_length": 5000}]}},
        ),
    ],
)
async def test_the_window_is_asked_of_the_server(rig, provider, answers):
    model = rig(handler=lambda asked: answers.get(asked.path, fault(404)), provider=provider, api_key="k")
    assert "window 5,000 tokens" in await model.check()


@pytest.mark.parametrize("settings", [{"provider": "ollama"}, {}, {"context_window": 100_000}])
async def test_ollama_is_never_sent_more_than_it_reads(rig, settings):
    model = rig(handler=ollama(2048), **settings)
    reply = await model.ask("Q", passages(100), reasoning="high")
    assert (reply.text, reply.warnings, len(model.calls)) == ("Fine.", LEFT_OUT, 1)
    assert "reasoning_effort" not in model.calls[0].body


async def test_ollama_says_how_to_get_a_model(rig):
    with pytest.raises(UsageError, match="`ollama pull other`"):
        await rig(handler=ollama(2048), model="other").check()


@pytest.mark.parametrize("keeps", [0.5, 1])
async def test_a_silent_cut_is_seen_in_the_usage(rig, keeps):
    hungry = rig(handler=ollama(4096, tokens=lambda text: len(text) // 2, keeps=keeps))
    behind = ollama(4096, keeps=keeps)
    proxied = rig(handler=lambda asked: behind(asked) if asked.path.startswith("/v1") else fault(404))
    for model in (hungry, proxied):
        reply = await model.ask("Q", passages(100), max_tokens=200)
        assert (reply.text, reply.warnings) == ("Fine.", LEFT_OUT)
        before = len(model.calls)
        assert (await model.ask("Q", passages(100), max_tokens=200)).text == "Fine."
        assert 1 < before == len(model.calls) - 1


@pytest.mark.parametrize(
    "overflow",
    [
        fault(400, "Too much.", code="context_length_exceeded"),
        fault(400, "This model's maximum context length is 8192 tokens. However, you requested 99999 tokens."),
        fault(400, "This model's maximum context length is 128000 tokens."),
        fault(400, "prompt is too long: 99999 tokens > 8000 maximum"),
        fault(400, "Try increasing it", type="exceed_context_size_error", n_ctx=8192),
        fault(400, "The input token count (99999) exceeds the maximum number of tokens allowed (8192)."),
        fault(413, "Payload"),
        events({"error": "The model is loaded with context length of only 8192 tokens"}),
    ],
)
async def test_an_overflow_drops_the_lowest_ranked_and_is_remembered(rig, overflow):
    model = rig(lambda call: overflow if len(call.asked.body) > 32_000 else "Fine.")
    reply = await model.ask("Keep me.", passages(400))
    last, before = model.calls[-1], len(model.calls)
    assert (reply.warnings, last.text[-8:]) == (LEFT_OUT, "Keep me.")
    assert list(last.passages) == best(len(last.passages))
    assert len(last.passages) > 25
    await model.ask("Again.", passages(400))
    assert len(model.calls) == before + 1


async def test_an_overflow_with_nothing_to_drop_fails(rig):
    model = rig(fault(400, code="context_length_exceeded"))
    with pytest.raises(ModelError, match="too long"):
        await model.ask()
    assert len(model.calls) == 1


async def test_material_takes_half_of_an_allowance(rig):
    model = rig("Fine.")
    reply = await model.ask("Q", passages(200), allowance=Allowance(tokens=6000))
    assert 2000 < reply.usage.input_tokens <= 3000
    assert reply.usage.input_tokens + model.calls[0].body["max_tokens"] <= 6000
    assert reply.warnings == ("Lower-ranked material was left out to fit the budget.",)


@pytest.mark.parametrize("allowance", [Allowance(tokens=5000), Allowance(cost=0.002)])
async def test_retries_stay_within_the_allowance(rig, allowance):
    model = rig(lambda call: cut("x" * (4 * call.body["max_completion_tokens"] - 4)), **PRICED)
    with pytest.raises(OverBudget) as raised:
        await model.ask("Q", passages(200), schema=VERDICT, max_tokens=1000, allowance=allowance)
    usage = raised.value.usage
    assert len(model.calls) > 1
    assert usage.input_tokens + usage.output_tokens <= (allowance.tokens or 1e9)
    assert 0 < usage.cost <= (allowance.cost or 1)


@pytest.mark.parametrize("allowance", [Allowance(tokens=100), Allowance(tokens=-5), Allowance(cost=0.0)])
async def test_an_allowance_too_small_for_the_instructions_spends_nothing(rig, allowance):
    model = rig("Fine.", **PRICED)
    with pytest.raises(OverBudget):
        await model.ask("Q", passages(5), allowance=allowance)
    assert not model.calls


async def test_cost(rig):
    def answer(**more):
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
        return events({"choices": [{"delta": {"content": "Hi."}}], "usage": usage | more}, "[DONE]")

    assert (await rig(answer(), **PRICED).ask()).usage.cost == pytest.approx((600 * 0.15 + 400 * 0.075 + 60) / 1e6)
    assert (await rig(answer(cost=0.5), provider="openrouter", api_key="k").ask()).usage.cost == 0.5
    assert (await rig(answer(), provider="lmstudio").ask(allowance=Allowance(cost=0.0))).usage.cost == 0
    assert (await rig(answer()).ask()).usage.cost is None
