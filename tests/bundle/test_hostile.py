"""Flows and bundles made to do harm. Each is run in a process of its own, under a cap on memory and CPU time."""

import io
import json
import os
import stat
import struct
import subprocess
import sys
import zipfile

import pytest

from support.flows import write_flow

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

# Imports once and forks for each command, so a case costs little. The limits that take longest to reach are lowered.
CAPPED = """
import json, os, resource, signal, sys
import flowrun.cli.run_flow, jsonschema, pydantic_monty
from flowrun.flow import sandbox, schemas
from flowrun.run import interpreter

sandbox.MAX_SECONDS = schemas.MAX_SECONDS = 0.5
interpreter.MAX_BRANCHES = 2000
for line in sys.stdin:
    if (child := os.fork()) == 0:
        folder, log, environment, sys.argv[1:] = json.loads(line)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        for stream in 0, 1, 2:
            os.dup2(os.open(log, os.O_RDWR | os.O_CREAT | os.O_APPEND), stream)
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        signal.alarm(120)
        flowrun.cli.main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
MB = 2**20


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """`refused(path, *arguments)` runs flowrun beside the path, by default on it, and gives what it said."""

    def run(path, *arguments):
        log = tmp_path_factory.mktemp("log") / "said"
        job = [path.parent, log, dict(os.environ), arguments or [path]]
        print(json.dumps(job, default=str), file=forker.stdin, flush=True)
        status, said = int(forker.stdout.readline()), log.read_text()
        assert status in (1, 2), said
        assert "Traceback" not in said and "error in flowrun" not in said, said
        assert len(said) < 100_000
        return said

    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", CAPPED], stdin=pipe, stdout=pipe, text=True) as forker:
        yield run


def zipped(*entries, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return buffer.getvalue()


def link():
    entry = zipfile.ZipInfo("flows/main.json")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped((entry, "/etc/passwd"))


def understated():
    data = bytearray(zipped(("manifest.json", bytes(80 * MB))))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 10)
    return bytes(data)


ARCHIVES = {
    "a path that climbs": (lambda: zipped(("flows/../../evil.json", "")), "leads outside"),
    "a path from the root": (lambda: zipped(("/tmp/evil.json", "")), "leads outside"),
    "a Windows path": (lambda: zipped(("..\\evil.json", "")), "leads outside"),
    "a link": (link, "is a link"),
    "one name twice": (lambda: zipped(("a.json", "1"), ("A.json", "2")), "stands in it twice"),
    "a file that is a folder too": (lambda: zipped(("a", ""), ("a/b", "")), "as a file and as a folder"),
    "inflation": (lambda: zipped(("manifest.json", bytes(80 * MB))), "unpacks to over the limit"),
    "inflation that understates its size": (understated, "not a whole zip file"),
    "a compressor with no bound": (lambda: zipped(("a", "x"), compression=zipfile.ZIP_BZIP2), "use deflate"),
    "too many files": (lambda: zipped(*((str(n), "") for n in range(5000))), "2,000 files"),
    "a manifest nested without end": (lambda: zipped(("manifest.json", "[" * 100_000)), "not valid JSON"),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives(refused, name, tmp_path):
    make, problem = ARCHIVES[name]
    (path := tmp_path / "hostile.flow").write_bytes(make())
    assert problem in refused(path, "unpack", path, "deep/er")
    assert list(tmp_path.iterdir()) == [path]


def test_a_flows_id_is_no_way_out_of_the_folder(refused, tmp_path):
    manifest = {"bundle_format_version": "1", "bundle_id": "a", "entrypoints": [{"flow_id": "../evil"}]}
    files = ("manifest.json", json.dumps(manifest | {"flows": {"../evil": "a.json"}})), ("a.json", "{}")
    (path := tmp_path / "hostile.flow").write_bytes(zipped(*files))
    assert "leads outside" in refused(path, "unpack", path, "into")
    assert list(tmp_path.iterdir()) == [path]


def test_files_that_are_not_the_flows(refused, tmp_path):
    folder = tmp_path / "flow"
    names = ["out.md", "env.md", "pipe.md", "loop.md", "big.md"]
    path = write_flow(folder, [], outputs={name: {"$file": name} for name in names})
    for secret, name in (tmp_path / "secret.md", "out.md"), (folder / ".env", "env.md"):
        secret.write_text("secret")
        (folder / name).symlink_to(secret)
    os.mkfifo(folder / "pipe.md")
    (folder / "loop.md").symlink_to("loop.md")
    with (folder / "big.md").open("wb") as file:
        file.truncate(4096 * MB)
    said = refused(path).splitlines()
    assert len(said) == 5
    for line, problem in zip(said, ["leads out", "is hidden", '"pipe.md"', "loop.md", "too large"], strict=True):
        assert problem in line


def test_includes_that_double(refused, tmp_path):
    for level in range(25):
        (tmp_path / f"{level}.json").write_text(json.dumps([{"$file": f"{level + 1}.json"}] * 2))
    (tmp_path / "25.json").write_text(json.dumps("x" * 200_000))
    assert "holds over 1,000,000 values" in refused(write_flow(tmp_path, [], outputs={"a": {"$file": "0.json"}}))


def define(name, value):
    return {"id": name, "type": "define", "values": {"v": value}}


def code(text):
    return {"nodes": [{"id": "c", "type": "code", "code": f"def main():\n {text}"}]}


def recur(name):
    return {"id": name, "type": "subflow", "flow": "main"}


def growing(carry, read):
    grow = {"id": "w", "type": "while", "condition": True, "max": 100_000, "start": "x", "carry": carry}
    return {"nodes": [grow, define("a", 1)], "edges": ["w.loop -> a"], "outputs": {"a": read}}


def schema(default="a" * 60 + "!", **keys):
    return {"nodes": [], "inputs": {"x": {**keys, "default": default}}}


LARGE = define("large", "{{ 'x' * 30_000_000 }}")
DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
FLOWS = {
    "endless recursion": ({"nodes": [recur("a")]}, "nested over 64 deep"),
    "endless recursion behind error exits": (
        {"nodes": [recur("a"), recur("b")], "edges": ["a.error -> b", "b.error -> end"]},
        "nested over 64 deep",
    ),
    "recursion that fans out": (
        {"nodes": [{"id": "m", "type": "map", "items": [0] * 256, "limit": 256}, recur("a")], "edges": ["m.loop -> a"]},
        "branches are running at once",
    ),
    "a map of too many items": (
        {
            "nodes": [{"id": "m", "type": "map", "items": "{{ [0] * 200000 }}"}, define("a", 1)],
            "edges": ["m.loop -> a"],
        },
        "a loop takes 100,000",
    ),
    "large values in many branches": (
        {
            "nodes": [{"id": "m", "type": "map", "items": [0] * 256, "limit": 256}, LARGE, define("b", "{{ 1 + 1 }}")],
            "edges": ["m.loop -> large -> b"],
        },
        "holds over 512 MB",
    ),
    "large values down a recursion": ({"nodes": [LARGE, recur("a")]}, "holds over 512 MB"),
    "code that never ends": (code("while True: pass"), "limit of 0.5 s"),
    "code that recurs": (code("return main()"), "RecursionError"),
    "code that sleeps": (code("import time; time.sleep(1000)"), "not supported"),
    "a power too large": ({"nodes": [define("a", "{{ 9 ** 9 ** 9 }}")]}, "limit of 256 MB"),
    "a text too long": ({"nodes": [define("a", "{{ ['x' * 20_000_000] * 1000 }}")]}, "limit of 32 MB"),
    "a list that doubles in code": (code("s = [1]\n for _ in range(40): s = [s, s]\n return s"), "limit of 32 MB"),
    "a text that doubles in a loop": (growing("{{ w.carried }}{{ w.carried }}", 1), "limit of 32 MB"),
    "a list that doubles in a loop": (growing(["{{ w.carried }}"] * 2, "it is {{ w.carried }}"), "nested over 100"),
    "an expression nested without end": ({"nodes": [define("a", "{{" + "-" * 3000 + "1}}")]}, "nested too deeply"),
    "a number too long to write": ({"nodes": [define("a", "{{ 0x" + "f" * 3900 + " }}")]}, "too large a number"),
    "a schema with a slow pattern": (schema(pattern="^(a|aa)+$"), "takes over 0.5 s"),
    "a pattern that is huge once compiled": (schema(pattern="((a{999}){999}){999}"), "repeats too much"),
    "a slow pattern for keys": (schema({"a" * 60 + "!": 1}, patternProperties={"^(a+)+$": {}}), "not supported"),
    "a schema that doubles under another draft": (
        schema(
            allOf=[{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/$defs/0"}], **{"$defs": DOUBLING}
        ),
        "takes over 0.5 s",
    ),
    "a schema that is itself": (schema(**{"$ref": "#"}), "refers to itself"),
    "faults without number": (
        {"nodes": [define(f"node{n}", f"{{{{ nodes{n} }}}}") for n in range(10_000)]},
        "checking stops here",
    ),
    "edges from all to all": (
        {"nodes": [define("a", 1)], "edges": [" -> ".join([",".join(["a"] * 20_000)] * 2)]},
        "holds over 1,000,000 values",
    ),
    "writing outside the output folder": (
        {"nodes": [{"id": "w", "type": "write_file", "file_path": "../evil", "content": "x"}]},
        "leads outside",
    ),
}


@pytest.mark.parametrize("name", FLOWS)
def test_flows(refused, name, tmp_path):
    flow, problem = FLOWS[name]
    assert problem in refused(write_flow(tmp_path / "flow", **flow))
    assert [path.name for path in tmp_path.rglob("*")] == ["flow", "main.json"]


def test_a_remote_schema_is_not_fetched(refused, tmp_path, serve):
    requests = []
    server = serve(requests.append)
    remote = {"$ref": f"{server.url}/schema.json"}
    assert "is not inside the schema" in refused(write_flow(tmp_path, **schema(**remote)))
    hidden = schema(**{"$ref": "#/x-hidden", "x-hidden": remote})
    assert "which is not inside it" in refused(write_flow(tmp_path, **hidden))
    assert not requests


def test_a_flow_cannot_widen_the_hosts_tools(refused, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWRUN_TOOLS", "skim_files")
    (tmp_path / "notes.md").write_text("private")
    read = {"id": "r", "type": "call_tool", "tool": "read_file", "with": {"file_path": "notes.md"}}
    path = write_flow(tmp_path / "flow", [read], tools=["read_file"], outputs={"text": "{{ r.text }}"})
    said = refused(path, path, "--docs", tmp_path / "notes.md")
    assert "read_file" in said and "allow" in said
