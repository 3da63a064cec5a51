import asyncio
import errno
import os
import random
import stat
import zlib
from pathlib import Path

import pytest

from flowrun.tools.web import FetchFailed, Filters
from support.server import Answer
from web.sites import FACT, article, in_turn, paths, redirect, site

pytestmark = pytest.mark.anyio


@pytest.fixture
def server(serve):
    return serve(site({"/": article(), "/old": redirect("/", 301)}))


async def test_a_later_run_sends_nothing_and_learns_when_the_page_was_fetched(server, make_web, home):
    first = await make_web(server, home=home / "new").fetch(server.url + "/old")
    server.asked.clear()
    assert await make_web(server, home=home / "new").fetch(server.url + "/old") == first
    assert server.asked == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.rglob("*")} == {0o700, 0o600}


async def test_a_cached_page_must_pass_the_guard_and_filters_of_the_run_that_asks(server, make_web):
    await make_web(server).fetch(server.url)
    with pytest.raises(FetchFailed, match="a private address"):
        await make_web().fetch(server.url)
    with pytest.raises(FetchFailed, match="blocked domain"):
        await make_web(server).fetch(server.url, Filters(block_domains=("127.0.0.1",)))


async def test_no_store_and_failures_are_not_kept(serve, make_web, home):
    private = Answer(article(), headers={"Cache-Control": "private, No-Store"})
    server = serve(site({"/": in_turn(Answer(status=404), article("Wait.", "Just a moment..."), private)}))
    web = make_web(server)
    for _ in range(2):
        with pytest.raises(FetchFailed):
            await web.fetch(server.url)
    assert await web.fetch(server.url)
    assert list(home.rglob("*")) == []


async def test_what_is_a_day_old_is_fetched_again_and_swept_out(server, make_web, home):
    await make_web(server).fetch(server.url + "/old")
    for path in (home / "pages").iterdir():
        os.utime(path, (0, path.stat().st_mtime - 25 * 3600))
    await make_web(server).fetch(server.url)
    assert paths(server) == ["/old", "/", "/"]
    assert len(list((home / "pages").iterdir())) == 1


async def test_engines_that_share_a_cache_keep_it_near_its_size(serve, make_web, home):
    server = serve(lambda asked: article(random.Random(asked.path).randbytes(500).hex(" ")))
    webs = [make_web(server, limits={"cache_bytes": 10_000}) for _ in range(2)]
    for number in range(30):
        one, other = await asyncio.gather(*(web.fetch(f"{server.url}/{number}") for web in webs))
        assert one.document == other.document
    assert 5_000 < sum(path.stat().st_size for path in (home / "pages").iterdir()) <= 11_000


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:],
        lambda data: zlib.compress(b"[1]"),
        lambda data: zlib.compress(b'{"document": {"text": 1}, "fetched_at": ""}'),
    ],
)
async def test_a_damaged_entry_is_a_miss_and_is_replaced(server, make_web, home, damage):
    web = make_web(server)
    await web.fetch(server.url)
    (entry,) = (home / "pages").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [(await web.fetch(server.url)).document.text for _ in range(2)] == [FACT, FACT]
    assert paths(server) == ["/", "/"]


async def test_a_full_disk_fails_no_fetch_and_leaves_nothing(server, make_web, home, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    assert (await make_web(server).fetch(server.url)).document.text == FACT
    assert list((home / "pages").iterdir()) == []


async def test_a_file_in_the_folders_place_fails_no_fetch(server, make_web, home):
    (home / "pages").write_text("mine")
    assert (await make_web(server).fetch(server.url)).document.text == FACT
    assert (home / "pages").read_text() == "mine"
