"""`flowrun mcp`, through the MCP SDK's client."""

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from support.flows import COMMAND
from support.gateway import Gateway, clean_environment, until

pytestmark = pytest.mark.anyio


@pytest.fixture
def connect(gateway, model):
    """It shares the gateway's store, which is how the tests see its runs."""

    def connect(home=gateway.home, **options):
        arguments = [*COMMAND[1:], "mcp", *map(str, gateway.arguments)]
        environment = clean_environment(home, model.env)
        return Client(StdioServerParameters(command=COMMAND[0], args=arguments, env=environment), **options)

    return connect


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_bundles_are_tools_with_progress_files_and_questions(connect, mode):
    progress = []

    async def note(done, _total, message):
        progress.append((done, message))

    async with connect(mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["echo"].description == "Repeats the prompt."
        assert tools["deep-research"].input_schema["properties"]["docs"]["items"]["enum"] == [
            "ferries",
            "road",
            "empty",
        ]

        result = await client.call_tool("echo", {"prompt": "你好"}, progress_callback=note)
        text, link = result.content
        assert (text.text, result.is_error, result.structured_content["usage"]["calls"]) == ("<你好>", False, 2)
        assert progress[:2] == [(0, f"run {result.structured_content['run_id']}"), (1, "stage: greeting")]
        assert (await client.read_resource(link.uri)).contents[0].text == "<你好>"
        with pytest.raises(MCPError, match="has no artifact"):
            await client.read_resource(link.uri + "0")

        run = (await client.call_tool("survey")).structured_content
        for question, answer in (("Which?", "red"), ("Why?", "Warm.")):
            assert run["waiting"]["prompt"] == question
            run = (
                await client.call_tool("flowrun_resume", {"run_id": run["run_id"], "answer": answer})
            ).structured_content
        assert run["output"] == {"answers": ["red", "Warm."]}

        for name, arguments, message in [
            ("echo", {"provider": "another"}, "chosen by whoever runs this server"),
            ("echo", {"prompt": "refuse this"}, "The run failed"),
            ("deep-research", {"request": "x", "docs": ["/"]}, "is offered"),
            ("flows/reason.json", {}, "no flow"),
        ]:
            refused = await client.call_tool(name, arguments)
            assert refused.is_error
            assert message in refused.content[0].text


async def test_a_cancelled_call_pauses_its_run_and_the_same_call_goes_on_with_it(connect, gateway, model):
    arguments = {"prompt": (prompt := model.held()), "name": "patient"}

    def runs():
        return [run["status"] for run in gateway.get("/runs")["items"] if run["title"] == prompt]

    async with connect() as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "echo", arguments)
            await anyio.to_thread.run_sync(model.wait_for, prompt)
            calls.cancel_scope.cancel()
        await anyio.to_thread.run_sync(until, lambda: runs() == ["paused"])
        model.release(prompt)
        assert (await client.call_tool("echo", arguments)).content[0].text == f"<{prompt}>"
    assert runs() == ["completed"]
    assert len(model.calls_with("Hello, patient.")) == 1


async def test_resuming_takes_up_a_run_that_a_dead_process_left_queued(connect, home, model, echo):
    with Gateway(home, env=model.env | {"FLOWRUN_SLOTS": "1"}) as dead:
        dead.install(echo())
        cancelled = dead.start("echo", prompt=model.held())
        dead.command(cancelled, "cancel")
        dead.start("echo", prompt=model.held())
        queued = dead.start("echo", prompt="left behind")
    async with connect(home) as client:
        for run_id, text in ((queued, "<left behind>"), (cancelled, "The run was cancelled.")):
            with anyio.fail_after(60):
                assert (await client.call_tool("flowrun_resume", {"run_id": run_id})).content[0].text == text
