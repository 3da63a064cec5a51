"""The read-only tools, with their search backends and guards."""

from flowrun.tools.declare import Lead, Reach, Reading, Tool, ToolResult, misfit_arguments, tool
from flowrun.tools.documents import read_file, skim_files
from flowrun.tools.pages import fetch_url, skim_url, skim_websearch, web_search
from flowrun.tools.python import run_python

TOOLS = (web_search, skim_websearch, fetch_url, skim_url, read_file, skim_files, run_python)

__all__ = ["TOOLS", "Lead", "Reach", "Reading", "Tool", "ToolResult", "misfit_arguments", "tool"]
