"""The editor's node types, a module for each family. Importing one enters its kinds in `drawing.KINDS`."""

from flowrun.editor.kinds import control, data, files, models, people, strings

__all__ = ["control", "data", "files", "models", "people", "strings"]
