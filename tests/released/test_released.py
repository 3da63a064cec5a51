"""What a release stored opens, whole, in this flowrun. Each folder here is one release's store; never edit one."""

import gzip
import hashlib
import json
from pathlib import Path

import pytest

from support.flows import flowrun

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/store.db.gz"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def runs(request, home):
    """By their status: a completed deep-research run, and a run of an installed bundle that waits for an answer."""
    (home / "store.db").write_bytes(gzip.decompress((request.param / "store.db.gz").read_bytes()))
    return {run["status"]: run["id"] for run in json.loads(flowrun("runs", "--json").stdout)}


def test_there_is_a_release_to_test():
    assert RELEASES


def test_a_completed_run_is_exported_verified_and_replayed(runs, tmp_path):
    assert flowrun("export", runs["completed"], "--out", tmp_path / "stored").returncode == 0
    [manifest] = tmp_path.glob("stored/reports/*.manifest.json")
    verified = flowrun("verify", manifest)
    assert (verified.returncode, "quotes found word for word" in verified.stdout) == (0, True)

    replayed = flowrun("replay", runs["completed"], "--out", tmp_path / "afresh")
    assert replayed.returncode == 0, replayed.stderr
    for listed in json.loads(manifest.read_bytes())["files"]:
        if listed["path"].endswith((".md", ".claims.json", ".sources.json", ".iterations.json")):
            assert hashlib.sha256((tmp_path / "afresh" / listed["path"]).read_bytes()).hexdigest() == listed["sha256"]


def test_a_waiting_run_goes_on_and_its_bundle_still_runs(runs):
    assert flowrun("resume", runs["waiting"], "--answer", "green").stdout == "You chose green.\n"
    assert flowrun("colour").returncode == 3


@pytest.mark.needs_pdf
def test_a_released_bundle_can_still_be_named_by_its_version(runs):
    released = json.loads(flowrun("show", runs["completed"], "--json").stdout)["flow"]
    assert flowrun("test", released).returncode == 0
