"""Each backend's own requests and replies, as its service documents them."""

import asyncio
import time
from datetime import date, timedelta

import pytest

from flowrun.errors import UsageError
from flowrun.tools.web import Filters, Found, Hit, SearchFailed
from flowrun.tools.web.backends import Arxiv, Brave
from support.server import Answer
from web.sites import in_turn, results

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("unpaced")]

A = "https://a.test/1"
FILTERS = Filters(("a.test", "b.test"), ("ads.a.test",), date(2024, 1, 2), date(2024, 3, 4))


@pytest.fixture
def backend(serve, make_web, monkeypatch):
    """`backend(name, *answers)` gives a function that searches it, and the list of what its server was asked."""

    def start(name, *answers, path="", **settings):
        monkeypatch.setenv(f"{name.upper()}_API_KEY", " the-key\r\n")
        server = serve(in_turn(*answers))
        web = make_web(endpoints={name: server.url + path}, **settings)
        return lambda query="tides", **options: web.search(query, [name], **options), server.asked

    return start


@pytest.mark.parametrize("typed", ["http://{}/sx", "{}/sx/", " http://{}/sx/search/ ", "http://me:p%40ss@{}/sx"])
async def test_searxng_url_as_people_write_it(serve, make_web, typed):
    server = serve(lambda asked: results(A))
    found = await make_web(searxng_url=typed.format(server.host)).search("潮汐 & a=b", ["SearXNG"])
    (asked,) = server.asked
    assert found.hits == (Hit("A title", A, "A snippet"),)
    assert (asked.path, asked.query) == ("/sx/search", {"q": "潮汐 & a=b", "format": "json"})
    assert asked.headers["Authorization"] == ("Basic bWU6cEBzcw==" if "@" in typed else None)


@pytest.mark.parametrize("typed", ["ftp://a.test", "http://me:hunter2@a.test:port", "http://a.test:99999", "a b"])
async def test_searxng_url_that_cannot_work(make_web, typed):
    with pytest.raises(UsageError, match="FLOWRUN_SEARXNG_URL") as error:
        make_web(searxng_url=typed).check(["searxng"])
    assert "hunter2" not in str(error.value)


async def test_searxng_is_told_the_filters_and_takes_no_orders_from_the_query(backend):
    search, asked = backend("searxng", results(A))
    await search("!!g :fr tides!", filters=Filters(("a.test", "b.test"), since=date.today() - timedelta(days=40)))
    await search(filters=Filters(block_domains=("c.test",), since=date(2001, 1, 1)))
    assert asked[0].query == {"q": "g fr tides! site:a.test OR site:b.test", "format": "json", "time_range": "year"}
    assert asked[1].query == {"q": "tides -site:c.test", "format": "json"}


async def test_searxng_with_silent_engines_or_without_json(backend):
    silent = [["google", "CAPTCHA"], ["brave", "timeout"]]
    search, _ = backend("searxng", results(A, unresponsive_engines=silent), results(unresponsive_engines=silent))
    assert (await search()).hits
    with pytest.raises(SearchFailed, match=r"did not answer \(brave: timeout, google: CAPTCHA\)"):
        await search()
    search, asked = backend("searxng", Answer(status=403))
    with pytest.raises(SearchFailed, match=r"add json to search\.formats"):
        await search()
    assert len(asked) == 1


async def test_tavily(backend):
    rows = [
        {"url": A, "title": "T", "content": "C", "score": 0.3, "published_date": "Sat, 03 Feb 2024 10:00:00 GMT"},
        {"url": "https://b.test/", "title": "Weak", "content": "C", "score": 0.29},
    ]
    search, asked = backend("tavily", {"results": rows})
    assert (await search(limit=50, filters=FILTERS)).hits == (Hit("T", A, "C", "2024-02-03"),)
    assert asked[0].headers["Authorization"] == "Bearer the-key"
    assert asked[0].json == {
        "query": "tides",
        "search_depth": "basic",
        "max_results": 20,
        "include_domains": ["a.test", "b.test"],
        "exclude_domains": ["ads.a.test"],
        "start_date": "2024-01-02",
        "end_date": "2024-03-04",
    }
    await search(filters=Filters(since=date(2024, 2, 3), until=date(2024, 2, 3)))
    assert asked[1].json["end_date"] == "2024-02-04"


async def test_brave(backend):
    row = {"url": A, "title": "Ebb &amp; flow", "description": "It&#x27;s", "page_age": "2024-02-03T10:00:00"}
    search, asked = backend("brave", {"web": {"results": [row]}}, {"type": "search", "query": {"original": "tides"}})
    assert (await search(limit=50, filters=FILTERS)).hits == (Hit("Ebb & flow", A, "It's", "2024-02-03"),)
    assert asked[0].headers["X-Subscription-Token"] == "the-key"
    assert asked[0].query == {
        "q": "tides site:a.test OR site:b.test",
        "count": "20",
        "text_decorations": "false",
        "freshness": "2024-01-02to2024-03-04",
    }
    assert await search() == Found()


async def test_brave_goes_as_fast_as_the_keys_plan_allows(backend, monkeypatch):
    monkeypatch.setattr(Brave, "interval", 1000)
    search, asked = backend("brave", Answer({"query": {}}, headers={"X-RateLimit-Limit": "10000, 0"}))
    began = time.monotonic()
    await asyncio.wait_for(asyncio.gather(search(), search(), search()), 10)
    assert asked[-1].started - began >= 0.2


async def test_openrouter_keeps_the_citations_and_not_the_answer(backend):
    note = {"type": "url_citation", "url_citation": {"url": A, "title": "T", "content": "C", "end_index": 0}}
    reply = {"choices": [{"message": {"content": "See https://b.test/made-up", "annotations": [note, note]}}]}
    overloaded = {"error": {"code": 502, "message": "Provider down"}}
    search, asked = backend("openrouter", overloaded, reply, provider="openrouter", model="some/model")
    assert (await search(limit=5, filters=FILTERS)).hits == (Hit("T", A, "C"),)
    sent = asked[-1].json
    parameters = {"max_results": 5, "max_total_results": 5, "allowed_domains": ["a.test", "b.test"]}
    assert sent["tools"] == [{"type": "openrouter:web_search", "parameters": parameters}]
    assert sent["model"] == "some/model" and sent["messages"][-1] == {"role": "user", "content": "tides"}


async def test_openrouter_fails_when_its_model_does_not_search(backend):
    search, asked = backend("openrouter", {"choices": [{"message": {"content": "I know."}}]}, model="local-model")
    with pytest.raises(SearchFailed, match="may not have searched"):
        await search()
    assert asked[0].json["model"] == "openrouter/auto"


def articles(*titles):
    snippet = 'The <span class="searchmatch">tide</span> &amp; more'
    return {
        "query": {"search": [{"title": t, "snippet": snippet, "timestamp": "2025-01-02T03:04:05Z"} for t in titles]}
    }


async def test_wikipedia_widens_a_query_that_finds_nothing(backend):
    search, asked = backend("wikipedia", articles(), articles("Tide & time? (film)"))
    url = "https://en.wikipedia.org/wiki/Tide_%26_time%3F_(film)"
    found = await search('What does the WHO say about "spring" -tides*?')
    assert found.hits == (Hit("Tide & time? (film)", url, "The tide & more", "2025-01-02"),)
    assert [each.query["srsearch"] for each in asked] == ["WHO say spring tides", "WHO OR say OR spring OR tides"]


async def test_wikipedia_edition(backend):
    search, asked = backend("wikipedia", articles("T"), path="/{edition}")
    editions = {
        "Los Angeles tides": "en",
        "What is the meaning of 潮汐?": "en",
        "α-synuclein": "en",
        "GIL 对单线程的影响": "zh",
        "潮汐の仕組み": "ja",
        "조석 현상": "ko",
        "Причины приливов": "ru",
        "Припливи і відпливи": "uk",
        "ज्वार भाटा": "hi",
        "Wie entstehen die Gezeiten?": "de",
        "Pourquoi les marées sont-elles fortes en Bretagne ?": "fr",
        "¿Cómo se forman las mareas?": "es",
    }
    for query, edition in editions.items():
        assert (await search(query)).hits[0].url == f"https://{edition}.wikipedia.org/wiki/T"
        assert asked[-1].path == f"/{edition}"
    assert "ज्वार भाटा" in [each.query["srsearch"] for each in asked]
    assert (await search("Gezeiten", filters=Filters(("de.wikipedia.org",)))).hits


def atom(total, entries=""):
    spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/"'
    total = f"<opensearch:totalResults>{total}</opensearch:totalResults>"
    return f'<?xml version="1.0" encoding="UTF-8"?><feed {spaces}>{total}{entries}</feed>'.encode()


PAPER = """<entry><id>http://arxiv.org/abs/2402.00001v2</id><title>Tides
  of data</title><summary> We show. </summary><published>2024-02-03T10:00:00Z</published></entry>"""


async def test_arxiv_asks_again_after_a_spuriously_empty_feed(backend):
    search, asked = backend("arxiv", atom(41), atom(41, PAPER))
    found = await search("the (tides) of free-threading", filters=Filters(since=FILTERS.since, until=FILTERS.until))
    assert found.hits == (Hit("Tides of data", "https://arxiv.org/pdf/2402.00001v2", "We show.", "2024-02-03"),)
    query = '(all:tides AND all:"free-threading") AND submittedDate:[202401020000 TO 202403042359]'
    assert [each.query["search_query"] for each in asked] == [query, query]


async def test_arxiv_error_entry_is_no_hit(backend):
    error = "<entry><id>http://arxiv.org/api/errors#bad</id><title>Error</title><summary>bad query</summary></entry>"
    search, _ = backend("arxiv", atom(1, error))
    with pytest.raises(SearchFailed, match="bad query"):
        await search()


async def test_a_backends_rate_limit_holds_across_branches_and_retries(backend, monkeypatch):
    monkeypatch.setattr(Arxiv, "interval", 0.1)
    search, asked = backend("arxiv", Answer(status=503), atom(1, PAPER))
    began = time.monotonic()
    await asyncio.gather(search("a1"), search("b1"), search("c1"))
    assert len(asked) == 4 and all(each.started - began >= 0.1 * turn for turn, each in enumerate(asked))


@pytest.fixture
def ddgs(serve, make_web, monkeypatch):
    """The real library, with all of its engines replaced by one whose page is on loopback."""
    from ddgs.engines import ENGINES
    from ddgs.engines.duckduckgo import Duckduckgo

    def start(handler):
        server = serve(handler)
        engine = type("Local", (Duckduckgo,), {"search_url": server.url})
        encyclopedia = type("Local", (Duckduckgo,), {"search_url": server.url + "/wiki", "provider": "wikipedia"})
        monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine, "wikipedia": encyclopedia})
        return make_web(), server.asked

    return start


LISTING = f'<html><div class="result__body"><h2>Tides</h2><a href="{A}">Twice a day</a></div></html>'
NO_LISTING = "<html><p>Nothing here.</p></html>"


async def test_ddgs(ddgs):
    web, asked = ddgs(lambda asked: LISTING)
    recent = Filters(block_domains=("b.test",), since=date.today() - timedelta(days=3))
    assert (await web.search("tides", ["ddgs"], filters=recent)).hits == (Hit("Tides", A, "Twice a day"),)
    assert [(each.query["q"], each.query["df"]) for each in asked] == [("tides -site:b.test", "w")]
    assert (await web.search("tides", ["ddgs"], filters=Filters(("b.test",)))).hits == ()


@pytest.mark.parametrize("block", [Answer(status=202), Answer(status=403), NO_LISTING])
async def test_ddgs_tells_a_block_from_no_results(ddgs, block):
    web, _ = ddgs(lambda asked: LISTING if asked.path == "/wiki" else block)
    with pytest.raises(SearchFailed, match="blocking"):
        await web.search("tides", ["ddgs"])
    web, _ = ddgs(in_turn(block, LISTING))
    assert (await web.search("tides", ["ddgs"])).hits
    web, _ = ddgs(lambda asked: NO_LISTING if asked.query["q"] == "xqzzy" else LISTING)
    assert await web.search("xqzzy", ["ddgs"]) == Found()


async def test_ddgs_rests_when_it_is_blocked_again_and_again(ddgs):
    web, asked = ddgs(lambda asked: Answer(status=202))
    for _ in range(6):
        with pytest.raises(SearchFailed, match="blocking"):
            await web.search("tides", ["ddgs"])
    assert len(asked) == 8  # four attempts, each with its control query
