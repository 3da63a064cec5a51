"""The real parts of a cluster on loopback, for tests and benchmarks: PostgreSQL, Temporal and `flowrun worker`.

Also a flow of chained model calls, and a model that can tell afterwards whether any recorded call was repeated.
"""

import contextlib
import itertools
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from support.flows import COMMAND, write_flow
from support.gateway import clean_environment, model_settings, until
from support.model import scripted
from support.server import Server


def free_port():
    """From below the range that the system hands out, so that no connection takes it during a restart."""
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", random.randrange(15000, 32000))) as held:
            return held.getsockname()[1]


def _program(name, how_to_get, more_folders=()):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, more_folders)]))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed; {how_to_get}")
    return found


class _Process:
    """A program with a folder of its own. `_command` and `_is_ready` say which."""

    crash_signal = signal.SIGKILL

    def __init__(self, **how):
        self.folder, self._how = Path(tempfile.mkdtemp(prefix="flowrun-")), how

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self, wait=True):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self._command(), stdout=log, stderr=log, cwd=self.folder, **self._how)
        return self.ready() if wait else self

    def ready(self):
        until(lambda: self.process.poll() is not None or self._is_ready())
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        self.process.send_signal(self.crash_signal)
        self.process.wait()


class Postgres(_Process):
    crash_signal = signal.SIGQUIT  # it ends with its children, and has to recover as from a crash

    def __init__(self, *settings):
        initdb = _program("initdb", "install PostgreSQL", Path("/usr/lib/postgresql").glob("*/bin"))
        super().__init__(user="postgres" if os.geteuid() == 0 else None)  # it refuses to run as root
        self._server, self._settings = Path(initdb).resolve().with_name("postgres"), settings
        self.port, self.password = free_port(), secrets.token_hex(8)
        self.url = f"postgresql://flowrun:{self.password}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(self.password)
        if self._how["user"]:
            shutil.chown(self.folder, "postgres")
        create = [initdb, "data", "--username=flowrun", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        subprocess.run([*create, "--no-locale"], cwd=self.folder, check=True, capture_output=True, **self._how)

    def _command(self):
        settings = ("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *self._settings)
        return [self._server, "-D", "data", *(f"--{each}" for each in settings)]

    def _is_ready(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True

    def new_store(self):
        """The URL of an empty schema."""
        name = f"test_{secrets.token_hex(4)}"
        sql(self.url, f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"


def sql(url, query):
    with psycopg.connect(url, autocommit=True, client_encoding="utf8") as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else None


class Temporal(_Process):
    def __init__(self):
        self._program = _program("temporal", "put Temporal's command line (conda-forge: temporalio-cli) on the PATH")
        super().__init__(env={"PATH": os.environ["PATH"], "TEMPORAL_VERSION_CHECK_DISABLED": "1"})
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def _command(self):
        where = ["--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"]
        disk = ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
        return [self._program, "server", "start-dev", "--headless", "--disable-config-file", *where, *disk]

    def start(self, wait=True):
        (self.folder / "log").write_text("")
        return super().start(wait)

    def _is_ready(self):
        return "Metrics:" in self.log


class Worker(_Process):
    """It has a home of its own, so it shares no disk; and a key of its own, by which the model knows it."""

    def __init__(self, env):
        super().__init__()
        self.key = f"key-{secrets.token_hex(8)}"
        self._how["env"] = clean_environment(self.folder / "home", {"FLOWRUN_API_KEY": self.key, **env})

    def _command(self):
        return [*COMMAND, "worker"]

    def _is_ready(self):
        return "flowrun is working" in self.log

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


def write_chain(folder):
    """`steps` model calls, each of which is shown the reply to the one before."""
    loop = {"id": "steps_", "type": "while", "condition": True, "max": "{{ steps }}", "start": "nothing"}
    nodes = [
        loop | {"carry": "{{ ask.response }}", "collect": "{{ ask.response }}"},
        {"id": "ask", "type": "llm_call", "prompt": "{{ name }} {{ steps_.index }} {{ steps_.carried }}"},
    ]
    inputs = {"name": {"type": "string"}, "steps": {"type": "integer", "default": 3}}
    outputs = {"replies": "{{ steps_.results }}"}
    return write_flow(folder, nodes, ["steps_.loop -> ask"], "chain", version="1.0.0", inputs=inputs, outputs=outputs)


@dataclass
class Ask:
    name: str
    step: int
    shown: str
    key: str
    reply: str
    at: float


class ChainModel(Server):
    """No two of its replies are alike, so a run's outputs show which calls it recorded.

    A call takes `seconds`, and one at step `hold_at` is not answered until `let_go`.
    """

    def __init__(self, seconds=0):
        super().__init__(scripted(self._respond))
        self.seconds, self._numbers, self._going_on = seconds, itertools.count(), threading.Event()
        self.reset()
        self.env = model_settings(self)
        self.settings = {name.removeprefix("FLOWRUN_").lower(): value for name, value in self.env.items()}

    def reset(self):
        self.let_go()
        self.hold_at, self.asks, self._going_on = None, [], threading.Event()

    def _respond(self, call):
        name, step, shown = call.messages[-1]["content"].split()
        key = call.asked.headers.get("Authorization", "").removeprefix("Bearer ")
        self.asks.append(ask := Ask(name, int(step), shown, key, f"reply-{next(self._numbers)}", time.time()))
        if ask.step == self.hold_at:
            self._going_on.wait()
        time.sleep(self.seconds)
        return ask.reply

    def handle_error(self, *_):
        """A worker that is killed leaves half a request behind."""

    def held(self):
        return [ask for ask in self.asks if ask.step == self.hold_at]

    def let_go(self):
        self._going_on.set()

    def close(self):
        self.let_go()
        super().close()

    def repeats(self, name, replies, steps=3):
        """Checks that a run's replies are right. Returns the calls that came after the one recorded for their step."""
        asks = [ask for ask in self.asks if ask.name == name]
        by_reply = {ask.reply: ask for ask in asks}
        recorded = [by_reply[reply] for reply in replies]
        assert [(ask.step, ask.shown) for ask in recorded] == list(enumerate(["nothing", *replies][:steps]))
        assert len(recorded) == steps
        return [ask for ask in asks if ask.at > recorded[ask.step].at]
