"""Documents, and a flow that audits and exports any text that cites them, as `[a.2]` or `[b.1]`."""

import json
from pathlib import Path

import pytest

from support.flows import write_flow

ROOT = Path(__file__).parents[2]
FILLER = "The committee met on the quay and talked at length of the weather, the tides and the gulls. " * 4
PASSAGES = {
    "a": [
        "🚢🚢 𠮷 The fleet has 2 ferries, each of them named after an island.",
        "The ferries cost €38.5 million, and the chargers cost €4 million.",
        "The ferries enter service in May 2033, after trials. 渡轮将于2033年5月投入运营。",
    ],
    "b": ["The auditor puts the cost at €46.2 million, and service in May 2033.", FILLER * 70 + "The end."],
}


@pytest.fixture(scope="session")
def notes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offered") / "notes"
    folder.mkdir()
    for name, passages in PASSAGES.items():
        parts = (f"## Part {number}\n\n{text} {FILLER}" for number, text in zip("xyz", passages, strict=False))
        (folder / f"{name}.md").write_text(f"# Notes {name}\n\n" + "\n\n".join(parts), "utf-8")
    return folder


@pytest.fixture(scope="session")
def writer(tmp_path_factory):
    """`writer(exports)` is that flow's source."""

    def write(exports):
        text = "{{ text.replace('[a.', '[' + a.source_id + '.').replace('[b.', '[' + b.source_id + '.') }}"
        sections = [{"role": "summary", "heading": "Findings", "text": text}, {"role": "method", "heading": "Method"}]
        labels = json.loads((ROOT / "flows/labels.json").read_text("utf-8"))["en"]
        nodes = [
            *(
                {"id": id, "type": "call_tool", "tool": "read_file", "with": {"file_path": f"notes/{id}.md"}}
                for id in "ab"
            ),
            {"id": "audit", "type": "audit", "sections": sections, "lone_source_mark": "single source"},
            {"id": "report", "type": "compose_report", "sections": "{{ audit.sections }}", "request": "Ferries?"}
            | {"labels": labels, "needs_evidence": False},
            *([{"id": "export", "type": "export_report", "report": "{{ report }}", "prefix": "ferries"}] * exports),
        ]
        edges = [" -> ".join(node["id"] for node in nodes)]
        keys = {"id": "writer", "inputs": {"text": {"type": "string"}}, "outputs": {"report": "{{ report }}"}}
        return write_flow(tmp_path_factory.mktemp("flow"), nodes, edges, version="1.0.0", **keys)

    return write
