"""The OpenAI face, through OpenAI's own client."""

import openai
import pytest

from support.gateway import Gateway, until


@pytest.fixture
def client(gateway):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.token, timeout=120) as client:
        yield client


def user(text):
    return [{"role": "user", "content": text}]


def test_agent_bundles_are_the_models(client):
    names = {model.id for model in client.models.list()}
    assert {"echo", "deep-research"} <= names
    assert "survey" not in names
    assert client.models.retrieve("echo@1.0.0").owned_by == "flowrun"
    with pytest.raises(openai.NotFoundError, match=r"does not declare abstractcode\.agent\.v1"):
        client.chat.completions.create(model="survey", messages=user("x"))
    with pytest.raises(openai.AuthenticationError, match="needs the token"):
        client.with_options(api_key="EMPTY").models.list()


def test_a_reply_has_summed_usage_and_the_runs_metadata(client, model, gateway):
    extra = {"top_k": 3, "inputs": {"name": "summed"}}
    reply = client.chat.completions.create(model="echo", messages=user("summed 你好"), temperature=0, extra_body=extra)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("<summed 你好>", "stop")
    calls = model.calls_with("summed")
    assert len(calls) == 2
    assert reply.usage.prompt_tokens == sum(len(call.text) // 4 + 1 for call in calls)
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens
    assert reply.echo_metadata == reply.meta["echo_metadata"] == {"calls": 2}
    assert gateway.get(f"/runs/{reply.run_id}")["status"] == "completed"


def test_a_stream_gives_stages_then_the_text_then_usage(client):
    with client.chat.completions.stream(model="echo", messages=user("hi"), stream_options={"include_usage": True}) as s:
        reply = s.get_final_completion()
    message = reply.choices[0].message
    assert (message.content, message.reasoning_content) == ("<hi>", "Greeting…\nAsking…\n")
    assert reply.usage == client.chat.completions.create(model="echo", messages=user("hi")).usage
    chunks = list(client.chat.completions.create(model="echo", messages=user("hi"), stream=True))
    assert all(chunk.choices for chunk in chunks)
    assert (chunks[-1].choices[0].finish_reason, chunks[-1].echo_metadata) == ("stop", {"calls": 2})


def test_the_whole_conversation_reaches_the_flow(client):
    earlier = [{"role": "system", "content": "Be brief."}, *user("One?"), {"role": "assistant", "content": "1"}]
    reply = client.chat.completions.create(model="echo", messages=[*earlier, *user([{"type": "text", "text": "Two?"}])])
    expected = "<Be brief.\n\nThe conversation so far:\n\nuser: One?\n\nassistant: 1\n\nAnswer this:\n\nTwo?>"
    assert reply.choices[0].message.content == expected


def test_what_cannot_be_done_is_refused(client):
    with pytest.raises(openai.BadRequestError) as refused:
        client.chat.completions.create(model="echo", messages=user("x" * 5001))
    assert refused.value.code == "context_length_exceeded"
    with pytest.raises(openai.UnprocessableEntityError, match=r"messages\.0\.content\.0\.type: Input should be 'text'"):
        client.chat.completions.create(model="echo", messages=user([{"type": "image_url", "image_url": {}}]))
    with pytest.raises(openai.UnprocessableEntityError, match="n: Input should be 1"):
        client.chat.completions.create(model="echo", messages=user("x"), n=2)


def test_a_failed_run_is_an_error_that_the_client_does_not_repeat(client, model):
    with pytest.raises(openai.InternalServerError, match=r"run \w{12} failed"):
        client.chat.completions.create(
            model="echo", messages=user("refuse this"), extra_body={"inputs": {"name": "no"}}
        )
    assert len(model.calls_with("Hello, no.")) == 1
    with pytest.raises(openai.APIError, match=r"run \w{12} failed"):
        list(client.chat.completions.create(model="echo", messages=user("refuse this"), stream=True))


def test_retries_join_the_run_on_any_gateway_until_one_has_the_answer(client, model, gateway):
    request = {"model": "echo", "messages": user(prompt := model.held())}
    first = next(stream := client.chat.completions.create(**request, stream=True)).run_id
    stream.close()
    with pytest.raises(openai.APITimeoutError):
        client.with_options(timeout=0.3, max_retries=1).chat.completions.create(**request)
    until(lambda: gateway.log.count('"status": 499, "ms"') >= 2)
    model.release(prompt)
    gateway.finish(first)
    with Gateway(gateway.home, *gateway.arguments, env=model.env) as other:
        assert other.http.post("/v1/chat/completions", json=request).json()["run_id"] == first
    assert len(model.calls_with(prompt)) == 1
    assert client.chat.completions.create(**request).run_id != first


def test_requests_that_differ_do_not_share_a_run(client, model):
    request = {"model": "echo", "messages": user(prompt := model.held()), "stream": True}
    variants = ({}, {}, {"seed": 1}, {"user": "b"}, {"extra_headers": {"Idempotency-Key": "k"}})
    streams = [client.chat.completions.create(**request, **variant) for variant in variants]
    runs = [next(stream).run_id for stream in streams]
    model.release(prompt)
    assert runs[0] == runs[1]
    assert len(set(runs)) == 4
    assert {"".join(chunk.choices[0].delta.content or "" for chunk in stream) for stream in streams} == {f"<{prompt}>"}


def test_deep_think_tells_how_it_went_about_it(client):
    request = {"messages": user("Are the ferries electric?"), "extra_body": {"docs": ["ferries"]}}
    reply = client.chat.completions.create(model="deep-think", **request)
    assert reply.choices[0].message.content
    assert reply.deep_think_metadata["num_researchers"] >= 2
    assert reply.deep_think_metadata["complexity_assessment"]
