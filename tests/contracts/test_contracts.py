"""Every shipped bundle keeps its contract, and a contract can fail."""

import json

import pytest

from flowrun.bundle.shelf import shipped
from support.flows import flowrun, write_flow


@pytest.mark.parametrize("bundle", [listing.name for listing in shipped()])
@pytest.mark.needs_pdf
def test_a_shipped_bundle_keeps_its_contract(bundle):
    tested = flowrun("test", bundle)
    assert tested.returncode == 0, tested.stdout + tested.stderr


def edit(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.needs_pdf
def test_a_raised_cap_a_dropped_output_and_an_added_tool_each_break_it(tmp_path):
    flowrun("unpack", "deep-research", tmp_path)
    edit(tmp_path / "efforts.json", '"max_review_rounds": 2', '"max_review_rounds": 3')
    edit(tmp_path / "deep-research.json", '    "docx_sha256": "{{ export.docx_sha256 }}",\n', "")
    edit(tmp_path / "deep-research.json", '"tools": [', '"tools": ["run_python", ')

    tested = flowrun("test", tmp_path / "deep-research.json")

    assert tested.returncode == 1
    assert tested.stdout.count("FAIL") == 3
    assert "deep-review/chair made 3 model calls, not 2" in tested.stdout
    assert '"docx_sha256" is missing' in tested.stdout
    assert '"run_python" is not in the contract' in tested.stdout


def test_a_write_tool_cannot_be_added_at_all(tmp_path):
    flowrun("unpack", "deep-research", tmp_path)
    edit(tmp_path / "deep-research.json", '"tools": [', '"tools": ["write_file", ')
    tested = flowrun("test", tmp_path / "deep-research.json")
    assert (tested.returncode, 'no tool "write_file"' in tested.stderr) == (2, True)


@pytest.fixture
def tested(tmp_path):
    nodes = [
        {"id": "name", "type": "ask_user", "prompt": "Who?"},
        {"id": "greet", "type": "llm_call", "prompt": "Greet {{ name.response }}."},
        {"id": "save", "type": "write_file", "file_path": "hello.txt", "content": "{{ greet.response }}"},
    ]
    flow = write_flow(tmp_path, nodes, outputs={"text": "{{ greet.response }}"})

    def test(**changes):
        scenario = {"name": "greets", "answers": ["you"], "replies": {"greet": [{"when": "you", "text": "Hi."}]}}
        contract = {"inputs": [], "outputs": ["text"], "interfaces": [], "tools": [], "scenarios": [scenario | changes]}
        (tmp_path / "contracts").mkdir(exist_ok=True)
        (tmp_path / "contracts/main.json").write_text(json.dumps(contract))
        return flowrun("test", flow, cwd=tmp_path)

    return test


def test_a_scenario_leaves_nothing_behind(tested, tmp_path):
    assert tested(expect=["{{ outputs.text == 'Hi.' }}"], files=["*.txt"], calls={"greet": 1}).returncode == 0
    assert not (tmp_path / "hello.txt").exists()
    assert flowrun("runs", "--json").stdout.strip() == "[]"


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"expect": ["{{ outputs.text == 'Bye.' }}"]}, 1, "is not true"),
        ({"expect": ["outputs.text == 'Hi.'"]}, 1, "is not true"),
        ({"expect": ["{{ outputs.txt == 'Hi.' }}"]}, 1, 'did you mean "text"?'),
        ({"files": []}, 1, "hello.txt was not expected"),
        ({"fails": "anything"}, 1, "the run ended as completed"),
        ({"answers": ["me"]}, 1, "no reply for call 1 of main/greet"),
        ({"calls": {"gret": 1}}, 1, 'did you mean "greet"?'),
        ({"documents": {"../escape.md": "x"}}, 1, "leads outside"),
        ({"expct": []}, 2, "'expct' was unexpected"),
    ],
)
def test_what_a_scenario_reports(tested, changes, status, said):
    run = tested(**changes)
    assert (run.returncode, said in run.stdout + run.stderr) == (status, True), run.stdout + run.stderr
