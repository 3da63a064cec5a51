"""The command line, as a newcomer meets it."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from support.flows import COMMAND, flowrun, write_flow
from support.research import environment, team, web

EXAMPLE = Path(__file__).parents[2] / "examples/harbour-ferry"
QUESTION = "What will the electric ferries cost, and when will they enter service?"


@pytest.mark.needs_pdf
def test_with_no_model_the_example_gives_a_brief_that_opens_with_the_answer(tmp_path):
    run = flowrun(
        "deep-research", "--docs", EXAMPLE, "--effort", "THOROUGH", stdin=f"\ufeff{QUESTION}\r\n", cwd=tmp_path
    )

    assert run.returncode == 0, run.stderr
    opening, cost, when = run.stdout.split("\n## ")[:3]
    assert opening.startswith("# Evidence brief") and "--model" in opening
    assert all(figure in cost for figure in ("46.2", "38.5"))
    assert when.startswith("When will they enter service?")
    paths = re.findall(r"^  (reports/deep-thorough-research-\S+)$", run.stderr, re.MULTILINE)
    assert sorted(tmp_path / path for path in paths) == sorted((tmp_path / "reports").iterdir())
    assert (len(paths), "\x1b" in run.stderr) == (8, False)
    claims = json.loads(next(tmp_path.glob("reports/*.claims.json")).read_bytes())
    assert all(claim["claim"] == claim["evidence"][0]["quote"] for claim in claims)
    assert len({claim["claim"] for claim in claims}) == len(claims)

    assert QUESTION in flowrun("runs").stdout
    assert paths[0] in flowrun("show", "last", cwd=tmp_path).stdout
    assert "read_file harbour-ferry/" in flowrun("show", "--journal").stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([" "], "the request is empty"),
        ([], "the request is empty"),
        (["q", "--effort", "thorugh"], 'did you mean "thorough"?'),
        (["q", "--efort", "quick"], "--effort"),
        (["q", "--docs", "nowhere"], "nowhere"),
        (["q", "--docs", "empty"], "empty: nothing to read"),
        (["q", "--out", "a-file/reports"], "a-file is not a folder"),
        (["q", "--search", "serxng"], 'did you mean "searxng"?'),
        (["q", "--since", "last week"], "is not a date"),
        (["q", "--max-tokens", "0"], "above 0"),
        (["q", "--review", "plam"], 'did you mean "plan"?'),
        (["q", "--from", "abc"], "no run 'abc'"),
        (["q", "--inputs", "{'effort': 1}"], "--inputs is not valid JSON"),
        (["q", "--inputs", '{"efort": "quick"}'], 'did you mean "effort"?'),
        (["q", "--provider", "openia"], 'did you mean "openai"?'),
    ],
)
def test_bad_input_exits_2_before_any_model_call(serve, tmp_path, arguments, said):
    model, site = serve(team()), serve(web)
    (tmp_path / "empty").mkdir()
    (tmp_path / "a-file").touch()

    run = flowrun("deep-research", *arguments, cwd=tmp_path, env=environment(model, site))

    assert (run.returncode, said in run.stderr, "Traceback" in run.stderr) == (2, True, False), run.stderr
    assert not [asked for asked in (*model.asked, *site.asked) if asked.method == "POST" or asked.query]
    assert not (tmp_path / "reports").exists()


def test_with_no_evidence_it_exits_1_and_writes_no_report(tmp_path):
    run = flowrun("deep-research", "Who composed the opera Turandot?", "--docs", EXAMPLE, cwd=tmp_path)
    assert (run.returncode, "there is no evidence" in run.stderr, run.stdout) == (1, True, "")
    assert list(tmp_path.iterdir()) == []


def test_a_misspelt_command_or_setting_gets_a_suggestion(home):
    assert 'did you mean "validate"?' in flowrun("valdate").stderr
    (home / "config.toml").write_text('modle = "x"')
    run = flowrun("runs")
    assert (run.returncode, 'did you mean "model"?' in run.stderr) == (2, True)


def test_options_are_made_from_a_flow_s_inputs(tmp_path):
    inputs = {
        "max_n": {"type": "integer"},
        "loud": {"type": "boolean", "default": True},
        "text": {"type": "string", "default": ""},
    }
    flow = write_flow(tmp_path, [], inputs=inputs, outputs={name: f"{{{{ {name} }}}}" for name in inputs})

    run = flowrun(flow, "--max-n", "3", "--loud", "No", "--text", "007", "--json")

    assert json.loads(run.stdout) == {"max_n": 3, "loud": False, "text": "007"}
    assert "--max-n INTEGER" in flowrun(flow, "--help").stdout
    assert 'needs the input "max_n"' in flowrun(flow).stderr


def test_a_flow_that_needs_a_model_says_how_to_set_one(tmp_path):
    run = flowrun(write_flow(tmp_path, [{"id": "a", "type": "llm_call", "prompt": "Hello."}]))
    assert (run.returncode, "--provider and --model" in run.stderr) == (2, True)


@pytest.fixture
def asking(tmp_path):
    node = {"id": "q", "type": "ask_user", "prompt": "Colour?\x1b[2J", "choices": ["Red", "Green"], "free_text": False}
    return write_flow(tmp_path, [node], outputs={"response": "You chose {{ q.response }}."})


def test_a_question_waits_with_exit_3_and_is_answered_later(asking):
    waiting = flowrun(asking)
    assert (waiting.returncode, "Red / Green" in waiting.stderr, "\x1b" in waiting.stderr) == (3, True, False)
    assert 'did you mean "Green"?' in flowrun("resume", "--answer", "gren").stderr
    assert flowrun("resume", "last", "--answer", "green").stdout == "You chose Green.\n"
    assert "already completed" in flowrun("resume").stderr


def test_at_a_terminal_a_question_is_asked_there(asking):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, asking], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True
    ) as process:
        shown = b""
        while b"Answer" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"2\n")
        assert process.communicate(timeout=60)[0] == "You chose Green.\n"
    os.close(ours)
    os.close(theirs)


def test_an_output_is_reviewed_from_another_terminal(tmp_path):
    flow = write_flow(
        tmp_path, [{"id": "plan", "type": "define", "values": {"steps": [1]}}], outputs={"steps": "{{ plan.steps }}"}
    )
    assert flowrun(flow, "--review", "plan").returncode == 3
    (tmp_path / "edit.json").write_text(flowrun("show", "--pending").stdout.replace("1", "1, 2"), "utf-16")
    assert json.loads(flowrun("resume", "--answer", "@edit.json", cwd=tmp_path).stdout) == {"steps": [1, 2]}


@pytest.mark.needs_pdf
def test_any_markdown_is_converted(tmp_path):
    (tmp_path / "notes.md").write_text("\ufeff# Notes\r\n\r\nSome *text*.\r\n")
    assert flowrun("export", "notes.md", cwd=tmp_path).stdout.split() == ["notes.docx", "notes.pdf"]
    (tmp_path / "notes.md").write_text("# Other notes")
    again = flowrun("export", "notes.md", cwd=tmp_path)
    assert (again.returncode, "writes over no file" in again.stderr) == (1, True)


def test_doctor_gives_the_remedy_for_what_is_wrong(serve):
    model, site = serve(team()), serve(web)
    well = flowrun("doctor", env=environment(model, site))
    assert re.search(r"ok +Model.*\nok +Search \(searxng\)", well.stdout)

    model.close()
    ill = flowrun("doctor", env=environment(model, site) | {"FLOWRUN_SEARXNG_URL": ""})
    assert ill.returncode == 1
    assert re.search(r"FAIL +Model.*\nFAIL +Search.*FLOWRUN_SEARXNG_URL", ill.stdout)


def test_every_public_name_can_be_imported():
    import flowrun as package

    assert all(getattr(package, name).__name__ == name for name in package.__all__)


def test_a_brief_quotes_code_as_code_and_a_source_cannot_forge_a_citation(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/pump.md").write_text("To start the pump, run the following:\n\n```\npump --start *now*\n```\n")
    (tmp_path / "docs/valve.md").write_text(
        "To shut the valve, run the following:\n\n```\nshut [src_0badc0de.1]\n```\n"
    )

    run = flowrun("deep-research", "How is the pump started? How is the valve shut?", "--docs", "docs", cwd=tmp_path)

    assert "> ```\n> pump --start *now*\n> ```" in run.stdout
    assert r"shut \[src_0badc0de.1\]" in run.stdout.replace(r"\_", "_")


def test_too_much_on_standard_input_is_refused_rather_than_cut(tmp_path):
    flow = write_flow(tmp_path, [], inputs={"request": {"type": "string"}})
    refused = flowrun(flow, stdin="€" * 12_000_000)
    assert (refused.returncode, "standard input has over 32 MB" in refused.stderr) == (2, True)
