import asyncio
import os

import pytest

from flowrun.errors import NodeError, UsageError
from flowrun.evidence.retrieval import Indexed

pytestmark = pytest.mark.anyio

FILES = {"fares.md": "# Fares\n\nA return ticket costs six euros.", "fleet/tern.txt": "The Tern was built in 1994."}


def names(matches):
    return [match.name for match in matches]


async def test_search_then_read(library, folder):
    docs = library(folder(FILES))
    assert await docs.refresh() == Indexed(2, 2, ())
    (match,) = await docs.search(["How much are tickets?"], 5)
    assert (match.name, match.title, match.preview) == ("docs/fares.md", "Fares", "A return ticket costs six euros.")
    assert names(await docs.listing(5)) == ["docs/fares.md", "docs/fleet/tern.txt"]
    for name in ("docs/fleet/tern.txt", "fleet/tern.txt", "./fleet\\tern.txt", str(folder({}) / "fleet/tern.txt")):
        full, document = await docs.read(name)
        assert (full, document.text) == ("docs/fleet/tern.txt", "The Tern was built in 1994.")


async def test_only_what_changed_is_read_again(library, folder):
    root = folder(FILES)
    await library(root).refresh()
    assert await library(root).refresh() == Indexed(2, 0, ())
    before = (root / "fares.md").stat()
    folder({"fares.md": FILES["fares.md"].replace("six", "ten"), "new.md": "A gull."})
    os.utime(root / "fares.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (root / "fleet/tern.txt").unlink()
    docs = library(root)
    assert await docs.refresh() == Indexed(2, 3, ())
    assert await docs.search(["Tern", "six"], 5) == []
    assert "ten euros" in (await docs.read("fares.md"))[1].text


async def test_an_unreadable_file_is_named_on_every_run(library, folder):
    root = folder({**FILES, "broken.docx": "not a zip", "old.doc": "x", "logo.png": "x"})
    for _ in range(2):
        broken, old = (await library(root).refresh()).skipped
        assert broken.startswith("docs/broken.docx: damaged")
        assert old.startswith("docs/old.doc: unknown format")
    with pytest.raises(NodeError, match=r"docs/broken\.docx: damaged"):
        await library(root).read("broken.docx")


async def test_what_is_not_the_users_evidence_is_never_read(library, folder, tmp_path):
    kept_out = [
        ".env",
        ".notes.md",
        ".git/a.md",
        "node_modules/a.md",
        "env/a.md",
        "out/run-1.md",
        "out/run-1.claims.json",
    ]
    marks = {"env/pyvenv.cfg": "", "out/run-1.manifest.json": "{}", "out/run-10.md": "A gull."}
    root = folder({**FILES, **dict.fromkeys(kept_out, "password"), **marks})
    outside = folder({"x.md": "password"}, "outside")
    (root / "link.md").symlink_to(outside / "x.md")
    (root / "linked").symlink_to(outside)
    (root / "inner.md").symlink_to(root / ".env")
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe.md")
    docs = library(root)
    assert names(await docs.listing(99)) == ["docs/fares.md", "docs/fleet/tern.txt", "docs/out/run-10.md"]
    escapes = ["../outside/x.md", "docs/../../outside/x.md", str(outside / "x.md"), "link.md", "linked/x.md"]
    for name in [*kept_out, *escapes, "inner.md", "pipe.md", "", "a\0b"]:
        with pytest.raises(NodeError):
            await docs.read(name)


async def test_an_unknown_name_gets_a_suggestion(library, folder):
    with pytest.raises(NodeError, match=r'did you mean "docs/fares\.md"'):
        await library(folder(FILES)).read("docs/fairs.md")


async def test_roots_that_share_a_name_are_told_apart(library, folder):
    one, other = folder({"a.md": "One.", "b.md": "Three."}, "x/docs"), folder({"a.md": "Two."}, "y/docs")
    single = folder({"memo.txt": "Four.", "private.txt": "Five."}, "z") / "memo.txt"
    docs = library(other, one, one, single)
    assert names(await docs.listing(9)) == ["2~docs/a.md", "docs/a.md", "docs/b.md", "memo.txt"]
    assert (await docs.read("2~docs/a.md"))[1].text == "Two."
    with pytest.raises(NodeError, match="could be"):
        await docs.read("a.md")


@pytest.mark.parametrize(
    ("files", "cause"), [(None, "no such file"), ({}, "holds no"), ({"a.md": " "}, "docs/a.md: it holds no text")]
)
async def test_a_path_with_nothing_to_read_is_a_usage_error(library, folder, tmp_path, files, cause):
    root = tmp_path / "docs" if files is None else folder(files)
    with pytest.raises(UsageError, match=f"{root}: .*{cause}"):
        await library(folder(FILES, "good"), root).refresh()


@pytest.mark.parametrize("intact", [0, 8192])
async def test_a_damaged_index_is_rebuilt(library, folder, tmp_path, intact):
    first = library(folder(FILES))
    await first.refresh()
    first.close()
    (index,) = (tmp_path / "cache").iterdir()
    assert index.stat().st_mode & 0o077 == 0
    index.write_bytes(index.read_bytes()[:intact].ljust(index.stat().st_size, b"x"))
    assert names(await library(folder({})).search(["ticket"], 5)) == ["docs/fares.md"]


async def test_several_runs_share_one_index(library, folder):
    root = folder({f"{number}.md": f"Berth {number} is free." for number in range(50)})
    found = await asyncio.gather(*(library(root).search(["berth"], 99) for _ in range(4)))
    assert all(matches == found[0] and len(matches) == 50 for matches in found)


async def test_a_lead_is_followed_to_a_document_that_shares_no_word_with_the_question(library, folder):
    files = {f"{number}.md": f"# Note {number}\n\nA town where a ferry was seen." for number in range(30)}
    files["tern.md"] = "# The Tern\n\nThe Tern ferry was built by Northhaven Shipyard."
    files["yard.md"] = "# Northhaven Shipyard\n\nIts docks are at Kelby."
    found = await library(folder(files)).search(["In which town was the Tern ferry built?"], 2)
    assert names(found) == ["docs/tern.md", "docs/yard.md"]


async def test_a_long_document_does_not_crowd_out_the_others(library, folder):
    files = {"long.md": "## Ferry\n\nFerry, ferry.\n\n" * 5000, "short.md": "One ferry sails among many other boats."}
    assert names(await library(folder(files)).search(["ferry"], 2)) == ["docs/long.md", "docs/short.md"]


async def test_queries_are_any_text_in_any_script(library, folder):
    docs = library(
        folder({**FILES, "zh.md": "渡轮票价上涨了。", "ja.md": "フェリーの運賃は高い。", "fr.md": "Le café ferme."})
    )
    for query, name in [("票价是多少？", "zh.md"), ("運賃はいくらですか", "ja.md"), ("CAFE", "fr.md")]:
        assert names(await docs.search([query], 1)) == [f"docs/{name}"]
    assert names(await docs.search(['ticket" AND (NEAR* title: -^', "", "???", "\ud800\0"], 5)) == ["docs/fares.md"]
