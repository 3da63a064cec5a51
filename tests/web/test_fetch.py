import asyncio
import gzip
import itertools
import re
import threading
import time
import tracemalloc
import zlib
from datetime import UTC, date, datetime

import pytest

from flowrun.tools.web import FetchFailed, Filters
from flowrun.workers import Workers
from support.server import Answer
from web.sites import FACT, article, in_turn, paths, redirect, results, site

pytestmark = pytest.mark.anyio

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def fetch(serve, make_web):
    """Fetches the one page of a new site."""

    async def run(answer, **limits):
        run.server = serve(site({"/page": answer}))
        return await make_web(run.server, limits=limits).fetch(run.server.url + "/page")

    return run


async def test_the_fact_comes_from_the_page_and_not_the_snippet(serve, make_web):
    server = serve(site({"/search": lambda asked: results(server.url + "/a"), "/a": article(), "/empty": ""}))
    workers = Workers(1)
    web = make_web(server, searxng_url=server.url, workers=workers)
    try:
        (hit,) = (await web.search("barrage", ["searxng"])).hits
        page = await web.fetch(hit.url)
        with pytest.raises(FetchFailed, match="it is empty"):
            await web.fetch(server.url + "/empty")
    finally:
        await workers.aclose()
    assert FACT not in hit.snippet
    assert (page.url, page.document.title, page.document.text) == (hit.url, "The barrage", FACT)
    assert datetime.fromisoformat(page.fetched_at).tzinfo == UTC


async def test_the_request_is_a_plain_honest_get_with_no_cookies_or_tracking(serve, make_web):
    first = Answer(status=301, headers={"Location": "b#top", "Set-Cookie": "visitor=1"})
    server = serve(site({"/a": first, "/b": article()}))
    page = await make_web(server).fetch(server.url + "/a?id=7&utm_source=private#private")
    assert page.url == server.url + "/b"
    assert server.asked[1].query == {"id": "7"}
    for asked in server.asked:
        assert asked.method == "GET" and re.fullmatch(r"flowrun/[\w.]+", asked.headers["User-Agent"])
        assert set(asked.headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding"}


@pytest.mark.parametrize(
    ("charset", "text", "in_meta"),
    [
        ("gbk", "这座拦海大坝在大潮时可以挡住十一米高的海水。", True),
        ("shift_jis", "この堰は大潮のときに十一メートルの水をせき止めます。", True),
        ("windows-1251", "Плотина удерживает одиннадцать метров воды.", False),
    ],
)
async def test_a_charset_is_taken_from_the_page_or_the_header(fetch, charset, text, in_meta):
    body = article(text, head=f'<meta charset="{charset}">' if in_meta else "").encode(charset)
    headers = HTML if in_meta else {"Content-Type": f"text/html; charset={charset}"}
    assert (await fetch(Answer(body, headers=headers))).document.text == text


async def test_other_documents_go_through_the_same_readers(fetch):
    page = await fetch(Answer(f"# Tides\n\n{FACT}\n".encode(), headers={"Content-Type": "text/markdown"}))
    assert page.document.title == "Tides" and FACT in page.document.text


async def test_a_redirect_may_hold_raw_utf8(serve, make_web):
    server = serve(
        site({"/a": redirect("/été là".encode().decode("latin-1") + "!"), "/%C3%A9t%C3%A9%20l%C3%A0!": article()})
    )
    assert (await make_web(server).fetch(server.url + "/a")).document.text == FACT


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("GZIP", lambda data: gzip.compress(data[:90]) + gzip.compress(data[90:])),
        ("deflate", zlib.compress),
        ("utf-8", bytes),
    ],
)
async def test_compressed_pages_are_read_whole(fetch, encoding, compress):
    answer = Answer(compress(article().encode()), headers={**HTML, "Content-Encoding": encoding})
    assert (await fetch(answer)).document.text == FACT


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(article(), 403), "answered 403"),
        (Answer(b"junk", 404, {"Content-Encoding": "br"}), "answered 404"),
        (Answer(article(), 202), "answered 202"),
        (Answer(article(), 206), "answered 206"),
        (Answer(status=302), "answered 302"),
        (Answer(article("Enable JavaScript to go on.", "Just a moment...")), "answered with a challenge page"),
        (Answer(b"\x89PNG", headers={"Content-Type": "image/png"}), r"not a document \(image\)"),
        (Answer(b"PK", headers={**HTML, "Content-Length": 10**12}), "over 10 MB"),
        (Answer(gzip.compress(article().encode())[:-20], headers={"Content-Encoding": "gzip"}), ".* is damaged"),
        (Answer(zlib.compress(article().encode())[:-20], headers={"Content-Encoding": "deflate"}), ".* is damaged"),
        (Answer(b"junk", headers={"Content-Encoding": "gzip, gzip"}), "compressed in a way that was not asked for"),
        (Answer(b"%PDF-1.7 junk"), "damaged.*"),
        (redirect("/page"), "over 8 redirects"),
    ],
)
async def test_a_lasting_failure_has_a_short_cause_and_is_not_tried_again(fetch, answer, cause):
    with pytest.raises(FetchFailed, match=f"^{cause}$"):
        await fetch(answer)
    assert paths(fetch.server) == ["/page"]


async def test_an_article_may_have_the_title_of_a_challenge(fetch):
    assert FACT in (await fetch(article(f"{FACT} " * 40, "Access denied: a history of tides"))).document.text


async def test_passing_faults_are_tried_again_three_times_in_all(fetch):
    cut_short = Answer(article().encode()[:-30], headers={**HTML, "Content-Length": 999, "Connection": "close"})
    assert (await fetch(in_turn(Answer(status=502), cut_short, article()))).document.text == FACT
    with pytest.raises(FetchFailed, match=r"^the connection broke$"):
        await fetch(cut_short)
    assert len(paths(fetch.server)) == 3


async def test_an_unknown_name_and_a_server_that_speaks_no_tls(serve, make_web):
    with pytest.raises(FetchFailed, match=r"could not resolve nowhere\.invalid"):
        await make_web().fetch("http://nowhere.invalid/")
    server = serve(lambda asked: article())
    server.finish_request = lambda connection, _: (connection.recv(4096), connection.sendall(b"HTTP/1.1 400\r\n\r\n"))
    with pytest.raises(FetchFailed, match="could not connect"):
        await make_web(server).fetch(f"https://{server.host}/")


def drip():
    while True:
        yield b"a"
        time.sleep(0.02)


@pytest.mark.parametrize("answer", [lambda asked: Answer(drip()), lambda asked: time.sleep(1) or article()])
async def test_a_page_that_drips_or_stalls_is_dropped_and_others_go_on(serve, make_web, answer):
    server = serve(site({"/slow": answer, "/": article()}))
    web = make_web(server, limits={"seconds": 0.4, "own_host_requests": 1})
    slow, other = await asyncio.gather(web.fetch(server.url + "/slow"), web.fetch(server.url), return_exceptions=True)
    assert isinstance(slow, FetchFailed) and str(slow) == "over 0.4 s"
    assert other.document.text == FACT


async def test_slow_redirects_share_the_time_limit(serve, make_web):
    server = serve(site({"/": lambda asked: time.sleep(0.15) or redirect(f"/?n={len(server.asked)}")}))
    with pytest.raises(FetchFailed, match=r"over 0\.4 s"):
        await make_web(server, limits={"seconds": 0.4}).fetch(server.url)


@pytest.mark.parametrize(("kind", "cause"), [("text/html", "over 1 MB"), ("application/pdf", "over 2 MB")])
async def test_a_page_that_never_ends_is_dropped(fetch, kind, cause):
    with pytest.raises(FetchFailed, match=cause):
        endless = Answer(itertools.repeat(b"a" * 65536), headers={"Content-Type": kind})
        await fetch(endless, text_bytes=10**6, document_bytes=2 * 10**6)


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
async def test_a_bomb_is_dropped_without_being_inflated(fetch, encoding):
    zeros = bytes(20 * 10**6)
    bomb = gzip.compress(zeros) * 200 if encoding == "gzip" else zlib.compress(zeros * 3, 1)  # 4 GB, and 60 MB
    tracemalloc.start()
    try:
        with pytest.raises(FetchFailed, match="over 4 MB"):
            await fetch(Answer(bomb, headers={**HTML, "Content-Encoding": encoding}), text_bytes=4 * 10**6)
        assert tracemalloc.get_traced_memory()[1] < 40 * 10**6
    finally:
        tracemalloc.stop()


async def test_domain_filters_hold_at_each_hop(serve, make_web, public):
    blocked = serve(lambda asked: article())
    server = serve(site({"/": redirect(f"http://www.blocked.test:{blocked.server_port}/")}))
    url = f"http://news.test:{server.server_port}/"
    with pytest.raises(FetchFailed, match=r"refused: www\.blocked\.test is a blocked domain"):
        await make_web().fetch(url, Filters(block_domains=("blocked.test",)))
    with pytest.raises(FetchFailed, match="is not an allowed domain"):
        await make_web().fetch(url, Filters(allow_domains=("news.test",)))
    assert blocked.asked == []


async def test_runs_that_share_a_request_keep_their_own_filters(serve, make_web):
    dated = article(head='<meta property="article:published_time" content="2019-05-04T10:00:00Z">')
    server = serve(site({"/dated": dated, "/undated": article()}))
    web, recent = make_web(server), Filters(since=date(2024, 1, 1))
    fetches = [web.fetch(server.url + "/dated", recent), web.fetch(server.url + "/dated")]
    refused, page = await asyncio.gather(*fetches, return_exceptions=True)
    assert str(refused) == "refused: dated 2019-05-04, before 2024-01-01"
    assert page.document.published == "2019-05-04" and paths(server) == ["/dated"]
    assert await web.fetch(server.url + "/undated", recent)


async def asked_for(server, path):
    async with asyncio.timeout(10):
        while path not in paths(server):
            await asyncio.sleep(0.005)


async def test_one_request_serves_all_who_wait_even_if_the_first_leaves(serve, make_web):
    release = threading.Event()
    server = serve(site({"/": lambda asked: release.wait(10) and article()}))
    web = make_web(server)
    first, *others = [asyncio.create_task(web.fetch(f"{server.url}/#{number}")) for number in range(200)]
    await asked_for(server, "/")
    first.cancel()
    await asyncio.wait([first])
    release.set()
    assert {page.document.text for page in await asyncio.gather(*others)} == {FACT}
    assert first.cancelled() and paths(server) == ["/"]


async def test_a_request_that_nobody_waits_for_gives_up_its_turn(serve, make_web):
    server = serve(site({"/": in_turn(Answer(drip()), article())}))
    web = make_web(server, limits={"own_host_requests": 1})
    abandoned = asyncio.create_task(web.fetch(server.url))
    await asked_for(server, "/")
    abandoned.cancel()
    await asyncio.wait([abandoned])
    assert (await asyncio.wait_for(web.fetch(server.url), 10)).document.text == FACT
