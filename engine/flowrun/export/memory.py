"""A pause for the garbage collector while a renderer is imported or run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """Importing and laying out make a great many objects that live on: looking through them is wasted time."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, 5, 5)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
