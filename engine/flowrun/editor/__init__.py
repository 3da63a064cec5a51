"""Reads flows that the AbstractFlow editor saved into flowrun's model.

`document` turns the JSON into a `drawing` of boxes and wires, `checks` finds its faults, and `reader` makes a `Node`
of each box that execution reaches. At run time `visit` resolves a box's pins, and its entry in `kinds` does the work.
"""

from flowrun.editor.reader import read_flow

__all__ = ["read_flow"]
