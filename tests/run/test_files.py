"""Files are written whole, inside the output folder, and over nothing."""

import os

import pytest

import flowrun
from support.flows import write_flow


@pytest.fixture
def write(tmp_path):
    inputs = {"path": {"type": "string"}, "content": {"default": "new"}}
    node = {"id": "save", "type": "write_file", "file_path": "{{ path }}", "content": "{{ content }}"}
    flow = write_flow(tmp_path / "flow", [node], inputs=inputs)
    (tmp_path / "out").mkdir()
    return lambda path, **inputs: flowrun.run_flow(flow, {"path": path, **inputs}, out=tmp_path / "out")


@pytest.mark.parametrize("path", ["../x", "a/../../x", "ABSOLUTE", "link/x", ".git/hooks/x", "C:\\x", ""])
def test_nothing_is_written_outside_or_hidden(write, tmp_path, path):
    (tmp_path / "out/link").symlink_to(tmp_path)
    with pytest.raises(flowrun.RunFailed, match=r"outside|lead out|hidden"):
        write(path.replace("ABSOLUTE", str(tmp_path / "x")))
    assert (sorted(os.listdir(tmp_path)), os.listdir(tmp_path / "out")) == (["flow", "out"], ["link"])


def test_another_file_is_never_replaced_and_the_run_can_go_on_elsewhere(write, tmp_path):
    (tmp_path / "out/a.txt").write_text("mine")
    with pytest.raises(flowrun.RunFailed, match="writes over no file") as failure:
        write("a.txt")
    assert ((tmp_path / "out/a.txt").read_text(), os.listdir(tmp_path / "out")) == ("mine", ["a.txt"])

    [path] = flowrun.resume_run(failure.value.result.run_id, out=tmp_path / "other").files
    assert (path, path.read_text()) == (tmp_path / "other/a.txt", "new")


def test_the_same_bytes_in_place_count_as_done(write):
    assert write("a.json", content={"é": [1]}).files == write("a.json", content={"é": [1]}).files


def test_a_full_disk_leaves_no_half_of_a_file(write, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as disk, pytest.raises(flowrun.RunFailed, match="No space left") as failure:
        disk.setattr(os, "fsync", full)
        write("a.txt")
    assert os.listdir(tmp_path / "out") == []
    assert flowrun.resume_run(failure.value.result.run_id).files[0].read_text() == "new"


@pytest.mark.needs_pdf
def test_a_run_may_replace_its_own_file_and_write_documents(tmp_path):
    nodes = [
        {"id": "each", "type": "loop", "items": ["one", "two"]},
        {"id": "save", "type": "write_file", "file_path": "log.txt", "content": "{{ each.item }}"},
        {"id": "pdf", "type": "write_pdf", "file_path": "a.pdf", "content": "# Hello"},
        {"id": "docx", "type": "write_docx", "file_path": "a.docx", "content": "# Hello"},
    ]
    result = flowrun.run_flow(write_flow(tmp_path, nodes, ["each.loop -> save", "each -> pdf -> docx"]), out=tmp_path)
    assert [path.read_bytes()[:3] for path in result.files] == [b"two", b"%PD", b"PK\x03"]
