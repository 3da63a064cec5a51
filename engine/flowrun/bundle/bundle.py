"""A bundle: its manifest, its checks, and how a flow's source becomes one."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from flowrun.bundle.archive import MAX_BYTES, read_archive, write_archive
from flowrun.errors import UsageError
from flowrun.flow.compact import ID
from flowrun.flow.files import BadFile, Files, MissingFile, decode
from flowrun.flow.load import load_program
from flowrun.flow.model import NO_VERSION, Catalog, Flow, Program
from flowrun.hints import suggest

FORMAT = "2"
MANIFEST = "manifest.json"
SOURCE = "flows/"
MAX_MANIFEST_BYTES = 2**20


def sha256_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True, eq=False)
class Bundle:
    data: bytes
    files: dict[str, bytes]
    format: str
    id: str
    version: str
    flows: dict[str, str]  # each flow's file
    entrypoints: list[dict[str, Any]]  # the default one first
    metadata: dict[str, Any]

    @cached_property
    def sha256(self) -> str:
        return sha256_of(self.data)

    @property
    def name(self) -> str:
        return f"{self.id}@{self.version}"

    @property
    def contract(self) -> bytes | None:
        return self.files.get(SOURCE + contract_file(self.id))

    @classmethod
    def open(cls, data: bytes, label: str) -> Self:
        """Read a bundle, checking its manifest and every file's hash."""
        try:
            files = read_archive(data)
            return cls(data, files, **_read_manifest(files))
        except BadFile as error:
            raise UsageError(f"{label} is not a usable bundle: {error}") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls.open(file.read(MAX_BYTES + 1), str(path))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None

    def load(self, catalog: Catalog, flow_id: str = "") -> Program:
        """The program of the default entry point, or of the one named."""
        entries = [entry["flow_id"] for entry in self.entrypoints]
        if flow_id and flow_id not in entries:
            raise UsageError(f'{self.name} has no entry point "{flow_id}"; {suggest(flow_id, entries)}')
        # A flow names its files from its own folder. The original's bundles have no such files.
        prefix = SOURCE if self.format == FORMAT else ""
        files = Files.in_memory({name.removeprefix(prefix): data for name, data in self.files.items()}, f"{self.name}/")

        def file_of(name: str) -> str:
            if name not in self.flows:
                raise BadFile(f"the manifest does not list it; {suggest(name, self.flows)}")
            return self.flows[name].removeprefix(prefix)

        program = load_program(files, file_of(flow_id or entries[0]), file_of, catalog)
        root = program.root
        is_as_named = self.id == _bundle_id(root) and self.version in (root.version, NO_VERSION)
        if self.format == FORMAT and not flow_id and not is_as_named:
            inside = f"{_bundle_id(root)}@{root.version}"
            raise UsageError(f"{self.name} is not a usable bundle: the flow in it is {inside}; pack it again")
        return program


def _bundle_id(flow: Flow) -> str:
    """An editor's flow may have any text as its id."""
    if re.fullmatch(ID, flow.id):
        return flow.id
    return re.sub(r"[^A-Za-z0-9_-]", "-", flow.id).strip("_-")[:100] or "flow"


def contract_file(flow_id: str) -> str:
    return f"contracts/{flow_id}.json"


def pack_source(path: Path, catalog: Catalog) -> tuple[Bundle, Program]:
    """Validate a flow's file, and pack it with its subflows, the files that they bring in, and its contract."""
    files = Files.in_folder(path.parent)
    program = load_program(files, path.name, lambda name: f"{name}.json", catalog)
    root = program.root
    try:
        if re.fullmatch(ID, root.id):
            files.text(contract_file(root.id))
    except MissingFile:
        pass
    except BadFile as error:
        raise UsageError(f"the contract of {path} cannot be packed: {error}") from None
    packed = {SOURCE + name: text.encode() for name, text in files.texts.items()}
    entrypoint = {"flow_id": root.id, "name": root.id, "description": root.description, "interfaces": root.interfaces}
    manifest = {
        "bundle_format_version": FORMAT,
        "bundle_id": _bundle_id(root),
        "bundle_version": root.version,
        "entrypoints": [entrypoint],
        "default_entrypoint": root.id,
        "flows": {name: SOURCE + flow.where.file for name, flow in program.flows.items()},
        "files": {name: sha256_of(data) for name, data in packed.items()},
        "metadata": {"tools": program.tools},
    }
    packed[MANIFEST] = json.dumps(manifest, indent=2, sort_keys=True).encode() + b"\n"
    return Bundle.open(write_archive(packed), str(path)), program


def _read_manifest(files: dict[str, bytes]) -> dict[str, Any]:
    manifest = _parse_manifest(files)
    version = str(manifest.get("bundle_format_version"))
    if version not in ("1", FORMAT):
        raise BadFile(f"its format is version {version}, and this flowrun reads 1 and {FORMAT}; upgrade flowrun")
    bundle_id, bundle_version = manifest.get("bundle_id"), manifest.get("bundle_version") or NO_VERSION
    if not isinstance(bundle_id, str) or not re.fullmatch(ID, bundle_id):
        raise BadFile("its bundle_id must be letters, digits, _ and -")
    if not isinstance(bundle_version, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}", bundle_version):
        raise BadFile("its bundle_version must be letters, digits, dots, _ and -")
    flows, entrypoints = manifest.get("flows"), manifest.get("entrypoints")
    if not isinstance(flows, dict) or not all(isinstance(file, str) and file in files for file in flows.values()):
        raise BadFile('its "flows" must give, for each flow, a file that is in the bundle')
    if not flows:
        raise BadFile("it holds no flows; it may only name an agent that is built into AbstractFlow's gateway")
    entrypoints = [_snake_case(entry) for entry in entrypoints] if isinstance(entrypoints, list) else []
    ids = [entry.get("flow_id") for entry in entrypoints]
    if not ids or not all(isinstance(flow_id, str) and flow_id in flows for flow_id in ids):
        raise BadFile('its "entrypoints" must each have the flow_id of one of its flows')
    if version == FORMAT:
        _check_hashes(files, manifest.get("files"))
    entrypoints.sort(key=lambda entry: entry["flow_id"] != manifest.get("default_entrypoint"))
    metadata = manifest.get("metadata")
    return {
        "format": version,
        "id": bundle_id,
        "version": bundle_version,
        "flows": flows,
        "entrypoints": entrypoints,
        "metadata": metadata if isinstance(metadata, dict) else {},
    }


def _parse_manifest(files: dict[str, bytes]) -> dict[str, Any]:
    if MANIFEST not in files:
        raise BadFile(f"it has no {MANIFEST} at its top")
    if len(files[MANIFEST]) > MAX_MANIFEST_BYTES:
        raise BadFile(f"its {MANIFEST} is over the limit of 1 MB")
    try:
        return _snake_case(json.loads(decode(MANIFEST, files[MANIFEST])))
    except (ValueError, RecursionError) as error:
        raise BadFile(f"its {MANIFEST} is not valid JSON: {error}") from None


def _snake_case(record: Any) -> dict[str, Any]:
    """Format 1 takes its keys in camelCase too."""
    items = record.items() if isinstance(record, dict) else ()
    return {re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key): value for key, value in items}


def _check_hashes(files: dict[str, bytes], listed: Any) -> None:
    listed = listed if isinstance(listed, dict) else {}
    for name in sorted((files.keys() | listed.keys()) - {MANIFEST}):
        if name not in files or listed.get(name) != sha256_of(files[name]):
            change = "is missing" if name not in files else "was changed" if name in listed else "was added"
            raise BadFile(
                f"{name} {change} since it was packed; unpack the original, edit that, and pack a new version"
            )
        if not name.startswith(SOURCE):  # it could stand in for a file of the same name that a reader has looked at
            raise BadFile(f"{name} is outside {SOURCE}")
