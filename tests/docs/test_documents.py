"""docs/documents.md: its command, and its tables held against the product."""

import json
import re

from flowrun.evidence.readers import SUFFIXES, blocks, file, formats, pdf, xlsx
from flowrun.evidence.readers import json as json_reader
from flowrun.evidence.retrieval import folders
from support.flows import flowrun
from support.manual import ROOT, commands

PAGE = "docs/documents.md"


def rows(heading):
    """The cells of the table under a heading, without its header."""
    section = (ROOT / PAGE).read_text("utf-8").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")][1:]


def test_the_command_reads_the_folder_and_warns_of_just_what_the_page_says(checkout):
    folder = checkout / "examples/harbour-ferry"
    named = [text for text, warns in rows("What is skipped") if warns == "yes"]
    warned = [f"old{suffix}" for suffix in re.findall(r"`(\.\w+)`", " ".join(named))]
    silent = [".env", "~$draft.docx", "node_modules/a.md", "package-lock.json", "run.md", "run.manifest.json", "a.py"]
    (folder / "node_modules").mkdir()
    for name in [*warned, *silent, "damaged.docx", "../outside.md"]:
        (folder / name).write_text('"The electric ferries will cost €99 million."', "utf-8")
    (folder / "link.md").symlink_to(folder.parent / "outside.md")

    [command] = commands(PAGE)
    run = flowrun(*command, cwd=checkout)
    assert run.returncode == 0, run.stderr
    assert "€46.2 million" in run.stdout and "€99 million" not in run.stdout
    assert "harbour-ferry/business-case.md" in run.stdout
    [warnings] = checkout.glob("reports/*.warnings.json")
    said = json.dumps(json.loads(warnings.read_text("utf-8")))
    assert set(re.findall(r"harbour-ferry/([^:]+):", said)) == {*warned, "damaged.docx", "link.md"}


def test_a_path_with_nothing_to_read_is_bad_usage(tmp_path):
    [command] = commands(PAGE)
    run = flowrun(*command, cwd=tmp_path)
    assert (run.returncode, "no such file or folder" in run.stderr) == (2, True)


def test_the_formats_are_those_that_are_read():
    assert {suffix.strip("`") for row in rows("Formats") for suffix in row[1].split()} == SUFFIXES


def test_the_limits_are_those_in_force():
    stated = dict(rows("Limits"))
    del stated["Time to read one file"]
    million = 1_000_000
    unpacked = f"an Office file may unpack to {file.MAX_INFLATED_BYTES // million} MB"
    assert stated == {
        "Documents in a run": f"{folders.MAX_FILES:,}",
        "A PDF or Office file": f"{formats.MAX_BYTES // million} MB; {unpacked}",
        "Any other file": f"{2 * blocks.MAX_CHARACTERS // million} MB",
        "Text in one document": f"{blocks.MAX_CHARACTERS // million} million characters",
        "PDF pages": f"{pdf.MAX_PAGES:,}",
        "Workbook cells": f"{xlsx.MAX_CELLS // million} million",
        "JSON nesting": f"{json_reader.MAX_DEPTH} levels",
    }
