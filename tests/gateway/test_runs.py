"""Bundles, runs, ledgers, artifacts and commands."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowrun.bundle.archive import read_archive, write_archive
from support.gateway import API, Gateway, packed


def test_a_bundle_is_listed_inspected_and_downloaded(gateway, echo):
    data = packed(echo())
    listed = {each["bundle_id"]: each for each in gateway.get("/bundles")["items"]}
    assert listed["echo"]["sha256"] == hashlib.sha256(data).hexdigest()
    assert listed["deep-research"]["shipped"]
    for name in ("echo", "echo@1.0.0", listed["echo"]["sha256"]):
        assert gateway.http.get(f"{API}/bundles/{name}/download").content == data
    assert gateway.get("/bundles/echo")["flows"] == ["echo"]
    assert gateway.get("/bundles/echo/flows/echo")["flow"] == json.loads(echo().read_text())
    schema = gateway.get("/bundles/echo/flows/echo/input_schema")["input_schema"]
    assert list(schema["properties"]) == ["prompt", "name", "model"]
    assert 'did you mean \\"echo\\"' in gateway.http.get(f"{API}/bundles/ecko").text


def test_a_version_never_changes_and_a_run_keeps_its_own(gateway, model, echo):
    gateway.install(echo("changing"))
    assert gateway.upload(packed(echo("changing"))).status_code == 200
    assert gateway.upload(packed(echo("changing", mark=" other"))).status_code == 409
    old = gateway.start("changing", prompt=(prompt := model.held()))
    model.wait_for(prompt)
    gateway.install(echo("changing", "1.1.0", " new"))
    model.release(prompt)
    assert gateway.finish(old)["output"]["response"] == f"<{prompt}>"
    assert gateway.finish(gateway.start("changing", prompt="x"))["output"]["response"] == "<x> new"
    assert gateway.get("/bundles/changing")["versions"] == ["1.0.0", "1.1.0"]


def test_an_upload_that_is_not_a_valid_bundle_is_refused_with_its_fault(gateway, echo):
    assert "not a whole zip" in gateway.upload(b"hello").json()["detail"]
    files = read_archive(packed(echo("broken")))
    files["flows/broken.json"] = flow = files["flows/broken.json"].replace(b"write_file", b"write_fil")
    manifest = json.loads(files["manifest.json"]) | {"files": {"flows/broken.json": hashlib.sha256(flow).hexdigest()}}
    reply = gateway.upload(write_archive(files | {"manifest.json": json.dumps(manifest).encode()}))
    assert reply.status_code == 400
    assert reply.json()["detail"].startswith("broken@1.0.0/broken.json:4:")
    assert gateway.http.get(f"{API}/bundles/broken").status_code == 404


def test_a_run_gives_its_outputs_ledger_and_files(gateway):
    run = gateway.finish(run_id := gateway.start("echo", prompt="<script>go()</script> 你好"))
    assert run == gateway.get(f"/runs/{run_id}")
    assert (run["status"], run["going"], run["usage"]["calls"]) == ("completed", False, 2)
    assert run_id in [each["run_id"] for each in gateway.get("/runs")["items"]]

    first = gateway.get(f"/runs/{run_id}/ledger", limit=2)
    rest = gateway.get(f"/runs/{run_id}/ledger", after=first["next_after"])
    kinds = [record["effect"]["type"] for record in first["items"] + rest["items"]]
    assert kinds == ["stage", "model", "stage", "model", "file"]
    assert gateway.get(f"/runs/{run_id}/ledger", after=5) == {"items": [], "next_after": 5}

    [artifact] = gateway.get(f"/runs/{run_id}/artifacts")["items"]
    file = gateway.http.get(f"{API}/runs/{run_id}/artifacts/{artifact['artifact_id']}/content")
    assert file.text == run["output"]["response"] == "<<script>go()</script> 你好>"
    assert file.headers["content-disposition"] == "attachment; filename*=UTF-8''r%C3%A9pondre.html"
    assert file.headers["content-security-policy"].startswith("sandbox;")
    assert file.headers["x-content-type-options"] == "nosniff"
    assert gateway.http.get(f"{API}/runs/{run_id}/artifacts/{run['bundle_sha256']}/content").status_code == 404
    assert run_id in [json.loads(line).get("run_id") for line in gateway.log.splitlines()]


def test_the_stream_goes_on_where_a_lost_connection_left_it(gateway, model):
    path = f"{API}/runs/{gateway.start('echo', prompt=(prompt := model.held()))}/ledger/stream"
    events = gateway.events("GET", path)
    assert [next(events)[:2] for _ in range(3)] == [("step", "1"), ("step", "2"), ("step", "3")]
    events.close()
    model.release(prompt)
    for cursor in ({"headers": {"Last-Event-ID": "3"}}, {"params": {"after": 3}}):
        names = [event[:2] for event in gateway.events("GET", path, **cursor)]
        assert names == [("step", "4"), ("step", "5"), ("done", None)]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"bundle_id": "echo", "input_data": {"promt": "x"}}, 400, 'did you mean "prompt"?'),
        ({"bundle_id": "echo", "input_data": {"prompt": "\ud800"}}, 400, "not UTF-8"),
        ({"bundle_id": "echo", "bundle_version": "9"}, 404, "echo@9"),
        ({"bundle_id": "echo", "flow_id": "other"}, 404, "no entry point"),
        ({"bundle_id": "deep-research"}, 400, "the request is empty"),
        ({"input_data": {}}, 422, "bundle_id: Field required"),
    ],
)
def test_a_bad_start_says_what_is_wrong(gateway, body, status, message):
    reply = gateway.http.post(
        f"{API}/runs/start", content=json.dumps(body), headers={"Content-Type": "application/json"}
    )
    assert reply.status_code == status
    assert message in reply.json()["detail"]


def test_an_answer_that_is_sent_again_does_not_answer_the_next_question(gateway):
    asked = gateway.finish(run_id := gateway.start("survey"))["waiting"]
    assert asked["choices"] == ["red", "blue"]
    assert gateway.command(run_id, "resume").status_code == 400
    assert gateway.command(run_id, "resume", "one", answer="green").status_code == 400
    with ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda _: gateway.command(run_id, "resume", "one", answer="RED").json(), range(4)))
    assert sorted(receipt["duplicate"] for receipt in receipts) == [False, True, True, True]
    assert gateway.finish(run_id)["waiting"]["prompt"] == "Why?"

    assert gateway.command(run_id, "resume", "one", answer="RED").json()["duplicate"]
    assert gateway.command(run_id, "resume", "one", answer="blue").status_code == 409
    assert gateway.command(run_id, "resume", answer="blue", place=asked["place"]).status_code == 409
    assert gateway.command(run_id, "resume", response="Warm.").json()["accepted"]
    assert gateway.finish(run_id)["output"] == {"answers": ["red", "Warm."]}
    assert gateway.command(run_id, "cancel").status_code == 409


def test_a_paused_run_resumes_and_repeats_no_recorded_call(gateway, model):
    run_id = gateway.start("echo", prompt=(prompt := model.held()), name="pausing")
    model.wait_for(prompt)
    assert gateway.command(run_id, "pause", "pause").json() == {"accepted": True, "duplicate": False, "seq": 3}
    assert gateway.finish(run_id)["status"] == "paused"
    gateway.command(run_id, "resume")
    assert gateway.command(run_id, "pause", "pause").json() == {"accepted": False, "duplicate": True, "seq": 3}
    model.release(prompt)
    assert gateway.finish(run_id)["status"] == "completed"
    assert len(model.calls_with("Hello, pausing.")) == 1


def test_the_limit_holds_under_a_burst_and_runs_outlive_a_kill(home, model, echo):
    prompt = model.held()
    with Gateway(home, "--max-runs", 3, env=model.env) as gateway:
        gateway.install(echo())

        def start(number):
            body = {"bundle_id": "echo", "input_data": {"prompt": f"{prompt} {number}", "name": "crash"}}
            return gateway.http.post(f"{API}/runs/start", json=body)

        with ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(start, range(12)))
        replies += [start(number) for number in (12, 13, 14)]
        runs = {number: reply.json()["run_id"] for number, reply in enumerate(replies) if reply.is_success}
        assert len(runs) == 3
        assert (replies[-1].status_code, replies[-1].headers["retry-after"]) == (429, "5")
        model.wait_for(prompt, 3)
        _, cancelled = runs.popitem()
        gateway.command(cancelled, "cancel")

        token = gateway.token
        gateway.restart()
        model.release(prompt)
        assert gateway.token == token
        for number, run_id in runs.items():
            assert gateway.finish(run_id)["output"]["response"] == f"<{prompt} {number}>"
        assert gateway.finish(cancelled)["status"] == "cancelled"
        assert len(model.calls_with("Hello, crash.")) == 3
