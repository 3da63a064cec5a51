"""The manual's examples, run as they are written."""

import re
import subprocess
import sys

import pytest

from flowrun import Engine
from support.flows import flowrun
from support.manual import ROOT, blocks, commands
from support.model import model_calls
from support.research import environment, role, team

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/research.md"])
def test_the_first_command(checkout, page):
    run = flowrun(*commands(page)[0], cwd=checkout)
    assert (run.returncode, "€46.2 million" in run.stdout) == (0, True), run.stderr


def test_the_tutorial_adds_a_fourth_critic_and_reuses_what_is_unchanged(checkout, serve):
    def investigate(call):
        claim = {"claim": "The estimates differ.", "confidence": "high", "disputed": False}
        return {"findings": [claim | {"passages": list(call.passages)[:1]}], "gaps": []}

    plan = {"question": "What will the ferries cost?", "heading": "Cost", "queries": ["ferries cost"], "priority": 1}
    planned = {"language": "en", "sub_questions": [plan | {"depends_on": []}], "quality_gates": []}
    model = serve(team(planner=lambda call: planned, investigator=investigate))
    unpack, validate, run, run_again = commands("docs/tutorial.md")
    [brief], [line] = blocks("docs/tutorial.md", "text"), blocks("docs/tutorial.md", "json")
    assert len((brief + line).splitlines()) < 10

    def succeeds(command):
        model.asked.clear()
        done = flowrun(*command, cwd=checkout, env=environment(model, model))
        assert done.returncode == 0, done.stderr
        return model_calls(model)

    succeeds(unpack)
    (checkout / "my-research/prompts/statistician.md").write_text(brief)
    review = checkout / "my-research/deep-review.json"
    review.write_text(review.read_text().replace('"items": [\n', f'"items": [\n{line}'))
    succeeds(validate)
    critics = [call.text for call in succeeds(run) if role(call) == "critic"]
    assert (len(critics), sum("You are the statistician" in text for text in critics)) == (4, 1)

    with (checkout / "my-research/prompts/write-all.md").open("a") as prompt:
        prompt.write("Use short words.\n")
    assert [role(call) for call in succeeds(run_again)] == ["draft"]


@pytest.mark.parametrize(("number", "printed"), [(0, ".manifest.json"), (1, "stage exporting\ncompleted")])
def test_the_python_examples(checkout, number, printed):
    (checkout / "example.py").write_text(blocks("docs/python.md", "python")[number])
    run = subprocess.run([sys.executable, "example.py"], cwd=checkout, capture_output=True, encoding="utf-8")
    assert (run.returncode, run.stdout.count(printed), run.stderr) == (0, 1, "")


def test_the_contract_example(tmp_path):
    (tmp_path / "contracts").mkdir()
    for name, text in zip(("greet.json", "contracts/greet.json"), blocks("docs/contracts.md", "json"), strict=True):
        (tmp_path / name).write_text(text)
    assert "6 of 6 checks hold" in flowrun("test", tmp_path / "greet.json").stdout


def test_the_settings_example(home):
    (home / "config.toml").write_text(blocks("docs/cli.md", "toml")[0])
    assert Engine().settings.search == ("searxng", "wikipedia")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"))
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', prose):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
            target
        )


def test_the_command_line_page_names_every_command_and_option_of_a_run():
    page, listed = (ROOT / "docs/cli.md").read_text("utf-8"), flowrun("--help").stdout.partition("Commands:")[2]
    names = [line.split()[0] for line in listed.strip().splitlines()]
    options = re.findall(
        r"^  (--[\w-]+)", flowrun("compare-reasoning", "--help").stdout.partition("  --provider")[2], re.M
    )
    assert len(names) > 10 < len(options)
    assert [each for each in (*names, *options) if not re.search(rf"`{each}[` ]", page)] == []


def test_every_setting_is_in_the_manual_and_the_manual_invents_none():
    named = {name for page in PAGES for name in re.findall(r"FLOWRUN_([A-Z_]+)", page.read_text("utf-8"))}
    assert named == {name.upper() for name in type(Engine().settings).model_fields}
