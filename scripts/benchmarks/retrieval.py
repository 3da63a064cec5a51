"""Recall and speed of retrieval, with no model.

    python scripts/benchmarks/retrieval.py DATA_DIR

DATA_DIR holds multihop/{corpus,hotpotqa,musique}.jsonl and xquad-zh/{corpus,questions}.jsonl. Each paragraph becomes
one Markdown file.
"""

import argparse
import asyncio
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

from flowrun import Engine

Rows = list[dict[str, Any]]


async def sources_for(question: str, folder: Path, engine: Engine) -> list[str]:
    """The files that a real quick run reads. It is paused once it has, as the rest is not measured here."""
    result = await engine.run("deep-research", {"request": question, "effort": "quick"}, docs=folder, review="read")
    assert result.sources <= 12
    calls = [entry.result for entry in await engine.journal(result.run_id) if entry.kind == "tool"]
    return [call["source"]["location"] for call in calls if call["source"]]


def load(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_files(paragraphs: Rows, folder: Path) -> Path:
    folder.mkdir()
    for row in paragraphs:
        heading = f"# {row['title']}\n\n" if "title" in row else ""
        (folder / f"{row['id']}.md").write_text(heading + row["text"], "utf-8")
    return folder


@contextmanager
def timed(label: str) -> Iterator[None]:
    """CPU time includes the child processes that ended meanwhile."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    print(f"{label}: {time.perf_counter() - wall:.2f} s ({sum(os.times()[:4]) - cpu:.2f} s of CPU)", flush=True)


@asynccontextmanager
async def opened(folder: Path) -> AsyncIterator[Engine]:
    async with Engine(home=folder.parent / "home", provider="", model="") as engine:
        await engine.host.library([str(folder)]).refresh()
        yield engine


async def time_index(folder: Path, files: int) -> None:
    for label in (f"Index {files:,} files", "The same again, unchanged"):
        with timed(label):
            async with opened(folder):
                pass


async def recall(label: str, folder: Path, questions: Rows) -> None:
    shares = []
    async with opened(folder) as engine:
        started = time.perf_counter()
        for row in questions:
            found = {Path(name).stem for name in await sources_for(row["question"], folder, engine)}
            shares.append(len(found & set(row["gold"])) / len(row["gold"]))
        each = (time.perf_counter() - started) / len(questions)
    print(f"Recall, {label}: {mean(shares):.3f} ({len(questions)} questions, {each * 1000:.0f} ms each)", flush=True)


async def main(data: Path, scratch: Path) -> None:
    paragraphs = load(data / "multihop/corpus.jsonl")
    english = write_files(paragraphs, scratch / "english")
    await time_index(english, len(paragraphs))
    await recall("HotpotQA", english, load(data / "multihop/hotpotqa.jsonl"))
    await recall("MuSiQue", english, load(data / "multihop/musique.jsonl"))
    chinese = write_files(load(data / "xquad-zh/corpus.jsonl"), scratch / "chinese")
    await recall("Chinese XQuAD", chinese, load(data / "xquad-zh/questions.jsonl"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(arguments.data, Path(scratch)))
