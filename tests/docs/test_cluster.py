"""docs/cluster.md's set-up, with loopback in place of its hosts, on real PostgreSQL and Temporal."""

import contextlib
import re
import shlex

from support.cluster import Postgres, Temporal, Worker
from support.flows import flowrun, write_flow
from support.gateway import Gateway
from support.manual import blocks, commands

PAGE = "docs/cluster.md"


def settings_before(command):
    """The variables that the set-up's line for this command sets."""
    [line] = re.findall(rf"^(.*) flowrun {command}\b", blocks(PAGE, "sh")[0], re.MULTILINE)
    return dict(each.split("=") for each in shlex.split(line))


def test_a_gateway_and_a_worker_share_runs_with_the_command_line(tmp_path, serve):
    (handbook := tmp_path / "handbook").mkdir()
    (handbook / "leave.md").write_text("Staff have thirty days of leave.")
    nodes = [{"id": "look", "type": "call_tool", "tool": "skim_files", "with": {"query": "leave"}}]
    flow = write_flow(tmp_path, nodes, id="look", tools=["skim_files"], outputs={"leads": "{{ look.leads }}"})
    [(_serve, option, folder)] = commands(PAGE)
    offer = (option, folder.replace("/mnt/handbook", str(handbook)))

    with contextlib.ExitStack() as stack:
        temporal = stack.enter_context(Temporal().start(wait=False))
        postgres = stack.enter_context(Postgres("fsync=off").start())
        names = re.findall(r"^export (\w+)=", blocks(PAGE, "sh")[0], re.MULTILINE)
        everywhere = dict(zip(names, (postgres.url, temporal.ready().address), strict=True))
        loopback = {"FLOWRUN_BASE_URL": serve(lambda _: "").url}
        stack.enter_context(Worker(everywhere | settings_before("worker") | loopback).start(wait=False))
        gateway = stack.enter_context(Gateway(tmp_path / "home", *offer, env=everywhere | settings_before("serve")))

        assert flowrun("install", flow, env=everywhere).returncode == 0
        run = gateway.finish(gateway.start("look"))
        assert [lead["location"] for lead in run["output"]["leads"]] == ["handbook/leave.md"]
        assert gateway.get("/offer")["model"] == "MODEL"
        assert run["run_id"] in flowrun("runs", env=everywhere).stdout
