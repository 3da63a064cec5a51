"""Killing a research run at a chosen moment, and resuming it."""

import asyncio
import os
import re
import subprocess
import time
from collections import Counter

from flowrun import Engine
from support.flows import COMMAND, flowrun
from support.model import model_calls
from support.research import REQUEST, role

_NODES = {"judge": "audit"}


def research(out):
    return ["deep-research", REQUEST, "--effort", "thorough", "--out", str(out)]


def kill_and_resume(model, site, settings, out, after_requests, then_seconds):
    """Returns the resumed run's process, and the calls made again that the journal held already.

    The kill comes `then_seconds` after the servers have had that many requests. None: the run had ended by then.
    """
    model.asked.clear()
    site.asked.clear()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([*COMMAND, *research(out)], env={**os.environ, **settings}, **quiet) as process:
        while process.poll() is None and not (
            model_calls(model) and len(model.asked) + len(site.asked) >= after_requests
        ):
            time.sleep(0.005)
        time.sleep(then_seconds)
        process.kill()
    status, entries = asyncio.run(_look(settings["FLOWRUN_HOME"]))
    if status == "completed":
        return None
    assert status == "interrupted"
    time.sleep(0.1)  # for requests that were on their way
    model.asked.clear()
    site.asked.clear()
    resumed = flowrun("resume", "last", env=settings)

    _, in_all = asyncio.run(_look(settings["FLOWRUN_HOME"]))
    new_calls = Counter(entry.node.rpartition("/")[2] for entry in in_all[len(entries) :] if entry.kind == "model")
    repeated = list(Counter(_NODES.get(role(call), role(call)) for call in model_calls(model)) - new_calls)
    repeated += [place for place, times in Counter(entry.place for entry in in_all).items() if times > 1]
    recorded = {entry.label for entry in entries if entry.kind == "tool"}
    labels = (
        f"web_search {asked.query['q']}" if asked.query else f"fetch_url {site.url}{asked.path}" for asked in site.asked
    )
    return resumed, repeated + [label for label in labels if label in recorded]


async def _look(home):
    async with Engine(home=home) as engine:
        return (await engine.result("last")).status, await engine.journal("last")


def exported(out):
    """The report and its audit files, times aside. Anything else in the folder is listed too."""
    files = {path.name.partition(".")[2]: path for path in (out / "reports").iterdir()}
    compared = ("md", "claims.json", "iterations.json", "sources.json", "warnings.json")
    texts = {suffix: re.sub(r'"fetched_at": .*', "", files[suffix].read_text("utf-8")) for suffix in compared}
    return texts, len(list((out / "reports").iterdir()))
