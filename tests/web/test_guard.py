import shutil
import ssl
import subprocess
from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun.errors import UsageError
from flowrun.tools.web import FetchFailed
from flowrun.tools.web.guard import is_public
from support.server import Answer
from web.sites import FACT, article, paths, redirect, site

pytestmark = pytest.mark.anyio

NOT_PUBLIC = """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254
172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 224.0.0.1 239.255.255.250 240.0.0.1
255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::808:808 2002:7f00:1::
2001::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ff0e::1 localhost 2130706433"""


def test_addresses_are_classified():
    assert [address for address in NOT_PUBLIC.split() if is_public(address)] == []
    assert all(map(is_public, ["8.8.8.8", "100.128.0.1", "172.32.0.1", "2606:4700::1", "64:ff9b::8.8.8.8"]))


@given(st.ip_addresses(v=4) | st.sampled_from(["10.1.2.3", "127.0.0.1", "100.64.0.1"]).map(IPv4Address))
def test_an_ipv6_spelling_is_as_public_as_the_address_inside(address):
    assert is_public(f"::ffff:{address}") == is_public(f"64:ff9b::{address}") == is_public(str(address))


@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.1",
        "localhost",
        "LOCALHOST.",
        "127.1",
        "2130706433",
        "0x7f000001",
        "[::ffff:127.0.0.1]",
        "intranet.test",
    ],
)
async def test_a_private_server_is_refused_in_any_spelling_and_at_any_hop(serve, make_web, host):
    private = serve(lambda asked: article())
    target = f"http://{host}:{private.server_port}/secret"
    allowed = serve(site({"/a": redirect("/b"), "/b": redirect(target, 307)}))
    for url in (target, allowed.url + "/a"):
        with pytest.raises(FetchFailed, match=r"^refused: a private address$"):
            await make_web(allowed).fetch(url)
    assert private.asked == []


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("file://{file}", "not an http or https URL"),
        ("ftp://{host}/", "not an http or https URL"),
        ("data:text/html,hello", "not an http or https URL"),
        ("http://me:hunter2@{host}/page", "a URL with a user name or password"),
        ("http://127.0.0.1:{wrapped}/page", "not a valid URL"),
        ("http://[::1/page", "not a valid URL"),
        ("http://{host}/page?" + "a" * 8000, "a URL of over 8000 characters"),
    ],
    ids=lambda text: text[:20],
)
async def test_only_plain_web_urls_are_fetched(serve, make_web, tmp_path, target, cause):
    (tmp_path / "notes.txt").write_text(FACT)
    server = serve(site({"/go": lambda asked: redirect(url), "/page": article()}))
    url = target.format(host=server.host, file=tmp_path / "notes.txt", wrapped=server.server_port + 65536)
    for start in (url, server.url + "/go"):
        with pytest.raises(FetchFailed, match=f"^refused: {cause}$"):
            await make_web(server).fetch(start)
    assert paths(server) == ["/go"]


async def test_robots_txt_cannot_redirect_past_the_guard(serve, make_web):
    private = serve(lambda asked: b"")
    server = serve(site({"/robots.txt": redirect(private.url + "/secret"), "/": article()}))
    assert (await make_web(server).fetch(server.url)).document.text == FACT
    assert private.asked == []


async def test_a_name_that_turns_private_between_connections_is_refused(serve, make_web, names, public):
    server = serve(site({"/robots.txt": Answer(status=404, headers={"Connection": "close"}), "/": article()}))
    names["rebind.test"] = iter(["127.0.0.1", "::ffff:127.0.0.1"]).__next__
    with pytest.raises(FetchFailed, match="refused: a private address"):
        await make_web().fetch(f"http://rebind.test:{server.server_port}/")
    assert [asked.path for asked in server.asked] == ["/robots.txt"]


async def test_the_address_that_was_checked_is_the_one_connected_to(serve, make_web, names, public):
    server = serve(site({"/": article()}))
    names["once.test"] = iter(["127.0.0.1", "no second answer"]).__next__
    await make_web().fetch(f"http://once.test:{server.server_port}/")
    assert server.asked[-1].headers["Host"] == f"once.test:{server.server_port}"


async def test_allow_hosts_names_one_host_and_port(serve, make_web):
    server = serve(lambda asked: article())
    port = server.server_port
    assert await make_web(allow_hosts=f"http://Wiki.test:{port}/").fetch(f"http://wiki.test:{port}/")
    for allowed in ("wiki.test", f"other.test:{port}", server.host):
        with pytest.raises(FetchFailed, match="a private address"):
            await make_web(allow_hosts=allowed).fetch(f"http://wiki.test:{port}/")
    with pytest.raises(UsageError, match="host:port"):
        make_web(allow_hosts="wiki.test:eighty")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
async def test_tls_names_and_verifies_the_host(serve, make_web, public, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    subject = "-subj /CN=secure.test -addext subjectAltName=DNS:secure.test"
    subprocess.run(f"{command} {subject}".split(), cwd=tmp_path, check=True, capture_output=True)
    context, named = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    context.sni_callback = lambda _socket, name, _context: named.append(name)
    server = serve(lambda asked: article())
    server.get_request = lambda: (context.wrap_socket(server.socket.accept()[0], server_side=True), ("", 0))

    with pytest.raises(FetchFailed, match="certificate is not valid"):
        await make_web().fetch(f"https://secure.test:{server.server_port}/")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    web = make_web()
    assert (await web.fetch(f"https://secure.test:{server.server_port}/")).document.text == FACT
    assert set(named) == {"secure.test"}
    with pytest.raises(FetchFailed, match="Hostname mismatch"):  # though a connection to that address is open
        await web.fetch(f"https://other.test:{server.server_port}/")


@pytest.fixture
def proxy(serve, monkeypatch):
    """A proxy that connects nowhere: it opens the tunnel, and then answers inside it as the site would."""
    server = serve(site({"/": article()}))
    server.tunnels, server.status = [], 200

    class Handler(server.RequestHandlerClass):
        def do_CONNECT(self):
            server.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
            self.send(Answer(status=server.status))

    server.RequestHandlerClass = Handler
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:hunter2@{server.host}")
    return server


async def test_a_proxy_is_given_the_checked_address_and_not_the_name(serve, make_web, proxy, public):
    origin = serve(lambda asked: b"")
    assert (await make_web().fetch(f"http://news.test:{origin.server_port}/")).document.text == FACT
    assert proxy.tunnels == [(origin.host, "Basic bWU6aHVudGVyMg==")]
    assert origin.asked == []


async def test_a_proxy_is_no_way_round_the_guard_and_own_hosts_skip_it(serve, make_web, proxy):
    server = serve(lambda asked: article())
    with pytest.raises(FetchFailed, match="a private address"):
        await make_web().fetch(server.url)
    assert await make_web(server).fetch(server.url)
    assert proxy.tunnels == []


async def test_an_unusable_proxy_is_never_bypassed(serve, make_web, proxy, public, monkeypatch):
    origin = serve(lambda asked: article())
    proxy.status = 407
    with pytest.raises(FetchFailed, match="the proxy answered 407"):
        await make_web().fetch(origin.url)
    monkeypatch.setenv("HTTP_PROXY", f"socks5://me:hunter2@{proxy.host}")
    with pytest.raises(FetchFailed, match="must each be an http://host:port") as failure:
        await make_web().fetch(origin.url)
    assert origin.asked == [] and "hunter2" not in str(failure.value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert await make_web().fetch(origin.url)
