"""What a stranger cannot do, and what a caller cannot choose or see."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.flows import flowrun
from support.gateway import API, Gateway, packed, until

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def stranger(gateway):
    with httpx.Client(base_url=gateway.url, timeout=60) as client:
        yield client


def start(gateway, **body):
    return gateway.http.post(f"{API}/runs/start", json=body)


def test_only_health_and_static_files_answer_without_the_token(gateway, stranger):
    run_id = gateway.start("survey")
    paths = gateway.http.get("/openapi.json").json()["paths"] | {"/openapi.json": ["get"]}
    assert stranger.get("/health").json() == {"status": "ok"}
    del paths["/health"]
    assert len(paths) > 20
    wrong = ({}, {"Authorization": f"Bearer {gateway.token}x"}, {"Authorization": b"Bearer \xe9"})
    for path, methods in paths.items():
        for method, headers in ((method, headers) for method in methods for headers in wrong):
            assert stranger.request(method, re.sub("{.*?}", run_id, path), headers=headers).status_code == 401, path


def test_another_site_gains_nothing_by_forging_or_rebinding(gateway, stranger):
    headers = {"Host": "other.example", "Origin": "http://other.example", "Cookie": f"token={gateway.token}"}
    replies = [
        stranger.get(f"{API}/runs", params={"token": gateway.token}, headers=headers),
        stranger.post(f"{API}/runs/start", json={"bundle_id": "survey"}, headers=headers),
        stranger.options(f"{API}/runs/start", headers=headers | {"Access-Control-Request-Method": "POST"}),
    ]
    assert [reply.status_code for reply in replies] == [401] * 3
    for reply in (*replies, gateway.http.get(f"{API}/runs", headers=headers), stranger.get("/")):
        assert not [name for name in reply.headers if name.startswith(("access-control", "set-cookie"))]
        assert gateway.token not in reply.text


def test_the_token_is_the_owners_alone_and_is_never_logged(gateway):
    assert gateway.printed == f"http://127.0.0.1:{gateway.port}/#token={gateway.token}"
    assert (gateway.home / "token").stat().st_mode & 0o777 == 0o600
    gateway.http.get(f"/pasted/{gateway.token}?token={gateway.token}")
    until(lambda: "/pasted/" in gateway.log)
    assert gateway.token not in gateway.log


def test_the_reference_loads_only_this_servers_files(stranger):
    page = stranger.get("/docs")
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    links = set(re.findall(r'(?:src|href)="(.*?)"', page.text)) - {"data:,"}
    assert len(links) == 3
    assert all(link.startswith("docs/") and stranger.get(link).status_code == 200 for link in links)


def test_a_bundle_is_never_named_by_a_path(gateway, echo):
    source = echo("on-disk")
    source.with_suffix(".flow").write_bytes(packed(source))
    for path in (source, source.with_suffix(".flow")):
        assert start(gateway, bundle_id=str(path)).status_code == 404
        chat = {"model": str(path), "messages": [{"role": "user", "content": "x"}]}
        assert gateway.http.post("/v1/chat/completions", json=chat).status_code == 404


def test_a_run_is_named_only_by_its_whole_id(gateway):
    run_id = gateway.start("survey")
    assert [gateway.http.get(f"{API}/runs/{name}").status_code for name in ("last", run_id[:10])] == [404, 404]


@pytest.mark.parametrize(
    "option", ["out", "reuse", "from_run", "search", "base_url", "api_key", "max_cost", "provider"]
)
def test_a_caller_cannot_set_an_option(gateway, option):
    assert start(gateway, bundle_id="echo", **{option: "x"}).status_code == 422
    assert start(gateway, bundle_id="survey", input_data={option: "x"}).status_code == 400


def test_only_the_operators_provider_can_be_named(gateway):
    refused = start(gateway, bundle_id="echo", input_data={"provider": "another", "model": "m"})
    assert "chosen by whoever runs this server" in refused.json()["detail"]
    run_id = gateway.start("echo", prompt="x", provider=" OpenAI-Compatible", model="m")
    assert gateway.finish(run_id)["status"] == "completed"


def test_folders_are_chosen_by_name_and_their_paths_stay_hidden(gateway, folders):
    def research(docs):
        return start(gateway, bundle_id="deep-research", input_data={"request": "What do they cost?"}, docs=docs)

    assert gateway.get("/offer")["docs"] == ["ferries", "road", "empty"]
    assert "is offered" in research([str(folders / "ferries")]).json()["detail"]
    assert "does not search the web" in research([]).json()["detail"]
    failed = gateway.finish(research(["empty"]).json()["run_id"])
    assert (failed["status"], failed["bad_usage"]) == ("failed", True)
    assert "empty" in failed["error"]

    run = gateway.finish(research(["road"]).json()["run_id"])
    ledger = json.dumps(gateway.get(f"/runs/{run['run_id']}/ledger"))
    assert "torn.pdf" in ledger
    assert "7 million" in ledger
    assert "12 million" not in ledger
    assert str(folders) not in json.dumps([failed, run, ledger, gateway.get("/offer")])


def test_bodies_have_limits(gateway):
    large = start(gateway, bundle_id="echo", input_data={"name": "x" * 2**22})
    assert large.status_code == 413
    assert "4 MB" in large.json()["detail"]
    chunked = iter([b" " * 2**20] * 5)
    assert gateway.http.post("/v1/chat/completions", content=chunked, headers=JSON).status_code == 413
    assert gateway.upload(bytes(5 * 2**20)).status_code == 400
    for token, status in ((gateway.token, b"413"), ("wrong", b"401")):  # either, before any of the body is sent
        with socket.create_connection(("127.0.0.1", gateway.port), 60) as connection:
            head = f"Authorization: Bearer {token}\r\nContent-Type: multipart/form-data; boundary=x\r\nHost: here"
            connection.sendall(
                f"POST {API}/bundles/upload HTTP/1.1\r\n{head}\r\nContent-Length: {2**27}\r\n\r\n".encode()
            )
            assert connection.recv(100).split()[1] == status


@pytest.mark.parametrize("value", ["NaN", "1e999", "9" * 5000, *("[" * n + "]" * n for n in (200, 900, 940, 10**5))])
def test_odd_json_is_the_callers_fault(gateway, value):
    chat = f'{{"model": "echo", "messages": [{{"role": "user", "content": "x"}}], "inputs": {{"name": {value}}}}}'
    run = f'{{"bundle_id": "echo", "input_data": {{"name": {value}}}}}'
    run_id = gateway.finish(gateway.start("survey"))["run_id"]
    command = f'{{"command_id": "1", "run_id": "{run_id}", "type": "resume", "payload": {{"answer": {value}}}}}'
    for path, body in (("/v1/chat/completions", chat), (f"{API}/runs/start", run), (f"{API}/commands", command)):
        assert gateway.http.post(path, content=body, headers=JSON).status_code in (400, 422), path


def test_a_body_in_another_encoding_is_told_so(gateway):
    body = '{"bundle_id": "echo", "input_data": {"prompt": "coût"}}'.encode("cp1252")
    assert "not UTF-8" in gateway.http.post(f"{API}/runs/start", content=body, headers=JSON).json()["detail"]


def test_the_operators_token_and_caps_hold_and_a_stop_is_clean(home, model, echo):
    with Gateway(home, "--max-cost", 1, env=model.env | {"FLOWRUN_TOKEN": "chosen"}) as gateway:
        assert "chosen" not in gateway.printed
        gateway.install(echo())
        assert "no known price" in gateway.finish(gateway.start("echo", prompt="x"))["error"]
    with Gateway(home, env=model.env) as gateway, ThreadPoolExecutor() as pool:
        chat = {"model": "echo", "messages": [{"role": "user", "content": (prompt := model.held())}]}
        waiting = pool.submit(gateway.http.post, "/v1/chat/completions", json=chat)
        model.wait_for(prompt)
        gateway.process.send_signal(signal.SIGTERM)
        assert waiting.result().status_code == 503
        assert gateway.process.wait(60) == 0
        assert "traceback" not in gateway.log.lower()
        gateway.restart()
        model.release(prompt)
        assert gateway.http.post("/v1/chat/completions", json=chat).json()["choices"][0]["message"]["content"]
        assert len(gateway.get("/runs")["items"]) == 2


def test_what_the_operator_got_wrong_is_said_at_the_start(gateway, tmp_path):
    for arguments, message in {
        ("--port", gateway.port): "choose another --port",
        ("--port", 0, "--docs", tmp_path / "absent"): "no such folder",
    }.items():
        done = flowrun("serve", *arguments)
        assert done.returncode == 2
        assert message in done.stderr
