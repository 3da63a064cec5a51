import json

import pytest

from support.flows import flowrun
from support.manual import ROOT, commands
from support.research import REQUEST, environment, team, web

PAGE = "docs/research.md"


def test_a_plan_is_reviewed_and_a_follow_up_uses_the_same_evidence(checkout, serve):
    env = environment(serve(team()), serve(web))
    _, pause, (*show, _, plan), resume, follow_up = commands(PAGE)

    assert flowrun(*(REQUEST if word == "…" else word for word in pause), cwd=checkout, env=env).returncode == 3
    pending = flowrun(*show).stdout
    (checkout / plan).write_text(pending.replace('"Safety"', '"Hazards"'), "utf-8")
    resumed = flowrun(*resume, cwd=checkout, env=env)
    assert (resumed.returncode, "## Hazards" in resumed.stdout) == (0, True), resumed.stderr

    followed = flowrun(*follow_up, cwd=checkout, env=env)
    assert followed.returncode == 0, followed.stderr
    assert "skim_files" in flowrun("show", "--journal").stdout


@pytest.mark.parametrize(
    ("row", "key"),
    [
        ("Rounds of investigation and review, at most", "max_review_rounds"),
        ("An agent's turns in a round, at most", "max_iterations"),
        ("Sources, at most", "max_sources"),
        ("Minutes after which no new turn or round starts", "deadline_minutes"),
    ],
)
def test_the_table_of_efforts(row, key):
    efforts = json.loads((ROOT / "flows/efforts.json").read_bytes())
    assert f"| {row} | {' | '.join(str(each[key]) for each in efforts.values())} |" in (ROOT / PAGE).read_text("utf-8")
