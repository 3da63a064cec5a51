"""The node types, a module for each family. Retrieval and the audit are imported only when a node runs."""

from flowrun.nodes import agents, control, data, files, meters, people, reports, research

FAMILIES = {
    "Control": control.NODE_TYPES,
    "Data": data.NODE_TYPES,
    "Models and tools": agents.NODE_TYPES,
    "Evidence": research.NODE_TYPES,
    "Reports": reports.NODE_TYPES,
    "People": people.NODE_TYPES,
    "Files": files.NODE_TYPES,
    "Meters": meters.NODE_TYPES,
}
