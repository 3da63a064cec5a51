"""Nodes that audit a report, put it together, and export it."""

from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any

from flowrun.errors import NodeError
from flowrun.evidence.verify import seal
from flowrun.export import CitedPassage, Details, Format, safe_markdown
from flowrun.flow.declare import Outputs, node_type
from flowrun.flow.schemas import violations
from flowrun.nodes.asking import choose_model
from flowrun.nodes.files import Written, save_document, save_text
from flowrun.nodes.reading import evidence_of
from flowrun.run.interpreter import Step
from flowrun.run.journal import spending
from flowrun.run.state import StepError
from flowrun.store import RunRecord

Sections = Annotated[
    list[dict[str, Any]],
    "In order, each with a `heading` and Markdown `text`. It may have `evidence`, the passages that it was written "
    "from; a `role`: title, summary, notes, method or limitations; `own_columns`, the table columns that hold the "
    "run's own ratings; `gaps`, which the limitations list; and in place of text, `ratings`: a table of the run's own "
    "marks, header first. Gaps and a rating's first cell are plain text, and lose whatever needs a source.",
]
_TEXTS = {"type": "array", "items": {"type": "string"}}
_CLAIMS = {"type": "array", "items": {"type": "object", "required": ["claim", "status", "passages"]}}
_SECTIONS = {
    "items": {
        "properties": {
            **{key: {"type": "string"} for key in ("heading", "text", "otherwise")},
            **dict.fromkeys(("claims", "failed"), _CLAIMS),
            **dict.fromkeys(("evidence", "own_columns", "gaps"), _TEXTS),
            "ratings": {"type": "array", "items": _TEXTS | {"minItems": 1}},
            "role": {"enum": ["title", "summary", "notes", "method", "limitations"]},
        }
    }
}
_REPORT_FILES = ("md", "pdf", "docx")
_DOCUMENTS: dict[str, Format] = {"pdf": "pdf", "docx": "docx"}
# The audit files: each one's suffix, its output of compose_report, and the output that gives its path.
_AUDIT_FILES = {
    "sources.json": ("source_ledger", "source_ledger_path"),
    "claims.json": ("claim_evidence_matrix", "claim_matrix_path"),
    "iterations.json": ("iteration_log", "iteration_log_path"),
}


def _check_sections(sections: list[dict[str, Any]]) -> None:
    if problems := violations(sections, _SECTIONS):
        raise NodeError(f"sections{problems[0]}")


@node_type(
    "audit",
    outputs={"sections": "The same sections, holding only what passed, each with its claims."},
    needs=("model",),
)
async def audit(
    step: Step,
    *,
    sections: Sections,
    request: Annotated[str, "The user's request, whose own figures need no source."] = "",
    policy: Annotated[dict[str, Any] | None, "`figures`: cited or free. `uncited`: analysis or reject."] = None,
    system: Annotated[str, "Standing instructions for the three prompts."] = "",
    judge: Annotated[str, "Asks whether passages support statements. Blank: code checks alone."] = "",
    judging: Annotated[bool, "False turns the judge off."] = True,
    repair: Annotated[str, "Asks for failed statements to be mended. Blank: they are left out."] = "",
    rewrite: Annotated[str, "Asks for a section that lost over a fifth to be written again."] = "",
    lone_source_mark: Annotated[str, "Marks each claim of the summary that has one source."] = "",
) -> Outputs:
    """Check every statement against the stored passages, mend what fails, and leave out what still does."""
    from flowrun.evidence.audit import Checker, Policy
    from flowrun.evidence.report import escape_label
    from flowrun.nodes.auditing import Auditor

    _check_sections(sections)
    evidence = evidence_of(step)
    checker = Checker(evidence.passages, request, Policy.from_json(policy or {}))
    mark = escape_label(lone_source_mark)
    judge = judge if judging else ""
    auditor = Auditor(checker, evidence, await choose_model(step), system, judge, repair, rewrite, mark)
    return {"sections": await step.concurrently(sections, auditor.audit)}


@node_type(
    "compose_report",
    outputs={
        "report_markdown": "The report, with numbered citations and its references.",
        "source_ledger": "Every source that was read.",
        "claim_evidence_matrix": "Every claim, with its status and quotes.",
        "iteration_log": "The rounds that log_round ended.",
        "cover": "What the PDF and DOCX add: the title block and the cited passages.",
    },
)
async def compose_report(
    step: Step,
    *,
    sections: Sections,
    request: Annotated[str, "The user's request."],
    labels: Annotated[dict[str, Any], "The words that code adds, in the report's language."],
    language: Annotated[str, "Such as en or zh. Blank: guessed from the script."] = "",
    effort: Annotated[str, "Shown in the title block."] = "",
    needs_evidence: Annotated[bool, "Fail if no claim that rests on a passage is left."] = True,
) -> Outputs:
    """Join audited sections. Code adds the references, and the journal's facts to the method and the limitations."""
    from flowrun.evidence.report import Record, Report

    _check_sections(sections)
    if unaudited := [each.get("heading") for each in sections if "claims" not in each and each.get("text")]:
        raise NodeError(f'the section "{unaudited[0]}" has not been audited; pass it through an audit node')
    evidence, choice = evidence_of(step), await choose_model(step)
    rounds = [entry.result for entry in step.history("round")]
    warnings = {entry.result["text"]: entry.result["loss"] for entry in step.history("warning", "failure")}
    searches = len({query for each in rounds for query in each["queries"]})
    losses = Counter(loss for loss in warnings.values() if loss)
    record = Record(request, choice.model if choice else "", len(rounds), searches, losses)
    report = Report(sections, evidence, labels, record)
    claims = report.claim_matrix()
    if needs_evidence and not report.evidenced:
        raise StepError("", "no sentence of the draft is borne out by the sources, so no report was written")
    for claim in claims:
        if "reason" in claim:
            await step.warn(f"The audit {claim['status']} claim {claim['claim_id']}: {claim['reason']}")
    cover = {"language": language, "question": request, "facts": report.facts(effort), "evidence": report.appendix()}
    return {
        "report_markdown": safe_markdown(report.markdown),
        "source_ledger": report.source_ledger(),
        "claim_evidence_matrix": claims,
        "iteration_log": rounds,
        "cover": cover,
    }


@node_type(
    "export_report",
    needs=("out", "pdf", "docx"),
    outputs={
        "run_id": "The run's id.",
        **{f"{kind}_path": f"The path of the .{kind} file." for kind in _REPORT_FILES},
        **{f"{kind}_sha256": "Its hash, and its id in the store." for kind in _REPORT_FILES},
        **{key: f"The path of the .{suffix} file." for suffix, (_, key) in _AUDIT_FILES.items()},
        "warnings_path": "The path of the .warnings.json file.",
        "manifest_path": "The path of the .manifest.json file.",
        "manifest": "The manifest.",
        "status": "For each of md, pdf and docx: written, or why not.",
        "warnings": "The run's warnings.",
    },
)
async def export_report(
    step: Step,
    *,
    report: Annotated[dict[str, Any], "The outputs of compose_report."],
    prefix: Annotated[str, "The files are PREFIX-TIMESTAMP.md and so on, inside the output folder."],
    settings: Annotated[dict[str, Any] | None, "Recorded in the manifest."] = None,
) -> Outputs:
    """Write the report as Markdown, PDF and DOCX, its four audit files, and last a manifest of them all."""
    if missing := [key for key in compose_report.outputs if key not in report]:
        raise NodeError(f'the report lacks "{missing[0]}"; give all the outputs of compose_report')
    run = await step.note("manifest", await _run_facts(step, settings or {}))
    stem = f"{prefix}-{run['generated_at'].replace(':', '-').replace('.', '-')}"
    markdown, cover = report["report_markdown"], report["cover"]
    details = Details(
        language=cover["language"],
        question=cover["question"],
        date=run["generated_at"],
        facts=tuple(map(tuple, cover["facts"])),
        evidence=tuple(CitedPassage(**passage) for passage in cover["evidence"]),
    )
    texts = {"md": markdown} | {suffix: report[key] for suffix, (key, _) in _AUDIT_FILES.items()}

    async def write(branch: Step, suffix: str) -> Written:
        if suffix in _DOCUMENTS:
            return await save_document(branch, _DOCUMENTS[suffix], f"{stem}.{suffix}", markdown, details, vital=False)
        return await save_text(branch, f"{stem}.{suffix}", texts[suffix])

    suffixes = [*_REPORT_FILES, *_AUDIT_FILES]
    files = dict(zip(suffixes, await step.concurrently(suffixes, write), strict=True))
    warnings = list(dict.fromkeys(entry.result["text"] for entry in step.history("warning", "failure")))
    files["warnings.json"] = await save_text(step, f"{stem}.warnings.json", warnings)
    manifest = _manifest(run, files)
    written = await save_text(step, f"{stem}.manifest.json", manifest)
    outputs = {key: manifest.get(key) for key in export_report.outputs}
    return outputs | {
        "manifest_path": written["file_path"],
        "manifest": manifest,
        "status": manifest["model_export_status"],
        "warnings": warnings,
    }


async def _run_facts(step: Step, settings: dict[str, Any]) -> dict[str, Any]:
    record, choice = step.use(RunRecord), await choose_model(step)
    total, by_node = spending(step.attempt.journal.entries)
    return {
        "run_id": record.id,
        "generated_at": datetime.now(UTC).isoformat(timespec="microseconds"),
        "bundle": {"id": record.flow, "version": record.version, "sha256": record.bundle_sha256},
        "inputs": record.inputs,
        "settings": settings,
        "model": choice and asdict(choice),
        "usage": asdict(total),
        "usage_by_node": {node: asdict(used) for node, used in sorted(by_node.items())},
        "cost": total.cost,
    }


def _manifest(run: dict[str, Any], files: dict[str, Written]) -> dict[str, Any]:
    """Beside flowrun's own keys it has those of AbstractFlow's deep-research, which its readers expect."""
    written = {suffix: file for suffix, file in files.items() if "error" not in file}
    manifest = run | {"research_run_manifest": {key: run[key] for key in ("run_id", "bundle", "inputs", "model")}}
    for kind in _REPORT_FILES:
        facts = {"path": "file_path", "bytes": "bytes", "sha256": "sha256", "content_type": "content_type"}
        manifest |= {f"{kind}_{key}": written.get(kind, {}).get(fact) for key, fact in facts.items()}
    manifest |= {key: written[suffix]["file_path"] for suffix, (_, key) in _AUDIT_FILES.items()}
    manifest["warnings_path"] = written["warnings.json"]["file_path"]
    manifest["model_export_status"] = {kind: files[kind].get("error", "written") for kind in _REPORT_FILES}
    manifest["files"] = [
        {"path": file["file_path"], **{key: file[key] for key in ("bytes", "sha256", "content_type")}}
        for file in written.values()
    ]
    return manifest | {"seal": seal(manifest)}


NODE_TYPES = (audit, compose_report, export_report)
