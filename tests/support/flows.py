"""Writing flows to disk and running the command line, as a user would."""

import json
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "flowrun"]


def write_flow(folder, nodes, edges=None, id="main", **keys):
    """A compact flow with one node to a line, so that tests can speak of lines."""
    head = json.dumps({"id": id, **keys, **({} if edges is None else {"edges": edges})})[:-1]
    lines = ",\n".join(json.dumps(node, ensure_ascii=False) for node in nodes)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{id}.json"
    path.write_text(f'{head}, "nodes": [\n{lines}\n]}}\n', "utf-8")
    return path


def flowrun(*arguments, stdin="", cwd=None, env=None):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
