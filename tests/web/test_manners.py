"""robots.txt, rate limits and Retry-After. Times are only checked from below, so a slow machine cannot fail them."""

import asyncio
import re
import threading
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.tools.web import FetchFailed
from flowrun.tools.web.robots import Robots
from support.server import Answer
from web.sites import article, in_turn, paths, redirect, site

pytestmark = pytest.mark.anyio


def allows(text, path):
    return Robots.parse(text.encode(), "flowrun").allows(path)


@pytest.mark.parametrize(
    ("text", "forbidden", "allowed"),
    [
        ("User-agent: *\nDisallow: /", "/a", "/robots.txt"),
        ("\ufeffUSER-AGENT : * # all\r\n\r\ndisallow:/a # why\rDisallow:", "/ab", "/A"),
        ("User-agent: *\nDisallow: /a\nUser-agent: FlowRun/1.0\nDisallow: /b", "/b", "/a"),
        ("User-agent: *\nDisallow: /a\nUser-agent: flow\nUser-agent: flowrunner\nDisallow: /b", "/a", "/b"),
        ("User-agent: flowrun\nSitemap: /s\nUser-agent: x\nDisallow: /a\nUser-agent: x\nDisallow: /b", "/a", "/b"),
        ("User-agent: flowrun\nDisallow: /c\nUser-agent: x\nAllow: /\nUser-agent: flowrun\nDisallow: /a", "/a", "/b"),
        ("Disallow: /b\nUser-agent: *\nDisallow: /a", "/a", "/b"),
        ("User-agent: *\nAllow: /a\nDisallow: /a/b", "/a/b", "/a/c"),
        ("User-agent: *\nDisallow: /\nDisallow: /a\nAllow: /a", "/b", "/a"),
        ("User-agent: *\nDisallow: /*.pdf$", "/a.pdf/b.pdf", "/a.pdf?page=1"),
        ("User-agent: *\nDisallow: /*?*sort=", "/a?b=1&sort=up", "/sort="),
        ("User-agent: *\nDisallow: /ツ", "/%e3%83%84", "/a"),
        ("User-agent: *\nDisallow: /%62az%2F", "/baz%2f", "/baz/"),
        ("User-agent: *\nDisallow: /a-%2A-%24", "/a-*-$", "/a-b-$"),
        ("User-agent: *\nDisallow: /" + "*a" * 200 + "b", "/" + "a" * 5000 + "b", "/" + "a" * 5000),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_rules_follow_rfc_9309(text, forbidden, allowed):
    assert not allows(text, forbidden) and allows(text, allowed)


@given(st.text("ab/*", max_size=6), st.booleans(), st.text("ab/", max_size=8))
def test_wildcards_agree_with_a_regular_expression(pattern, anchored, path):
    rule = "/" + pattern + "$" * anchored
    assert allows(f"User-agent: *\nDisallow: {rule}", "/" + path) != bool(re.match(rule.replace("*", ".*"), "/" + path))


@given(st.binary())
def test_junk_does_not_hide_the_rules_before_it(junk):
    robots = Robots.parse(b"User-agent: flowrun\nDisallow: /private\nCrawl-delay: " + junk, "flowrun")
    assert not robots.allows("/private")


async def test_robots_txt_is_read_once_and_holds_for_redirects_too(serve, make_web):
    rules = b"User-agent: *\nDisallow: /private\n" + b"# padding\n" * 100_000
    pages = {"/robots.txt": redirect("/rules"), "/rules": rules, "/go": redirect("/private"), "/": article()}
    server = serve(site(pages))
    web = make_web(server)
    fetches = (web.fetch(server.url + path) for path in ("/", "/private", "/go"))
    page, *forbidden = await asyncio.gather(*fetches, return_exceptions=True)
    assert page.document and list(map(str, forbidden)) == ["robots.txt forbids it"] * 2
    assert sorted(asked.path for asked in server.asked) == ["/", "/go", "/robots.txt", "/rules"]


@pytest.mark.parametrize("answer", [Answer(b"User-agent: *\nDisallow: /", 403), article(), redirect("/robots.txt")])
async def test_a_site_with_no_robots_txt_is_open(serve, make_web, answer):
    server = serve(site({"/robots.txt": answer, "/": article()}))
    assert await make_web(server).fetch(server.url)


@pytest.mark.parametrize("status", [429, 501, 503])
async def test_a_site_whose_robots_txt_is_unreachable_is_closed(serve, make_web, status):
    server = serve(site({"/robots.txt": Answer(status=status), "/": article()}))
    with pytest.raises(FetchFailed, match=rf"answered {status} \(asking for robots\.txt\)"):
        await make_web(server).fetch(server.url)
    assert paths(server) == []


@pytest.mark.parametrize(("rules", "interval"), [(b"", 0.1), (b"User-agent: *\nCrawl-delay: 0.1", 0)])
async def test_all_callers_share_a_public_hosts_pace(serve, make_web, public, rules, interval):
    server = serve(site({"/robots.txt": rules, "/": article()}))
    web, began = make_web(limits={"host_interval": interval}), time.monotonic()
    hosts = ["news.test", "NEWS.test", "www.news.test", "news.test"]
    await asyncio.gather(*(web.fetch(f"http://{host}:{server.server_port}/?n={n}") for n, host in enumerate(hosts)))
    starts = sorted(asked.started - began for asked in server.asked if asked.path == "/")
    assert len(starts) == 4 and all(start >= 0.1 * turn for turn, start in enumerate(starts))


async def test_hosts_do_not_wait_for_each_other_nor_a_first_page_for_robots_txt(serve, make_web, public):
    server = serve(site({"/": article()}))
    web = make_web(limits={"host_interval": 1000})
    async with asyncio.timeout(10):
        assert all([await web.fetch(f"http://{host}.test:{server.server_port}/") for host in "abc"])


async def test_an_own_host_has_a_cap_but_no_delay(serve, make_web):
    together, running, most = threading.Barrier(4, timeout=10), set(), []

    def page(asked):
        running.add(asked.query["n"])
        together.wait()
        most.append(len(running))
        time.sleep(0.02)
        running.remove(asked.query["n"])
        return article()

    server = serve(site({"/robots.txt": b"User-agent: *\nCrawl-delay: 1000", "/": page}))
    web = make_web(server, limits={"host_interval": 1000, "own_host_requests": 4})
    await asyncio.wait_for(asyncio.gather(*(web.fetch(f"{server.url}/?n={n}") for n in range(12))), 10)
    assert max(most) == 4


async def test_retry_after_holds_back_every_page_of_the_host(serve, make_web):
    server = serve(in_turn(Answer(status=404), Answer(status=429, headers={"Retry-After": "0.3"}), article()))
    web = make_web(server, limits={"own_host_requests": 1})
    await asyncio.gather(web.fetch(server.url + "/a"), web.fetch(server.url + "/b"))
    _robots, refused, *later = server.asked
    assert len(later) == 2 and all(asked.started - refused.started >= 0.3 for asked in later)


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_long_retry_after_fails_the_hosts_pages_without_asking(serve, make_web, as_date):
    wait = formatdate(time.time() + 900, usegmt=True) if as_date else "900"
    server = serve(site({"/a": Answer(status=503, headers={"Retry-After": wait})}))
    web = make_web(server)
    for path in ("/a", "/b"):
        with pytest.raises(FetchFailed, match=r"it asks for a wait of [89]\d\d s"):
            await web.fetch(server.url + path)
    assert paths(server) == ["/a"]


@pytest.mark.parametrize("wait", ["soon", "-5", "nan", "Thu, 01 Jan 1970 00:00:00 GMT", "1 Jan 99999999999 0:0 GMT"])
async def test_a_senseless_retry_after_is_ignored(serve, make_web, wait):
    server = serve(site({"/": in_turn(Answer(status=429, headers={"Retry-After": wait}), article())}))
    assert await make_web(server).fetch(server.url)
