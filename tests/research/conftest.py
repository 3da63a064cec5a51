import json
from dataclasses import dataclass
from pathlib import Path

import pytest

import flowrun
from support.model import model_calls
from support.research import REQUEST, environment, role, team, web


@dataclass
class Lab:
    """deep-research against a scripted team and web. Set `model.handler` or `site.handler` to bring faults."""

    model: object
    site: object
    out: Path

    def script(self, delay=0, **roles):
        self.model.handler = team(delay, **roles)

    def run(self, effort="quick", request=REQUEST, flow="deep-research", **options):
        return flowrun.run_flow(flow, {"request": request, "effort": effort}, **{"out": self.out, **options})

    def fail(self, *arguments, **options):
        with pytest.raises(flowrun.RunFailed) as failure:
            self.run(*arguments, **options)
        return failure.value.result

    def calls(self, *roles):
        return [call for call in model_calls(self.model) if not roles or role(call) in roles]

    def read(self, result, output):
        return json.loads((self.out / result.outputs[output]).read_text("utf-8"))

    def claims(self, result, status=None):
        return [claim for claim in self.read(result, "claim_matrix_path") if status in (None, claim["status"])]


@pytest.fixture
def lab(serve, monkeypatch, tmp_path):
    lab = Lab(serve(team()), serve(web), tmp_path / "out")
    for name, value in environment(lab.model, lab.site).items():
        monkeypatch.setenv(name, value)
    return lab


@pytest.fixture
def docs(tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "heron.md").write_text(
        "# Heron\n\nHeron is our code name for the sodium-ion battery pilot, whose cost is 61 units.\n"
    )
    (folder / "safety.txt").write_text(
        "Sodium-ion battery safety in the pilot was good, with no fire in any of the racks.\n"
    )
    return folder
