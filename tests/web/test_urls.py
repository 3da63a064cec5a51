import subprocess
import sys
from datetime import date

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from flowrun.errors import UsageError
from flowrun.tools.web import Filters, normalise_url
from flowrun.tools.web.dial import Refused
from flowrun.tools.web.sites import checked_url
from flowrun.tools.web.urls import host_of

PIECES = [*"/\\@:#?&.%[] \t\né。", "a.test", "B.test", "80", "%2e", "%41", "::1", "utm_x=1", "xn--", "\ud800"]
URLS = st.text() | st.builds(
    lambda start, rest: start + "".join(rest),
    st.sampled_from(["http://", "HTTPS://", "https://a.test", "//"]),
    st.lists(st.sampled_from(PIECES), max_size=8),
)


@pytest.mark.parametrize(
    ("url", "normal"),
    [
        (" HTTPS://Example.ORG:443/Path#part\n", "https://example.org/Path"),
        ("http://example.org.:80", "http://example.org/"),
        ("http://example.org:443/", "http://example.org:443/"),
        ("https://example.org/?b=2&utm_source=x&a=1&fbclid=y&gclid", "https://example.org/?b=2&a=1"),
        ("https://example.org/?_gallery=1&q=utm_source", "https://example.org/?_gallery=1&q=utm_source"),
        ("https://example.org/%7ea%2fb/é c/100%", "https://example.org/~a%2Fb/%C3%A9%20c/100%25"),
        ("https://Bücher.example/", "https://xn--bcher-kva.example/"),
        ("http://[2001:DB8::1]:80/", "http://[2001:db8::1]/"),
        ("http://[broken", "http://[broken"),
        ("mailto:someone@example.org", "mailto:someone@example.org"),
    ],
)
def test_normal_spelling(url, normal):
    assert normalise_url(url) == normal


@given(URLS)
def test_normalising_never_raises_and_settles(url):
    assert normalise_url(normalise_url(url)) == normalise_url(url)


@given(URLS, st.booleans())
@example("http:////a.test", False)
@example("http:////a.test", True)
def test_filters_see_the_host_that_would_be_connected_to(text, redirected):
    try:
        url = checked_url(text, checked_url("https://base.test/a/") if redirected else None)
    except Refused:
        return
    assert host_of(str(url)) == url.raw_host.decode().rstrip(".") != ""
    assert url.scheme in ("http", "https") and not url.userinfo


@pytest.mark.parametrize(
    "typed",
    ["example.org", "Example.ORG", "*.example.org", ".example.org", "https://example.org/", "a.test, example.org."],
)
def test_a_domain_covers_itself_and_its_subdomains_however_it_is_typed(typed):
    blocking, allowing = Filters(block_domains=(typed,)), Filters(allow_domains=(typed,))
    for url in ("https://example.org/a", "http://NEWS.example.org.:8080/"):
        assert blocking.against_url(url) and not allowing.against_url(url)
    for url in ("https://notexample.org/", "https://example.org.b.test/", "https://example.org@b.test/example.org"):
        assert allowing.against_url(url) and not blocking.against_url(url)


def test_www_suffixes_and_international_names():
    assert not Filters(allow_domains=("www.gov.test",)).against_url("https://gov.test/")
    assert Filters(allow_domains=("www.gov.test",)).against_url("https://other.gov.test/")
    assert not Filters(allow_domains=(".edu",)).against_url("https://a.b.edu/")
    assert Filters(block_domains=("bücher.example",)).against_url("https://xn--bcher-kva.example/")


def test_blocking_wins():
    filters = Filters(("example.org",), ("ads.example.org",))
    assert filters.against_url("https://ads.example.org/") == "ads.example.org is a blocked domain"


@pytest.mark.parametrize("typed", ["example.org/blog", "example.org:8080", "*", "me@example.org", "https://"])
def test_what_is_not_a_domain_is_refused_rather_than_widened(typed):
    with pytest.raises(UsageError, match="is not a domain"):
        Filters(allow_domains=(typed,))


def test_dates_are_inclusive_and_what_is_undated_passes():
    filters = Filters(since=date(2024, 3, 5), until=date(2024, 6, 1))
    for day in ("2024-03-05", "2024-06-01T23:59:00Z", "2024", "2024-03", ""):
        assert not filters.against_date(day)
    assert filters.against_date("2024-03-04") == "dated 2024-03-04, before 2024-03-05"
    assert filters.against_date("2024-07") == "dated 2024-07, after 2024-06-01"
    with pytest.raises(UsageError, match="swap them"):
        Filters(since=date(2025, 1, 1), until=date(2024, 1, 1))


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, flowrun.tools.web; print(*{'httpx', 'httpcore', 'ddgs', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
