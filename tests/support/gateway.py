"""A real `flowrun serve` on a free loopback port, for tests and benchmarks.

    with Gateway(home, "--docs", folder, env={"FLOWRUN_MODEL": …}) as gateway:
        run = gateway.finish(gateway.start("deep-research", request="What does it cost?"))

It sees none of this process's FLOWRUN_ settings, keys or proxies: only `env`. With no `--docs`, give it a loopback
search in `env` before running a flow that has web tools.
"""

import json
import os
import re
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import httpx

from support.flows import COMMAND

API = "/api/gateway"
_OWN_SETTINGS = re.compile("^FLOWRUN_|^TEMPORAL_|_API_KEY$|_PROXY$", re.IGNORECASE)


def clean_environment(home, env=None):
    kept = {name: value for name, value in os.environ.items() if not _OWN_SETTINGS.search(name)}
    return {**kept, "FLOWRUN_HOME": str(home), **(env or {})}


def model_settings(server):
    """The environment that names a scripted model."""
    return {
        "FLOWRUN_PROVIDER": "openai-compatible",
        "FLOWRUN_MODEL": "scripted",
        "FLOWRUN_BASE_URL": f"{server.url}/v1",
    }


def until(holds, seconds=100):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


class Gateway:
    """`url`, `token`, `link`, `process`, and `http`, a client that sends the token."""

    def __init__(self, home, *arguments, env=None, port=0, cwd=None):
        self.home, self.arguments, self.env = Path(home), arguments, clean_environment(home, env)
        self._log = tempfile.NamedTemporaryFile("a", suffix=".log")  # noqa: SIM115
        self._cwd = cwd
        self._launch(port)

    def _launch(self, port):
        command = [*COMMAND, "serve", "--port", str(port), *map(str, self.arguments)]
        self.process = subprocess.Popen(
            command, cwd=self._cwd, env=self.env, stdout=subprocess.PIPE, stderr=self._log, text=True
        )
        printed = re.search(r"(http://\S+:(\d+))/(?:#token=(\S+))?", self.process.stdout.readline())
        assert printed, f"flowrun serve did not start:\n{self.log}"
        self.printed, self.url, self.port = printed[0], printed[1], int(printed[2])
        self.token = printed[3] or self.env["FLOWRUN_TOKEN"]
        self.link = f"{self.url}/#token={self.token}"
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()
            self._log.close()

    def kill(self):
        """As `kill -9` does."""
        self.http.close()
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def restart(self):
        """Kill it, and start it again on the same port."""
        self.kill()
        self._launch(self.port)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def get(self, path, **query):
        """The JSON of a route under /api/gateway."""
        return _json(self.http.get(API + path, params=query))

    def upload(self, data):
        return self.http.post(f"{API}/bundles/upload", files={"file": ("bundle.flow", data)})

    def install(self, source):
        """Pack a flow's .json file, and upload it."""
        return _json(self.upload(packed(source)))

    def start(self, bundle_id, /, **inputs):
        """The new run's id."""
        return _json(self.http.post(f"{API}/runs/start", json={"bundle_id": bundle_id, "input_data": inputs}))["run_id"]

    def command(self, run_id, type, command_id=None, **payload):
        body = {"command_id": command_id or uuid.uuid4().hex, "run_id": run_id, "type": type, "payload": payload}
        return self.http.post(f"{API}/commands", json=body)

    def events(self, method, path, **request):
        """Server-sent events as they come, each as `(name, id, data)`."""
        with self.http.stream(method, path, **request) as reply:
            assert reply.status_code == 200, reply.read()
            fields = {}
            for line in reply.iter_lines():
                name, _, value = line.partition(": ")
                fields[name] = value
                if not line and "data" in fields:
                    yield fields.get("event"), fields.get("id"), json.loads(fields["data"])
                    fields = {}

    def finish(self, run_id):
        """The run, once it has ended, been paused, or begun to wait."""
        *_, (name, _, run) = self.events("GET", f"{API}/runs/{run_id}/ledger/stream")
        assert name == "done"
        return run


def packed(source):
    from flowrun.api.catalog import load_path

    return load_path(Path(source)).bundle.data


def _json(reply):
    assert reply.is_success, f"{reply.status_code} {reply.text}"
    return reply.json()
