"""What holds for every backend, and how their hits are merged."""

import asyncio
import threading
import time
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.errors import Halt, UsageError
from flowrun.tools.web import Filters, Found, Hit, SearchFailed
from flowrun.tools.web.queries import shorten, tidy, with_sites
from support.server import Answer
from web.sites import in_turn, results

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("unpaced")]

KEY = "planted-key-0123456789"
A, B, C = "https://a.test/1", "https://b.test/2", "https://c.test/3"
CHALLENGE = "<!DOCTYPE html><html><title>Just a moment...</title></html>"


def feed(*urls):
    entries = "".join(f"<entry><id>{url}</id><title>T</title></entry>" for url in urls)
    return f"<feed><totalResults>{len(urls)}</totalResults>{entries}</feed>".encode()


def cited(*urls):
    notes = [{"type": "url_citation", "url_citation": {"url": url}} for url in urls]
    return {"choices": [{"message": {"annotations": notes}}], "usage": {"server_tool_use": {"web_search_requests": 1}}}


REPLIES = {
    "searxng": results,
    "tavily": results,
    "brave": lambda *urls: {"query": {}, "web": results(*urls)},
    "openrouter": cited,
    "arxiv": feed,
    "wikipedia": lambda *urls: {"query": {"search": [{"title": url[-1]} for url in urls]}},
}
every_backend = pytest.mark.parametrize("name", REPLIES)


@pytest.fixture
def search(serve, make_web, monkeypatch):
    """`search(searxng=answer, ...)` asks those backends, each of them a new server with that answer or handler."""
    for variable in ("TAVILY_API_KEY", "BRAVE_API_KEY", "OPENROUTER_API_KEY"):
        monkeypatch.setenv(variable, KEY)

    async def run(query="tides", limit=10, filters=None, limits=None, **answers):
        run.servers = {name: serve(each if callable(each) else in_turn(each)) for name, each in answers.items()}
        run.web = make_web(limits=limits, endpoints={name: server.url for name, server in run.servers.items()})
        return await run.web.search(query, list(answers), limit, filters or Filters())

    return run


def urls(found):
    return [hit.url for hit in found.hits]


async def test_check_names_the_remedy(make_web, monkeypatch):
    web = make_web()
    assert web.check(["DDGS", " Wikipedia,arxiv", "ddgs"]) == ("ddgs", "wikipedia", "arxiv")
    assert web.check([]) == ()
    remedies = {
        "tavly": 'did you mean "tavily"',
        "DuckDuckGo": 'did you mean "ddgs"',
        "google": "choose from ddgs, searxng",
        "searxng": "set FLOWRUN_SEARXNG_URL",
        "tavily": "set TAVILY_API_KEY",
        "brave": "set BRAVE_API_KEY",
        "openrouter": "set OPENROUTER_API_KEY",
    }
    for name, remedy in remedies.items():
        with pytest.raises(UsageError, match=remedy):
            web.check([name])
    monkeypatch.setenv("BRAVE_API_KEY", f"{KEY}\nX: “y”")
    with pytest.raises(UsageError, match="copy it again") as error:
        web.check(["brave"])
    assert KEY not in str(error.value)


@every_backend
async def test_nothing_found_is_no_failure(search, name):
    assert await search(**{name: REPLIES[name]()}) == Found()


@every_backend
@pytest.mark.parametrize("fault", [Answer(status=502), CHALLENGE], ids=["502", "challenge"])
async def test_a_passing_fault_is_retried(search, name, fault):
    found = await search(**{name: in_turn(fault, REPLIES[name](A))})
    assert len(found.hits) == 1 and found.warnings == ()


@every_backend
async def test_a_failure_is_never_taken_for_no_results(search, name):
    faults = [CHALLENGE, b"", b'{"results": [', {}, [], {"error": "down"}, b"[" * 100_000, Answer(status=500)]
    server_fault = iter(fault for fault in faults for _ in range(3))
    with pytest.raises(SearchFailed, match=f"^search failed: {name}: answered with a web page, perhaps a challenge"):
        await search(**{name: lambda asked: next(server_fault)})
    for _ in faults[1:]:
        with pytest.raises(SearchFailed, match=f"^search failed: {name}: answered"):
            await search.web.search("tides", [name])


@every_backend
async def test_a_long_request_becomes_a_short_query_that_keeps_its_question(search, name):
    background = " ".join(f"We have also been told about matter{number}." for number in range(30))
    await search(f"{background}\nHow high is the Varnholm barrage?", **{name: REPLIES[name](A)})
    (asked,) = search.servers[name].asked
    sent = asked.query or asked.json
    query = next((sent[key] for key in ("q", "query", "srsearch", "search_query") if key in sent), None)
    query = query or sent["messages"][-1]["content"]
    assert len(background) > 1000 and len(query) < 400 and len(query.split()) <= 50 and "Varnholm" in query


@given(st.text() | st.text("ab 潮?。", min_size=400, max_size=900), st.lists(st.sampled_from([A, B, C]), max_size=3))
def test_any_query_fits(text, sites):
    query = tidy(text)
    fitted = with_sites(query, Filters(tuple(site[:-2] for site in sites)), 100, 20)
    assert len(fitted) <= 100 and len(fitted.split()) <= 20 and fitted.encode().decode() == fitted
    assert bool(shorten(query, 100, 20)) == bool(query)


@pytest.mark.parametrize("name", [name for name in REPLIES if name != "wikipedia"])
async def test_domains_hold_when_the_backend_ignores_them(search, name):
    filters = Filters(allow_domains=("a.test", "b.test"), block_domains=("b.test",))
    assert urls(await search(filters=filters, limit=1, **{name: REPLIES[name](C, B, A)})) == [A]


async def test_dates_hold_and_it_is_said_when_the_filters_leave_nothing(search):
    dates = {A: "2020-01-01T00:00:00", B: "2024-02-03T10:00:00", C: None}
    reply = {"results": [{"url": url, "publishedDate": day} for url, day in dates.items()]}
    found = await search(filters=Filters(since=date(2024, 1, 1)), searxng=reply, tavily=results(A))
    assert found.hits == (Hit("", B, "", "2024-02-03"), Hit("", C))
    nothing = await search(filters=Filters(("d.test",)), searxng=reply)
    assert nothing.hits == () and "filters ruled out all" in nothing.warnings[0]


@pytest.mark.parametrize("last", ["searxng", "tavily"])
async def test_backends_are_asked_at_once_and_merged_whichever_answers_first(search, last):
    together = threading.Barrier(2, timeout=10)

    def answering(name, *found):
        return lambda asked: (together.wait(), time.sleep(0.03 * (name == last)), results(*found))[-1]

    mirror = "http://WWW.b.test/2/?utm_source=feed#top"
    found = await search(searxng=answering("searxng", A, B, A + "#again"), tavily=answering("tavily", C, mirror))
    assert urls(found) == [B, A, C]


async def test_hits_are_cleaned(search):
    rows = [{"url": url} for url in ("javascript:go()", "file:///notes", None, 7, "https://", "https://a.test/\n# x")]
    rows.append({"url": f" {A} ", "title": "Two\nlines\x1b\ud800", "content": "x" * 5000, "publishedDate": "recently"})
    assert (await search(searxng={"results": rows})).hits == (Hit("Two lines", A, "x" * 1000),)


async def test_one_failed_backend_is_a_warning(search):
    found = await search(searxng=results(A), tavily=Answer(status=401), brave=Answer(status=500))
    assert urls(found) == [A]
    assert found.warnings == (
        "search failed on tavily: it refused the key; check TAVILY_API_KEY",
        "search failed on brave: answered 500",
    )
    with pytest.raises(SearchFailed, match=r"tavily: it refused the key.*; brave: answered 500"):
        await search(tavily=Answer(status=401), brave=Answer(status=500))


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("tavily", Answer({"detail": {"error": f"bad {KEY}"}}, 401), "refused the key; check TAVILY_API_KEY"),
        ("tavily", Answer(status=432), "quota of TAVILY_API_KEY is spent"),
        ("tavily", Answer(status=433), "quota of TAVILY_API_KEY is spent"),
        ("brave", Answer({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, 422), "check BRAVE_API_KEY"),
        ("brave", Answer({"error": {"code": "QUOTA_LIMITED"}}, 429), "is spent"),
        ("openrouter", Answer(status=401), "check OPENROUTER_API_KEY"),
        ("openrouter", Answer(status=402), "is spent"),
        ("openrouter", {"error": {"code": 402, "message": "No credit"}}, "is spent"),
    ],
)
async def test_a_refused_key_or_spent_quota_halts_at_once(search, name, answer, cause):
    with pytest.raises(Halt, match=cause):
        await search(**{name: answer})
    assert len(search.servers[name].asked) == 1


@pytest.mark.parametrize("name", ["tavily", "brave", "openrouter"])
async def test_a_key_goes_to_its_own_service_and_nowhere_else(search, serve, name):
    with pytest.raises(SearchFailed, match=r"answered 400 \(not for \[key\]\)$") as failure:
        await search(**{name: Answer({"error": {"message": f"not for {KEY}"}}, 400)})
    assert failure.value.__context__ is None
    elsewhere = serve(lambda asked: REPLIES[name](A))
    await search(searxng=results(A), **{name: Answer(status=307, headers={"Location": elsewhere.url})})
    assert elsewhere.asked == [] and KEY not in str(search.servers["searxng"].asked[0].headers)


async def test_a_backend_that_hangs_is_timed_out_and_asked_again(search):
    answers = in_turn(lambda: time.sleep(1) or results(B), lambda: results(A))
    assert urls(await search(limits={"seconds": 0.4}, searxng=lambda asked: answers(asked)())) == [A]


async def test_retry_after_holds_back_every_branch(search):
    limited = Answer(status=429, headers={"Retry-After": "0.3"})
    first = asyncio.create_task(search(tavily=in_turn(limited, results(A)), limits={"attempts": 1}))
    with pytest.raises(SearchFailed, match="answered 429"):
        await first
    await asyncio.gather(*(search.web.search(query, ["tavily"]) for query in "ab"))
    refused, *later = search.servers["tavily"].asked
    assert len(later) == 2 and all(asked.started - refused.started >= 0.3 for asked in later)


async def test_an_empty_query_is_not_sent(search):
    with pytest.raises(SearchFailed, match="the query is empty"):
        await search(" \n\x00", searxng=results(A))
    assert search.servers["searxng"].asked == []
