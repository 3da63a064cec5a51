"""Drives AbstractFlow, in its own environment. Prints one JSON line.

    original.py research BASE_URL EFFORT     its deep-research bundle, in its gateway's host
    original.py loop FLOW.json               a flow on its SQLite stores

It refuses to fetch loopback pages, so its web tools are replaced by ones that answer at once.
"""

import functools
import json
import os
import shutil
import sys
import time
from importlib.resources import files
from pathlib import Path

HOME, OUT = Path("data").absolute(), Path("out").absolute()
RESULTS = json.dumps({"results": [{"title": "Study", "url": f"https://pages.test/{n}"} for n in range(5)]})
PAGE = "Sodium-ion battery cost reached 653 units at the works that this study followed. " * 50


def loopback_only(event, arguments):
    hosts = {"socket.connect": lambda: arguments[1][0], "socket.getaddrinfo": lambda: arguments[0]}
    if event == "subprocess.Popen" or (event in hosts and hosts[event]() != "127.0.0.1"):
        raise OSError(f"the benchmark allows no {event}")


def use_instant_tools(pages_read):
    from abstractruntime.integrations.abstractcore import default_tools

    real = default_tools.build_default_tool_map

    def instant(name, tool):
        @functools.wraps(tool)
        def answer(*_, **__):
            if "search" in name:
                return RESULTS
            pages_read.append(name)
            return PAGE

        return answer

    def tools(**options):
        names = ("web_search", "skim_websearch", "fetch_url", "skim_url")
        return {name: instant(name, tool) for name, tool in real(**options).items() if name in names}

    default_tools.build_default_tool_map = tools


def research(base_url, effort):
    os.environ.update(OPENAI_BASE_URL=base_url, ABSTRACTGATEWAY_TOOL_MODE="local", ABSTRACTGATEWAY_DATA_DIR=str(HOME))
    sys.modules["tiktoken"] = None  # it would download a vocabulary
    pages_read, model = [], {"provider": "openai-compatible", "model": "gpt-4o-mini"}
    use_instant_tools(pages_read)
    from abstractgateway import provider_defaults

    provider_defaults._gateway_capability_text_default = lambda **_: (*model.values(), "benchmark")
    from abstractgateway.hosts.bundle_host import WorkflowBundleGatewayHost
    from abstractgateway.runner import GatewayRunner
    from abstractgateway.stores import build_file_stores

    (HOME / "bundles").mkdir()
    shutil.copy(files("abstractgateway") / "flows/bundles/deep-research@0.1.8.flow", HOME / "bundles")
    stores = build_file_stores(base_dir=HOME)
    parts = {name: getattr(stores, name) for name in ("run_store", "ledger_store", "artifact_store")}
    host = WorkflowBundleGatewayHost.load_from_dir(bundles_dir=HOME / "bundles", data_dir=HOME, **parts)
    runner = GatewayRunner(base_dir=HOME, host=host)
    runner.start()
    inputs = {"request": "What do sodium-ion batteries cost?", "effort": effort, "workspace_root": str(OUT), **model}
    run_id = host.start_run(flow_id="deep-research", bundle_id="deep-research", input_data=inputs)
    while (run := stores.run_store.load(run_id)).status.value in ("running", "waiting"):
        time.sleep(0.1)
    runner.stop()
    assert run.status.value == "completed" and run.output["success"], run.error or run.output
    return {"pages": len(pages_read)}


def loop(path):
    from abstractruntime import Runtime
    from abstractruntime.storage.sqlite import SqliteDatabase, SqliteLedgerStore, SqliteRunStore
    from abstractruntime.visualflow_compiler import compile_visualflow

    database, times = SqliteDatabase(HOME / "runs.db"), []
    runtime = Runtime(run_store=SqliteRunStore(database), ledger_store=SqliteLedgerStore(database))
    for _ in range(5):
        started = time.process_time()
        workflow = compile_visualflow(json.loads(Path(path).read_bytes()))
        run_id = runtime.start(workflow=workflow, vars={"n": 2000})
        while (run := runtime.tick(workflow=workflow, run_id=run_id)).status.value == "running":
            pass
        assert run.output["total"] == 1999000
        times.append(time.process_time() - started)
    return {"cpu": sorted(times)[2]}


if __name__ == "__main__":
    HOME.mkdir()
    OUT.mkdir()
    sys.addaudithook(loopback_only)
    print(json.dumps({"research": research, "loop": loop}[sys.argv[1]](*sys.argv[2:])))
