"""docs/export.md: its commands and its example are run, and its remedies and limits are held to the product."""

import re

import docx
import pypdfium2
import pytest

from flowrun.export import Details
from flowrun.export.composing import compose
from flowrun.export.report import all_spans, plain
from flowrun.export.system import remedy
from support.flows import flowrun
from support.manual import ROOT, commands, write_files
from support.research import web

PAGE = "docs/export.md"


def command(number, **placeholders):
    return [placeholders.get(word, word) for word in commands(PAGE)[number]]


@pytest.mark.needs_pdf
def test_a_runs_files_are_written_again(checkout):
    question = ("What will the ferries cost?", "--docs", "examples/harbour-ferry", "--effort", "quick")
    run = flowrun("deep-research", *question, cwd=checkout)
    files = {path.name: path.read_bytes() for path in (checkout / "reports").iterdir()}
    next(checkout.glob("reports/*.pdf")).unlink()

    flowrun(*command(0), cwd=checkout)
    flowrun(*command(1, RUN=re.search(r"run (\w{12})", run.stderr)[1], DIR="copy"), cwd=checkout)
    for folder in ("reports", "copy/reports"):
        assert {path.name: path.read_bytes() for path in (checkout / folder).iterdir()} == files


@pytest.mark.needs_pdf
def test_the_example_is_converted_and_no_file_is_written_over(tmp_path):
    write_files(PAGE, tmp_path)
    done = flowrun(*command(2, DIR="out"), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    styles = [paragraph.style.name for paragraph in docx.Document(tmp_path / "out/notes.docx").paragraphs]
    assert styles == ["Title", "Notice", "Heading 1", "Normal", "Quote", "Source", "Heading 1", "Bibliography"]
    with pypdfium2.PdfDocument(tmp_path / "out/notes.pdf") as pdf:
        assert "Two bulges follow the moon." in pdf[0].get_textpage().get_text_range()

    (tmp_path / "out/notes.docx").write_text("Edited.")
    assert "writes over no file" in flowrun(*command(2, DIR="out"), cwd=tmp_path).stderr
    assert (tmp_path / "out/notes.docx").read_text() == "Edited."


def test_doctor_speaks_of_pango(serve):
    site = serve(web)
    settings = {"FLOWRUN_SEARCH": "searxng", "FLOWRUN_SEARXNG_URL": site.url}
    assert "Pango" in flowrun(*command(3), env=settings).stdout


@pytest.mark.parametrize("system", ["Debian", "Fedora", "Arch", "Alpine"])
def test_the_packages_are_those_that_flowrun_asks_for(monkeypatch, system):
    [row] = [line for line in (ROOT / PAGE).read_text("utf-8").splitlines() if line.startswith(f"| {system}")]
    pango, cjk = re.findall("`(.*?)`", row)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": system.lower()})
    assert (remedy("pango").endswith(pango), remedy("Noto CJK").endswith(cjk)) == (True, True)


@pytest.mark.parametrize(("marker", "kind"), [("> ", "quotes"), ("- ", "lists")])
def test_the_limit_of_nesting(marker, kind):
    limit = int(re.search(rf"(\d+) {kind}", (ROOT / PAGE).read_text("utf-8"))[1])
    for beyond in (0, 1):
        [spans] = all_spans(compose(marker * (limit + beyond) + "Deep", Details()).body)
        assert plain(spans) == marker * beyond + "Deep"
