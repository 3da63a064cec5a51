"""The same bytes wherever the worker runs, and a remedy where the machine lacks something."""

import asyncio
import ctypes
import ctypes.util
from contextlib import aclosing

import pytest

from flowrun.export import CitedPassage, Details, ExportUnavailable, diagnose, pdf_problem, prepare, render
from flowrun.workers import Workers

REPORT = """\
# Tides 潮汐

The moon pulls [1]: 直接 הגאות المد ∀ ⌘ ก, $\\left(\\frac{m}{r^3}\\right)$.

```mermaid
flowchart LR
A[Moon 月] --> B{Sea}
```

| a | b |
|---|---|
| 1 | `2` |

## References

1. <https://example.org/a> <https://example.org/b>
"""
DETAILS = {"date": "2025-03-04T10:00:00", "evidence": (CitedPassage(1, "src_1.1", "Almanac", "p. 1", "Words."),)}


def in_new_workers(job):
    async def run():
        async with aclosing(Workers(2)) as workers:
            return await job(workers)

    return asyncio.run(run())


@pytest.mark.needs_pdf
def test_bytes_repeat_in_any_process(pdf, word, monkeypatch, tmp_path):
    for used in (pdf, word):
        used(
            '# 别的文件\n\n*Another* **document** $\\text{}$\n\n```mermaid\npie\n"A": 1\n```',
            language="ja",
        )
    expected = [used(REPORT, **DETAILS).data for used in (pdf, word)]

    monkeypatch.chdir(tmp_path)
    for name, value in {
        "PYTHONHASHSEED": "7",
        "TZ": "Asia/Kathmandu",
        "LC_ALL": "ja_JP.UTF-8",
        "LANGUAGE": "ko:th",
        "SOURCE_DATE_EPOCH": "1234567890",
    }.items():
        monkeypatch.setenv(name, value)
    fresh = in_new_workers(
        lambda w: asyncio.gather(*(render(f, REPORT, Details(**DETAILS), w) for f in ("pdf", "docx")))
    )
    assert [rendered.data for rendered in fresh] == expected


async def everything(workers):
    with pytest.raises(ExportUnavailable) as raised:
        await render("pdf", "Text", Details(), workers)
    assert await prepare("pdf", workers) == str(raised.value)
    assert await prepare("docx", workers) is None
    return str(raised.value), await diagnose(workers), await render("docx", REPORT, Details(), workers)


def test_without_pango_the_pdf_names_the_remedy_and_the_docx_is_written(monkeypatch, tmp_path):
    # What importing WeasyPrint does on such a machine. Workers take this process's path.
    (tmp_path / "weasyprint.py").write_text("print('advice'); raise OSError('cannot load library')")
    monkeypatch.syspath_prepend(tmp_path)
    problem, checks, docx = in_new_workers(everything)
    assert "Pango" in problem
    assert checks == [("Pango", False, problem)]
    assert "Diagram 1 is shown as its source" in docx.warnings[0]


@pytest.mark.needs_pdf
def test_without_fonts_there_is_a_remedy_and_no_crash(monkeypatch, tmp_path):
    (tmp_path / "fonts.conf").write_text(
        f"<fontconfig><dir>{tmp_path}</dir><cachedir>{tmp_path}</cachedir></fontconfig>"
    )
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))
    problem, checks, docx = in_new_workers(everything)
    assert "needs fonts" in problem
    assert checks[-1] == ("Fonts", False, problem)
    assert docx.data.startswith(b"PK")


@pytest.mark.parametrize(
    ("system", "release", "command"),
    [
        ("linux", {"ID": "ubuntu", "ID_LIKE": "debian"}, "apt install libpango-1.0-0"),
        ("linux", {"ID": "fedora"}, "dnf install pango"),
        ("linux", {"ID": "nixos"}, "install Pango"),
        ("win32", {}, "MSYS2"),
    ],
)
def test_the_quick_check_gives_this_platforms_command(monkeypatch, system, release, command):
    def refuse(name):
        raise OSError(name)

    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", refuse)
        patch.setattr(ctypes.util, "find_library", lambda name: None)
        patch.setattr("platform.freedesktop_os_release", lambda: release)
        patch.setattr("sys.platform", system)
        problem = pdf_problem()
    assert command in problem


@pytest.mark.needs_pdf
def test_a_machine_that_has_everything_reports_no_problem():
    assert pdf_problem() is None
    assert in_new_workers(lambda workers: prepare("pdf", workers)) is None
