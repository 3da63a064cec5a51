"""Nodes that write files. Nothing else does, and these only inside the output folder."""

import asyncio
import json
import mimetypes
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from flowrun.bundle.bundle import sha256_of
from flowrun.disk import publish
from flowrun.errors import Halt, NodeError
from flowrun.export import Details, Format, Rendered, render
from flowrun.flow.data import plain
from flowrun.flow.declare import node_type
from flowrun.flow.files import BadFile, check_name
from flowrun.run.interpreter import Step
from flowrun.run.journal import digest
from flowrun.workers import Workers

CONTENT_TYPES = {
    ".md": "text/markdown",
    ".json": "application/json",
    ".pdf": "application/pdf",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}

FilePath = Annotated[str, "A path inside the output folder."]
Markdown = Annotated[str, "Markdown."]
Title = Annotated[str, "Used if the Markdown has no title."]
Written = dict[str, Any]
_WRITTEN = {
    "file_path": "Its path inside the output folder.",
    "bytes": "Its size.",
    "sha256": "Its hash, which is also the id of the copy in the store.",
    "content_type": "Its media type.",
}


@dataclass(frozen=True)
class OutputFolder:
    path: str  # blank if the run's files are only stored

    async def put(self, name: str, data: bytes, replaceable: set[str]) -> None:
        if not self.path:
            return
        path = Path(self.path, name)
        if not path.parent.resolve().is_relative_to(Path(self.path).resolve()):
            raise NodeError(f"{name} would lead out of the output folder through a link")
        try:
            await asyncio.to_thread(publish, path, data, replaceable)
        except FileExistsError:
            raise Halt(
                f"{path} exists, and flowrun writes over no file; move it, or resume with another --out"
            ) from None
        except OSError as error:
            raise Halt(f"cannot write {path}: {error.strerror}; mend that, or resume with another --out") from None


async def save(
    step: Step, name: str, content: Any, make: Callable[[], Awaitable[Rendered]], vital: bool = True
) -> Written:
    """Store and publish a file. `content` is what decides its bytes.

    If one that is not `vital` cannot be made, the result has its `error`, and `flowrun export` will try again.
    """
    folder, journal = step.use(OutputFolder), step.attempt.journal
    try:
        name = check_name(name)
    except BadFile as error:
        raise NodeError(str(error)) from None

    async def write() -> Written:
        try:
            made = await make()
        except NodeError as error:
            if vital:
                raise
            return {"file_path": name, "error": str(error), "warnings": [f"{name} was not written: {error}"]}
        if journal.lease:
            await journal.store.put_blob(made.data)
        # A run may write over what it wrote itself, which is still in the store.
        await folder.put(name, made.data, journal.versions_of(name))
        suffix = Path(name).suffix.lower()
        kind = CONTENT_TYPES.get(suffix) or mimetypes.types_map.get(suffix, "application/octet-stream")
        facts = {"file_path": name, "bytes": len(made.data), "sha256": sha256_of(made.data), "content_type": kind}
        return facts | {"warnings": list(made.warnings)}

    written: Written = await step.effect("file", [name, digest(plain(content)[0])], write, label=name, local=True)
    for warning in written["warnings"]:
        await step.warn(warning)
    return {key: value for key, value in written.items() if key != "warnings"}


async def save_text(step: Step, name: str, content: Any) -> Written:
    """Text as it is; anything else as indented JSON."""

    async def make() -> Rendered:
        text = content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False) + "\n"
        return Rendered(text.encode(errors="replace"))

    return await save(step, name, content, make)


async def save_document(
    step: Step, kind: Format, name: str, markdown: str, details: Details, vital: bool = True
) -> Written:
    if not name.lower().endswith(f".{kind}"):
        raise NodeError(f'the path must end in ".{kind}", and "{name}" does not')
    workers = step.use(Workers)
    return await save(step, name, [markdown, asdict(details)], lambda: render(kind, markdown, details, workers), vital)


@node_type("write_file", outputs=_WRITTEN, needs=("out",))
async def write_file(
    step: Step, *, file_path: FilePath, content: Annotated[Any, "Text is written as it is, the rest as JSON."]
) -> Written:
    """Write a UTF-8 file. It never replaces one that this run did not write."""
    return await save_text(step, file_path, content)


@node_type("write_pdf", outputs=_WRITTEN, needs=("out", "pdf"))
async def write_pdf(step: Step, *, file_path: FilePath, content: Markdown, title: Title = "") -> Written:
    """Write Markdown as a PDF."""
    return await save_document(step, "pdf", file_path, content, Details(title=title))


@node_type("write_docx", outputs=_WRITTEN, needs=("out", "docx"))
async def write_docx(step: Step, *, file_path: FilePath, content: Markdown, title: Title = "") -> Written:
    """Write Markdown as a Word document."""
    return await save_document(step, "docx", file_path, content, Details(title=title))


NODE_TYPES = (write_file, write_pdf, write_docx)
