"""The editor's node types, a module for each family. Importing one enters its kinds in `KINDS`."""

from flowrun.editor.kinds import control, data, files, models, people, strings
from flowrun.editor.kinds.declare import KINDS

__all__ = ["KINDS", "control", "data", "files", "models", "people", "strings"]
