"""Nodes that write files, which flowrun's own nodes do for them."""

from pathlib import PurePosixPath
from typing import Any

from flowrun.editor.kinds.declare import PLAIN, kind
from flowrun.editor.values import parse_strictly, text, to_json
from flowrun.editor.visit import Visit
from flowrun.errors import NodeError
from flowrun.flow.data import preview
from flowrun.hints import suggest
from flowrun.nodes import files

_DOCUMENT = {"inputs": "file_path content title", "outputs": "bytes file_path sha256 content_type"}


def _path(visit: Visit) -> str:
    path = visit.get("file_path")
    if not isinstance(path, str) or not path.strip():
        raise NodeError(f'its pin "file_path" must be a path, such as "notes/plan.md", not {preview(path)}')
    return path.strip()


@kind("write_file", PLAIN, "file_path content", "bytes file_path", needs=files.write_file.needs)
async def write_file(visit: Visit) -> dict[str, Any]:
    path, content = _path(visit), visit.get("content")
    if path.lower().endswith(".json"):
        try:
            content = to_json(parse_strictly(content) if isinstance(content, str) else content, indent=2) + "\n"
        except ValueError as error:
            raise NodeError(f"{path} must hold JSON, and {preview(content)} is not: {error}") from None
    content = to_json(content, indent=2) if isinstance(content, dict | list) else text(content)
    written = await files.save_text(visit.step, path, content)
    return {"bytes": written["bytes"], "file_path": written["file_path"]}


@kind("write_pdf", PLAIN, **_DOCUMENT, needs=files.write_pdf.needs)
@kind("write_docx", PLAIN, **_DOCUMENT, needs=files.write_docx.needs)
async def write_document(visit: Visit) -> Any:
    core = files.write_pdf if visit.box.kind.name == "write_pdf" else files.write_docx
    return await core.run(visit.step, file_path=_path(visit), content=visit.text("content"), title=visit.text("title"))


@kind(
    "import_workspace_file",
    PLAIN,
    "file_path content_type",
    "artifact artifact_ref artifact_id content_type size_bytes source_path",
)
def import_workspace_file(visit: Visit) -> dict[str, Any]:
    """What a run writes is in the store already, under its hash. A flow can read nothing else of the output folder."""
    name = PurePosixPath(_path(visit)).as_posix()
    written = {entry.label: entry.result for entry in visit.step.history("file") if "sha256" in entry.result}
    if name not in written:
        raise NodeError(
            f'only a file that this run wrote can be imported, and "{name}" is none; {suggest(name, written)}'
        )
    file = written[name]
    content_type = visit.text("content_type").strip().lower() or file["content_type"]
    facts = {"artifact_id": file["sha256"], "content_type": content_type, "size_bytes": file["bytes"]}
    reference = {"$artifact": file["sha256"], **facts, "filename": name.rpartition("/")[2], "sha256": file["sha256"]}
    return {"artifact": reference, "artifact_ref": reference, **facts, "source_path": name}
