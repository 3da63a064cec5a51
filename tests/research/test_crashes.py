import random
import signal
import subprocess
import threading

import pytest

from support.crashing import exported, kill_and_resume, research
from support.flows import COMMAND, flowrun
from support.research import environment


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.needs_pdf
def test_a_killed_run_resumes_to_the_same_report_and_repeats_no_recorded_call(lab, tmp_path, seed):
    whole = lab.run("thorough")
    chance, requests = random.Random(seed), len(lab.model.asked) + len(lab.site.asked)
    lab.script(delay=lambda: chance.uniform(0, 0.05))
    settings = environment(lab.model, lab.site) | {"FLOWRUN_HOME": str(tmp_path / "home")}

    moment = int(requests * (seed + chance.random()) / 4)
    resumed, repeated = kill_and_resume(lab.model, lab.site, settings, tmp_path / "killed", moment, 0)

    assert (resumed.returncode, repeated) == (0, [])
    assert resumed.stdout == whole.outputs["response"]
    assert exported(tmp_path / "killed") == exported(lab.out)


def test_ctrl_c_stops_at_once_and_a_run_has_one_holder_at_a_time(lab):
    asked, released = threading.Event(), threading.Event()
    lab.script(chair=lambda call: asked.set() or (released.wait(60) and None))
    with subprocess.Popen([*COMMAND, *research(lab.out)], stderr=subprocess.PIPE, text=True) as process:
        assert asked.wait(60)
        second = flowrun("resume", "last")
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1]
    released.set()

    assert (second.returncode, "is being run by process" in second.stderr) == (2, True)
    assert (process.returncode, "Traceback" in said) == (130, False)
    command = said.partition("Go on with: flowrun ")[2].split()
    assert "interrupted" in flowrun("runs").stdout
    assert flowrun(*command).returncode == 0
    assert len(lab.calls("planner")) == 1
