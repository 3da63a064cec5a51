"""The short routes, on the shipped bundles."""

QUESTION = {"question": "Are the ferries electric?", "max_depth": 2, "docs": ["ferries"]}


def test_research_streams_its_stages_and_then_its_result(gateway):
    events = list(gateway.events("POST", "/api/v1/research/stream", json=QUESTION))
    tasks = [task for _, _, task in events]
    stages = ["planning", "searching", "analysing", "reasoning", "verifying", "iterating", "reporting", "completed"]
    assert list(dict.fromkeys(name for name, _, _ in events)) == stages, tasks[-1]
    assert all(name == task["status"] and task["message"] and task["metadata"] for name, _, task in events)
    percents = [task["progress_pct"] for task in tasks]
    assert percents == sorted(percents)
    assert percents[-2] < percents[-1] == 100
    assert {"summary", "key_findings", "confidence", "iterations"} <= tasks[-1]["result"].keys()
    assert gateway.http.get(f"/api/v1/research/{tasks[0]['task_id']}").json() == tasks[-1]


def test_a_task_can_be_polled_and_cancelled(gateway, model):
    task = gateway.http.post("/api/v1/research", json=QUESTION | {"question": (held := model.held())}).json()
    path = f"/api/v1/research/{task['task_id']}"
    model.wait_for(held)
    polled = gateway.http.get(path).json()
    assert (polled["status"], polled["progress_pct"], polled["result"]) == ("planning", 5, None)
    gateway.command(task["task_id"], "cancel")
    model.release(held)
    assert gateway.http.get(path).json()["status"] == "cancelled"
    assert gateway.http.get(f"/api/v1/research/{gateway.start('survey')}").status_code == 404
    assert gateway.http.post("/api/v1/research", json=QUESTION | {"max_depth": 0}).status_code == 400


def test_research_that_fails_ends_its_stream_with_the_cause(gateway):
    *_, (name, _, task) = gateway.events("POST", "/api/v1/research/stream", json=QUESTION | {"docs": ["empty"]})
    assert name == "failed"
    assert "empty" in task["error"]


def test_reason_passes_on_its_strategy_and_thinking(gateway, model):
    body = {"query": "Is 91 prime?", "strategy": "direct", "use_extended_thinking": True}
    reply = gateway.http.post("/api/v1/reason", json=body).json()
    assert (reply["answer"], reply["confidence"], reply["strategy"]) == ("The ferries are electric.", 0.9, "direct")
    assert reply["tokens"] == reply["usage"]["input_tokens"] + reply["usage"]["output_tokens"]
    assert [call.body["reasoning_effort"] for call in model.calls_with("Is 91 prime?")] == ["high"]
    assert "did you mean" in gateway.http.post("/api/v1/reason", json=body | {"strategy": "direc"}).json()["detail"]


def test_strategies_are_compared(gateway):
    body = {"query": "Is 97 prime?", "strategies": ["chain_of_thought", "direct"]}
    rows = gateway.http.post("/api/v1/compare-reasoning", json=body).json()["comparison"]
    assert [(row["strategy"], row["error"]) for row in rows] == [("chain_of_thought", None), ("direct", None)]
