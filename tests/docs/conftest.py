import shutil

import pytest

from support.manual import ROOT


@pytest.fixture
def checkout(tmp_path):
    """A folder to work in, with the examples that a reader's clone has."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path
