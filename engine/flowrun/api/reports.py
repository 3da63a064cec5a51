"""Checking an exported report, and converting any Markdown."""

import asyncio
from pathlib import Path

from flowrun.api.engine import Engine
from flowrun.api.host import FORMATS, snapshots_in
from flowrun.disk import publish
from flowrun.errors import NodeError, UsageError
from flowrun.evidence.verify import Export, Verification
from flowrun.export import Details, Format, render
from flowrun.flow.files import BadFile, decode


async def verify(engine: Engine, manifest: str | Path) -> Verification:
    """Check each file's hash and, if the run is in the engine's store, each quote against its snapshot."""
    export = Export(Path(manifest))
    try:
        record = await engine.store.run(export.run_id) if len(export.run_id) >= 12 else None
    except UsageError:
        record = None
    if record is None:
        return export.verify(None, set())
    entries = await engine.journal(record.id)
    texts = {snapshot["id"]: snapshot["document"]["text"] for snapshot in snapshots_in(entries)}
    return export.verify(texts, {entry.result.get("sha256") for entry in entries if entry.kind == "file"})


async def convert(engine: Engine, source: Path, out: Path | None = None) -> tuple[list[Path], list[str], list[str]]:
    """Write a Markdown file as PDF and DOCX, beside it or in `out`. Returns the files, warnings and failures."""
    try:
        markdown = decode(str(source), source.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}") from None
    except BadFile as error:
        raise UsageError(str(error)) from None
    files, warnings, failures = list[Path](), list[str](), list[str]()

    async def write(kind: Format) -> None:
        path = (out or source.parent) / f"{source.stem}.{kind}"
        try:
            rendered = await render(kind, markdown, Details(title=source.stem), engine.host.workers)
            publish(path, rendered.data)
        except FileExistsError:
            failures.append(f"{path} exists, and flowrun writes over no file; move it, or give another --out")
        except (NodeError, OSError) as error:
            failures.append(f"{path} was not written: {error}")
        else:
            files.append(path)
            warnings.extend(rendered.warnings)

    await asyncio.gather(*map(write, FORMATS))
    return sorted(files), list(dict.fromkeys(warnings)), sorted(failures)
