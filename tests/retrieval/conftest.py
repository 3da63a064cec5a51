import pytest

from flowrun.evidence.retrieval import Library
from flowrun.workers import Workers


@pytest.fixture
async def library(tmp_path):
    """`library(*paths)` opens a library whose index is in `tmp_path / "cache"`."""
    workers, opened = Workers(2), []

    def open_library(*paths):
        opened.append(Library(paths, tmp_path / "cache", workers))
        return opened[-1]

    yield open_library
    for each in opened:
        each.close()
    await workers.aclose()


@pytest.fixture
def folder(tmp_path):
    """`folder({"a.md": text})` writes those files under `tmp_path / "docs"`."""

    def write(files, name="docs"):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for relative, text in files.items():
            path = tmp_path / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        return tmp_path / name

    return write
