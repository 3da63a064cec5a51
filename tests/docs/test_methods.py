import json
import os
import shlex
import subprocess
import sys

import pytest

from support.flows import flowrun
from support.manual import ROOT, blocks, commands
from support.methods import plain_model
from support.research import environment, web

PAGE = "docs/methods.md"


def about_ferries(call, reply):
    """So that its searches find something in the example's documents, as well as on the scripted web."""
    return json.loads(json.dumps(reply).replace("is known", "is known, as is that of the electric ferries"))


@pytest.fixture
def settings(serve):
    return environment(serve(plain_model(about_ferries)), serve(web))


@pytest.mark.parametrize("command", commands(PAGE), ids=lambda command: command[0])
def test_each_method_runs_and_gives_the_outputs_that_the_page_names(checkout, settings, command):
    run = flowrun(*command, "--json", cwd=checkout, env=settings)
    assert run.returncode == 0, run.stderr
    section = (ROOT / PAGE).read_text("utf-8").partition(f"\n## {command[0]}\n")[2].partition("\n## ")[0]
    rows = section.partition("| Output | Holds |")[2].partition("\n\n")[0].splitlines()[2:]
    named = {name.strip("` ") for row in rows for name in row.split("|")[1].split(",")}
    assert named | {"response", "success", "meta"} <= json.loads(run.stdout).keys()


def test_the_bench_command(checkout, settings):
    _, script, *arguments = shlex.split(blocks(PAGE, "sh")[-1].replace("\\\n", "").splitlines()[-1])
    tasks = checkout / arguments[0]
    tasks.parent.mkdir(parents=True)
    tasks.write_text('{"id": 1, "prompt": "What do the ferries cost?"}\n')
    # A cap on cost needs a model whose price is known.
    priced = {"FLOWRUN_PROVIDER": "openai", "FLOWRUN_MODEL": "gpt-4o", "FLOWRUN_API_KEY": "made-up"}
    command, env = [sys.executable, ROOT / script, *arguments], {**os.environ, **settings, **priced}
    run = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads((checkout / arguments[1]).read_bytes())["article"].startswith("# ")
