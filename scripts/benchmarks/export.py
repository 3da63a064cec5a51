"""Export: is any text lost, and how long does it take?

    python scripts/benchmarks/export.py DATA_DIR [--only text|time]

DATA_DIR holds `commonmark.json` (the spec's examples) and `reports/*.md`. Exits 1 if anything crashes or loses text.
"""

import argparse
import asyncio
import json
import random
import re
import resource
import statistics
import sys
import time
import unicodedata
from collections import Counter
from html import unescape
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pypdfium2
from markdown_it import MarkdownIt

from flowrun.export import CitedPassage, Details, Format, prepare, render, safe_markdown
from flowrun.workers import Workers

FORMATS: tuple[Format, ...] = ("pdf", "docx")


def text_of_markup(markup: str) -> str:
    return unescape(re.sub(r"<[^>]*>", "", markup))


def text_of(format: Format, data: bytes) -> str:
    if format == "docx":
        return text_of_markup(ZipFile(BytesIO(data)).read("word/document.xml").decode())
    with pypdfium2.PdfDocument(data) as document:
        # PDFium gives U+FFFE for a hyphen at a line's end.
        return "".join(page.get_textpage().get_text_range() for page in document).replace("\ufffe", "-")


def lost(expected: str, found: str) -> str:
    """Every visible character must be there as often as it was, and the letters in their order."""
    expected, found = ("".join(unicodedata.normalize("NFKC", text).split()) for text in (expected, found))
    if missing := Counter(expected) - Counter(found):
        return "".join(missing.elements())
    rest = iter(found)
    return next(
        (expected[i : i + 30] for i, letter in enumerate(expected) if letter.isalpha() and letter not in rest), ""
    )


def cases(data: Path) -> list[tuple[str, str, str]]:
    """Name, Markdown, and the text that it stands for: by the spec's own HTML, or by a plain CommonMark parser."""
    examples = json.loads((data / "commonmark.json").read_text("utf-8"))
    found, without_html = [], MarkdownIt("js-default")
    for number, example in enumerate(examples, 1):
        markdown, html = example["markdown"], example["html"]
        # Export shows raw HTML as text, so the tags must be there too, and Markdown inside them is formatting.
        if MarkdownIt().render(markdown) != MarkdownIt("commonmark", {"html": False}).render(markdown):
            html = without_html.render(markdown)
        found.append((f"example {number}", markdown, text_of_markup(html)))
    for path in sorted((data / "reports").glob("*.md")):
        markdown = path.read_text("utf-8")
        # Formulas become drawings, `[n]` before a reference becomes numbering, and `**` in Chinese becomes bold.
        prose = re.sub(r"\\\[.*?\\\]|\\\(.*?\\\)|^\[\d+\]", "", markdown, flags=re.S | re.M)
        found.append((path.name, markdown, text_of_markup(without_html.render(prose)).replace("**", "")))
    return found


async def check_text(data: Path) -> bool:
    workers, all_cases, faults = Workers(2), cases(data), Counter[str]()
    for name, markdown, expected in all_cases:
        results = await asyncio.gather(
            *(render(f, markdown, Details(), workers) for f in FORMATS), return_exceptions=True
        )
        for format, result in zip(FORMATS, results, strict=True):
            if isinstance(result, BaseException):
                fault = f"crashed: {result}"
            elif missing := lost(expected, text_of(format, result.data)):
                fault = f"lost {missing!r}"
            else:
                continue
            faults[format] += 1
            print(f"{name}, {format}: {fault}")
        safe = safe_markdown(markdown)
        if safe_markdown(safe) != safe or (
            safe != markdown and lost(expected, text_of_markup(MarkdownIt().render(safe)))
        ):
            faults["md"] += 1
            print(f"{name}, md: {safe!r}")
    await workers.aclose()
    for format in (*FORMATS, "md"):
        print(f"{format}: {len(all_cases) - faults[format]} of {len(all_cases)} with no crash and no text lost")
    return not faults


def generated(data: Path, words: int, rows: int) -> tuple[str, Details]:
    """A cited report made of the English reports' words, with a table and an appendix."""
    chance = random.Random(words)
    stock = re.findall(r"\b[a-z]+\b", " ".join(path.read_text("utf-8") for path in sorted(data.glob("reports/en_*"))))

    def phrase(length: int) -> str:
        return " ".join(chance.choices(stock, k=length)).capitalize()

    def sentences(count: int) -> str:
        return " ".join(f"{phrase(20)} [{chance.randint(1, 12)}]." for _ in range(count))

    parts = [f"# {phrase(8)}"]
    for _ in range(words // 300):
        parts += [f"## {phrase(4)}", sentences(4), sentences(4), f"### {phrase(3)}", sentences(4)]
        parts.append("\n".join(f"- {sentences(1)}" for _ in range(3)))
    table = [f"| {n} | {phrase(2)} | {chance.random():.1%} | {phrase(6)} | [{n % 12 + 1}] |" for n in range(rows)]
    parts += ["\n".join(["| No. | Name | Share | Note | Source |", "|--:|---|--:|---|---|", *table]), "## References"]
    parts += [f"{n}. **{phrase(6)}**. <https://example.org/{n}>. `src_{n:08x}`" for n in range(1, 13)]
    evidence = tuple(CitedPassage(n, f"src_{n:08x}.1", phrase(6), "p. 1", phrase(60)) for n in range(1, 13))
    return "\n\n".join(parts), Details(question=phrase(15), date="2025-01-01", evidence=evidence)


async def export_both(markdown: str, details: Details, prepared: bool) -> tuple[float, float]:
    """Wall seconds of the two renders, and CPU seconds of their new workers from start to end."""
    before, workers = resource.getrusage(resource.RUSAGE_CHILDREN), Workers(2)
    if prepared:
        await asyncio.gather(*(prepare(format, workers) for format in FORMATS))
    start = time.perf_counter()
    await asyncio.gather(*(render(format, markdown, details, workers) for format in FORMATS))
    wall = time.perf_counter() - start
    await workers.aclose()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


async def measure(data: Path) -> None:
    chinese = max(data.glob("reports/zh_*"), key=lambda path: path.stat().st_size)
    # From small to large, because the system reports the peak of the largest child so far.
    jobs = [
        ("3,000 words, new workers", *generated(data, 3000, 10), False, 5),
        ("3,000 words, prepared workers", *generated(data, 3000, 10), True, 5),
        ("longest Chinese report, new workers", chinese.read_text("utf-8"), Details(), False, 5),
        ("30,000 words and 1,000 rows, new workers", *generated(data, 30_000, 1000), False, 1),
    ]
    print("| Both formats (median) | Wall, s | CPU with imports, s | Largest worker, MB |\n|---|--:|--:|--:|")
    for name, markdown, details, prepared, repeats in jobs:
        runs = [await export_both(markdown, details, prepared) for _ in range(repeats)]
        wall, cpu = map(statistics.median, zip(*runs, strict=True))
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--only", choices=("text", "time"))
    arguments = parser.parse_args()
    if arguments.only != "text":
        asyncio.run(measure(arguments.data))
    return 0 if arguments.only == "time" or asyncio.run(check_text(arguments.data)) else 1


if __name__ == "__main__":
    sys.exit(main())
