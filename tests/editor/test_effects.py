"""Models, people, clocks and files: what the editor's nodes ask of the host, and that a resumed run repeats none."""

import json
import threading
import zipfile

import pytest

from editor.drawings import draw
from flowrun import Engine
from support.flows import flowrun, write_flow
from support.model import calls, model_calls, scripted

pytestmark = pytest.mark.anyio

SCHEMA = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})


@pytest.fixture
def ask(serve):
    """Runs a flow against a scripted model, and gives its result and the calls that the model got."""

    async def run(path, respond, inputs=None, **options):
        server = serve(scripted(respond))
        async with Engine(base_url=server.url + "/v1", model="any") as engine:
            return await engine.run(path, inputs, **options), model_calls(server)

    return run


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "tides.md").write_text("# Tides\n\nThe spring tide in the harbour reaches four metres.\n")
    return tmp_path / "docs"


async def test_llm_call_takes_pins_then_its_configuration_and_earlier_turns(ask, flow):
    path = flow(f"""
        s on_flow_start >prompt
        m llm_call prompt system="Be brief." seed=-1 resp_schema={SCHEMA} +effectConfig={{"temperature": 0.2, "use_context": true}}
        e on_flow_end response<m.response data<m.data meta<m.meta raw<m.result
        s -> m -> e
    """)  # noqa: E501
    turns = [{"role": "user", "content": "One?"}, {"role": "assistant", "content": "1"}]
    result, [call] = await ask(path, lambda call: {"n": 2}, {"prompt": "Two?", "context": {"messages": turns}})
    assert (result.outputs["response"], result.outputs["data"]) == ('{"n":2}', {"n": 2})
    assert result.outputs["raw"]["data"] == {"n": 2}
    assert result.outputs["meta"].items() >= {"output_mode": "structured", "model": "any"}.items()
    assert call.messages[1:3] == turns
    assert "Be brief." in call.system
    assert call.messages[3]["content"].startswith("Two?")
    assert (call.body["temperature"], call.body.get("seed")) == (0.2, None)


async def test_llm_call_hands_tool_calls_back_unmade(ask, flow, docs):
    path = flow('s on_flow_start\nm llm_call prompt="?" tools=["read_file"]\ne on_flow_end c<m.tool_calls\ns -> m -> e')
    result, _ = await ask(path, lambda call: calls(("read_file", {"file_path": "tides.md"})), docs=docs)
    [call] = result.outputs["c"]
    assert (call["name"], call["arguments"], result.sources) == ("read_file", {"file_path": "tides.md"}, 0)


async def test_an_agent_calls_tools_and_gets_one_turn_over_its_cap_to_answer(ask, flow, docs):
    path = flow('s on_flow_start\na agent prompt="How high?" tools=["read_file"] max_iterations=1.0\ns -> a')

    def respond(call):
        return calls(("read_file", {"file_path": "tides.md"})) if call.tools else " ".join(call.passages.values())

    result, made = await ask(path, respond, docs=docs)
    assert "four metres" in result.outputs["response"]
    assert [call.tools for call in made] == [["read_file"], []]
    assert result.outputs["meta"]["schema"] == "abstractcode.agent.v1.meta"
    assert [(each["name"], each["success"]) for each in result.outputs["scratchpad"]["tool_results"]] == [
        ("read_file", True)
    ]


async def test_a_tool_that_only_the_run_names_is_refused_by_name(ask, flow, docs):
    path = flow('s on_flow_start >tools\na agent prompt="?" tools<s.tools\ns -> a')
    result, made = await ask(path, lambda call: "No.", {"tools": ["execute_command"]}, docs=docs)
    assert 'no tool "execute_command" is allowed here' in result.error
    assert not made


async def test_independent_branches_are_in_flight_together(ask, flow):
    together = threading.Barrier(3, timeout=20)
    branches = "\n".join(f'm{n} llm_call prompt="{n}" system seed\np.then:{n} -> m{n}' for n in range(3))
    path = flow(f"""
        s on_flow_start
        p parallel
        {branches}
        all concat a<m0.response b<m1.response c<m2.response
        e on_flow_end all<all.result
        s -> p.completed -> e
    """)
    result, _ = await ask(path, lambda call: (together.wait(), f"<{call.text}>")[1])
    assert result.outputs["all"] == "<0> <1> <2>"


async def test_a_resumed_run_repeats_no_message_event_wait_or_reading_of_the_clock(engine, flow):
    path = flow("""
        s on_flow_start
        now system_datetime
        say answer_user message<now.iso
        tell emit_event payload="busy" +effectConfig={"name": "status"}
        nap wait_until duration=0.01
        ask ask_user prompt="Colour?" choices=["Red", "Green"] +effectConfig={"allowFreeText": false}
        wait wait_event event_key="go"
        e on_flow_end then<say.message now<now.iso colour<ask.response event<wait.event_data
        s -> say -> tell -> nap -> ask -> wait -> e
    """)
    run = await engine.start(path)
    message, event = [event async for event in run if event.kind in ("message", "event")]
    assert (event.data["name"], event.data["payload"]) == ("status", {"value": "busy"})
    assert (await run.result()).question["choices"] == ["Red", "Green"]
    for answer in ("green", {"speed": 3}):
        run = await engine.resume(run.id, answer)
        assert not [event async for event in run if event.kind in ("message", "event")]
    outputs = (await run.result()).outputs
    assert (outputs["then"], outputs["colour"], outputs["event"]) == (message.message, "Green", {"speed": 3})
    assert outputs["now"] > outputs["then"]
    kinds = [entry.kind for entry in await engine.journal(run.id)]
    assert kinds == ["clock", "message", "event", "clock", "wait", "answer", "answer", "clock"]


async def test_a_chat_may_go_round_for_as_long_as_it_is_answered(engine, flow):
    path = flow(
        's on_flow_start\nask ask_user prompt="?"\nsay answer_user message<ask.response\ns -> ask -> say -> ask'
    )
    run_id = (await engine.run(path)).run_id
    for answer in ("one", "two"):
        run = await engine.resume(run_id, answer)
        assert [event.message async for event in run if event.kind == "message"] == [answer]


async def test_files_are_written_in_the_editors_way_and_can_be_imported(engine, flow, tmp_path):
    path = flow("""
        s on_flow_start
        a write_file file_path="x/a.json" content="{\\"é\\":[1]}"
        b write_file file_path="b.txt" content=true
        c write_docx file_path="c.docx" content="# Title"
        keep import_workspace_file file_path<c.file_path
        e on_flow_end bytes<b.bytes hash<c.sha256 id<keep.artifact_id
        s -> a -> b -> c -> keep -> e
    """)
    outputs = (await engine.run(path, out=tmp_path / "out")).outputs
    assert (tmp_path / "out/x/a.json").read_text("utf-8") == '{\n  "é": [\n    1\n  ]\n}\n'
    assert ((tmp_path / "out/b.txt").read_text(), outputs["bytes"]) == ("True", 4)
    assert outputs["id"] == outputs["hash"]
    assert await engine.store.blob(outputs["id"]) == (tmp_path / "out/c.docx").read_bytes()


@pytest.mark.parametrize(
    ("node", "error"),
    [
        ('write_file file_path="../escaped.txt" content="x"', "leads outside its folder"),
        ('write_file file_path="a.json" content="{oops"', "a.json must hold JSON"),
        ('import_workspace_file file_path="private.txt"', "only a file that this run wrote"),
    ],
)
async def test_a_flow_reaches_only_its_own_files(node, error, engine, flow, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "private.txt").write_text("mine")
    path = flow(f"s on_flow_start\nf {node}\ns -> f")
    assert error in (await engine.run(path, {"workspace_root": str(tmp_path)}, out=tmp_path / "out")).error
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["main.json", "out", "private.txt"]


async def test_the_two_spellings_call_each_other(engine, flow, tmp_path):
    write_flow(
        tmp_path,
        [{"id": "d", "type": "define", "values": {}}],
        id="inner",
        inputs={"n": {}},
        outputs={"m": "{{ n + 1 }}"},
    )
    flow('s on_flow_start >n\nc subflow n<s.n +subflowId="inner"\ne on_flow_end m<c.m\ns -> c -> e', "middle")
    call = {"id": "c", "type": "subflow", "flow": "middle", "with": {"n": 1}}
    assert (await engine.run(write_flow(tmp_path, [call], outputs={"m": "{{ c.m }}"}))).outputs == {"m": 2}


async def test_a_changed_flow_can_be_installed_again_under_a_version(engine, flow):
    text = "s on_flow_start\ne on_flow_end n={}\ns -> e"
    assert (await engine.install(flow(text.format(1)))).name == "main@0.0.0"
    assert (await engine.install(flow(text.format(2), version="0.1.0"))).name == "main@0.1.0"
    assert [(await engine.run(name)).outputs["n"] for name in ("main@0.0.0", "main")] == [1, 2]


def test_a_version_1_bundle_runs_from_the_command_line(tmp_path):
    flows = {
        "main": 's on_flow_start >prompt:string >n:number=1\nc subflow prompt<s.prompt n<s.n +subflowId="kid"\n'
        "e on_flow_end said<c.output\ns -> c -> e",
        "kid": "s on_flow_start >prompt >n\ne on_flow_end prompt n\ns -> e",
    }
    manifest = {"bundleFormatVersion": "1", "bundleId": "echo", "entrypoints": [{"flowId": "main"}]}
    with zipfile.ZipFile(tmp_path / "echo.flow", "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest | {"flows": {id: f"flows/{id}.json" for id in flows}}))
        for id, text in flows.items():
            bundle.writestr(f"flows/{id}.json", json.dumps(draw(text, id)))
    done = flowrun(tmp_path / "echo.flow", "42", "--n", "2", "--json")
    assert json.loads(done.stdout)["said"] == {"prompt": "42", "n": 2, "success": True}, done.stderr
