"""Reads flows that the AbstractFlow editor saved into flowrun's model.

`document` and `wiring` turn the JSON into a `drawing` of boxes and wires, `checks` finds its faults, and `reader` makes
a `Node` of each box that execution reaches. At run time `steps` reads a box's pins, and hands them as a `visit` to its
function in `kinds`.
"""

from flowrun.editor.reader import read_flow

__all__ = ["read_flow"]
