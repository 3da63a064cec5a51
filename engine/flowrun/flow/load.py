"""Reads a flow and the flows that it calls, in either spelling, and refuses them if anything is wrong."""

from collections.abc import Callable
from typing import Any

from flowrun.errors import InvalidFlow, UsageError
from flowrun.flow.compact import CompactReader
from flowrun.flow.files import BadFile, Files, Unparsed, Where, check_name
from flowrun.flow.model import Catalog, Flow, Program
from flowrun.flow.validate import CompactChecks, check_nodes


def load_program(files: Files, root_file: str, file_of: Callable[[str], str], catalog: Catalog) -> Program:
    """`file_of` gives the file that holds the flow of an id."""
    compact: dict[Flow, CompactReader] = {}
    broken: set[str] = set()

    def read(name: str) -> Flow | None:
        where = Where(check_name(name))
        try:
            document = files.json(name)
            if not isinstance(document, dict):
                files.fault(where, 'a flow is a JSON object with an "id" and "nodes"')
                return None
            if _is_editor_form(document):
                return catalog.read_editor_form(document, where, files, catalog)
            reader = CompactReader(where, files, catalog)
            compact[flow := reader.read(document)] = reader
            return flow
        except Unparsed:
            return None

    try:
        root = read(root_file)
    except BadFile as error:
        raise UsageError(str(error)) from None
    if root is None:
        raise InvalidFlow(files.faults)

    program = Program(root, {root.id: root}, files, catalog)
    unread = [root]
    while unread:
        for where, called in (call for node in unread.pop().nodes.values() for call in node.with_role("flow")):
            try:
                if called in program.flows or called in broken:
                    continue
                if called.lower().endswith(".json"):
                    raise BadFile("name it by its id, without .json")
                if flow := read(file_of(called)):
                    if flow.id != called:
                        files.fault(flow.where / "id", f'this file is called as "{called}"; make that its id')
                    program.flows[called] = flow
                    unread.append(flow)
                else:
                    broken.add(called)
            except BadFile as error:
                files.fault(where, f'no subflow "{called}": {error}')

    for flow in program.flows.values():
        check_nodes(flow, program)
    for flow, reader in compact.items():
        CompactChecks(flow, program, reader.in_doubt, reader.unplaced).run(reader.values.unbraced)
    if files.faults:
        raise InvalidFlow(files.faults)
    return program


def _is_editor_form(document: dict[str, Any]) -> bool:
    """Told by the keys that only one spelling has."""

    def any_has(key: str, marks: set[str]) -> bool:
        items = document.get(key)
        return isinstance(items, list) and any(isinstance(item, dict) and marks & item.keys() for item in items)

    edges = document.get("edges")
    if {"$schema", "outputs", "inputs"} & document.keys() or (isinstance(edges, list) and str in map(type, edges)):
        return False
    return "entryNode" in document or any_has("nodes", {"data", "position"}) or any_has("edges", {"sourceHandle"})
