"""Reading the examples out of the manual's pages.

A block with a name after its language is a file. A `console` block holds commands, each followed by what it prints.
"""

import json
import re
import shlex
from pathlib import Path

from support.flows import flowrun

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"^```(?P<language>\w*) ?(?P<name>\S*)\n(?P<text>.*?)^```", re.MULTILINE | re.DOTALL)


def _blocks(page):
    return _BLOCK.finditer((ROOT / page).read_text("utf-8"))


def blocks(page, language):
    return [block["text"] for block in _blocks(page) if block["language"] == language]


def commands(page):
    """The arguments of each `flowrun` command in the page's shell examples."""
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"(scripts/)?flowrun ", line)]


def write_files(page, folder):
    for block in _blocks(page):
        if block["name"]:
            (folder / block["name"]).write_text(block["text"], "utf-8")


def check_console(page, folder, env=None):
    """Run the page's `console` commands in turn. In what they are shown to print, `…` stands for any words."""
    steps = "".join(blocks(page, "console")).split("$ flowrun ")[1:]
    assert steps
    for step in steps:
        command, shown = step.split("\n", 1)
        done = flowrun(*shlex.split(command), cwd=folder, env=env)
        if "--json" in command:
            assert json.loads(done.stdout or "null") == json.loads(shown), done.stderr
        else:
            assert re.search(re.escape(shown).replace("…", ".*"), done.stdout + done.stderr), done.stdout + done.stderr
