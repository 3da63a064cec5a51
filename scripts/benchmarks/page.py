"""How often the web page ties a citation to its own statement, and how long that takes.

    python scripts/benchmarks/page.py DATA_DIR

DATA_DIR holds `reports/*.md`. Every sentence and table cell of each is given a passage of its own, all in one source,
so that the reader sees only `[1]`. Exits 1 if any citation leads to another statement's passage.
"""

import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flowrun.evidence.audit import edit, inline, present, statements
from flowrun.export import Details, safe_markdown
from flowrun.export.composing import compose
from flowrun.gateway.page.claims import Claim, Quote, Ties
from flowrun.gateway.page.markup import Markup

SOURCE = "src_00000000"


def prepare(markdown: str) -> tuple[str, list[Claim], list[str]]:
    """The reader's Markdown, its claims, and the claim that each citation should lead to."""
    markdown = re.sub(r"\[\^?\d[\d,– -]*\]", "", markdown)
    due = [each for each in statements(markdown) if each.kind in ("sentence", "cell") and re.search(r"\w", each.plain)]
    markdown = edit(markdown, {each: inline.cite(each.text, (f"{SOURCE}.{n}",)) for n, each in enumerate(due, 1)})
    claims, expected = [], []
    for number, each in enumerate(each for each in statements(markdown) if each.citations):
        words = f"{each.context}: {each.plain}" if each.context else each.plain
        quote = Quote(source_id=SOURCE, quote="", start=number, end=number, where="")
        claims.append(Claim(claim_id=f"c{number}", claim=words, status="checked", checks=[], evidence=[quote]))
        expected += [f"c{number}"] * len(re.findall(r"(?:\[src_[\d.]+\] *)+", each.text))
    return safe_markdown(present(markdown, lambda _: 1)), claims, expected


def ties_in(tree: Any) -> Iterator[str | None]:
    if not isinstance(tree, str):
        yield from [tree[1].get("data-claim")] if tree[1].get("class") == "citation" else ()
        yield from (found for child in tree[2:] for found in ties_in(child))


def show(markdown: str, claims: list[Claim]) -> tuple[list[str | None], float]:
    started = time.process_time()
    report = compose(f"{markdown}\n\n## References\n\n1. The source\n", Details())
    tree = Markup(Ties(report, claims, {1: SOURCE}), {}).article(report)
    return list(ties_in(tree)), time.process_time() - started


def main(folder: Path) -> int:
    texts = [path.read_text("utf-8") for path in sorted(folder.glob("reports/*.md"))]
    counts, seconds = Counter[str](), []
    for text in texts:
        markdown, claims, expected = prepare(text)
        found, spent = show(markdown, claims)
        seconds.append(spent)
        if len(found) != len(expected):  # some stand in a link or a formula, where they are not shown as citations
            counts["reports not compared"] += 1
            continue
        pairs = zip(found, expected, strict=True)
        counts.update("right" if tie == own else "wrong" if tie else "untied" for tie, own in pairs)
    print(f"{len(texts)} reports: {dict(counts)}")
    print(f"CPU a report: median {statistics.median(seconds) * 1000:.0f} ms, most {max(seconds) * 1000:.0f} ms")
    markdown, claims, _ = prepare("\n\n".join(texts))
    print(f"All as one ({len(markdown):,} characters, {len(claims):,} claims): {show(markdown, claims)[1]:.2f} s")
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
