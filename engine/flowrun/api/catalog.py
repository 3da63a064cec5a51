"""The node types and tools of this installation: flowrun's own, and those that other packages add."""

from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from flowrun.bundle import Bundle, pack_source, unpack_bundle
from flowrun.errors import UsageError
from flowrun.flow.declare import NodeType
from flowrun.flow.files import Files, Where
from flowrun.flow.model import Catalog, Flow, Program
from flowrun.nodes import FAMILIES
from flowrun.tools import TOOLS, Tool

T = TypeVar("T", NodeType, Tool)


class Loaded(NamedTuple):
    """A flow that has passed validation, and the bundle that a run of it keeps."""

    bundle: Bundle
    program: Program


def _with_plugins(own: list[T], group: str, kind: type[T]) -> dict[str, T]:
    found = {each.name: each for each in own}
    for point in entry_points(group=group):
        try:
            added = point.load()
        except Exception as error:
            raise UsageError(f"the plug-in {point.value} cannot be loaded ({error}); mend or uninstall it") from error
        if not isinstance(added, kind):
            decorator = "tool" if kind is Tool else "node_type"
            raise UsageError(f"the plug-in {point.value} must be a function declared with @flowrun.{decorator}(…)")
        if added.name in found:
            raise UsageError(f'the plug-in {point.value} takes the name "{added.name}", which is in use; rename it')
        found[added.name] = added
    return found


@cache
def installed_tools() -> dict[str, Tool]:
    return _with_plugins(list(TOOLS), "flowrun.tools", Tool)


@cache
def catalog() -> Catalog:
    node_types = _with_plugins([kind for family in FAMILIES.values() for kind in family], "flowrun.nodes", NodeType)
    return Catalog(node_types, {name: tool.pins for name, tool in installed_tools().items()}, _read_editor_form)


def _read_editor_form(document: dict[str, Any], where: Where, files: Files, catalog: Catalog) -> Flow:
    from flowrun.editor import read_flow

    return read_flow(document, where, files, catalog)


def is_path(flow: str | Path) -> bool:
    return isinstance(flow, Path) or flow.lower().endswith((".json", ".flow")) or "/" in flow or "\\" in flow


def load_path(path: Path, entry: str = "") -> Loaded:
    """A flow's source or a bundle's file, validated. This needs no store."""
    path = path.expanduser()
    if path.suffix.lower() == ".flow":
        bundle = Bundle.read(path)
        return Loaded(bundle, bundle.load(catalog(), entry))
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name the flow's .json file in it")
    return Loaded(*pack_source(path, catalog()))


def unpack(bundle: Bundle, folder: Path) -> Path:
    """Write a bundle's source, and the schema that editors complete from. Returns the file to run."""
    from flowrun.api.flow_schema import SCHEMA_FILE, flow_schema

    schema = flow_schema(catalog().node_types.values(), installed_tools().values())
    # One that is there already may be the user's own, or another version's.
    return unpack_bundle(bundle, folder, {} if (folder / SCHEMA_FILE).exists() else {SCHEMA_FILE: schema.encode()})
