import pytest

from editor.drawings import draw, save
from flowrun import Engine


@pytest.fixture
async def engine(anyio_backend):
    async with Engine() as engine:
        yield engine


@pytest.fixture
def flow(tmp_path):
    """`flow(text)` saves a drawing, and gives its path."""
    return lambda text, id="main", **keys: save(tmp_path, draw(text, id, **keys))
