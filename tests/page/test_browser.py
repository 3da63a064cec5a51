"""The page in Chromium, against a real server."""

import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from support.flows import flowrun, write_flow
from support.gateway import Gateway, model_settings
from support.model import scripted
from support.server import Server

EXAMPLE = Path(__file__).parents[2] / "examples/harbour-ferry"
QUESTION = "What will the electric ferries cost, and when will they enter service?"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE = 90_000

pytestmark = pytest.mark.needs_pdf  # with no fonts, the browser does not start either
expect.set_options(timeout=PATIENCE)


# Not for the whole session: while Playwright is up, this thread can start no other event loop.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH; install it with apt")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def model():
    """It answers "Hold" only once `released` is set."""
    released = threading.Event()
    server = Server(scripted(lambda call: ("Hold" not in call.text or released.wait(120)) and "All **done**."))
    server.released = released
    yield server
    released.set()
    server.close()


@pytest.fixture(scope="module")
def gateway(browser, tmp_path_factory, notes):
    with Gateway(tmp_path_factory.mktemp("served"), "--docs", EXAMPLE, "--docs", notes) as gateway:
        yield gateway


@pytest.fixture
def page(browser):
    """Any error of script, and anything that the page's policy had to block, fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 850})
    context.set_default_timeout(PATIENCE)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: re.search("Policy|Trusted", line.text) and faults.append(line.text))
    yield page
    context.close()
    assert faults == []


def install(gateway, folder, id, nodes, **keys):
    edges = [" -> ".join(node["id"] for node in nodes)] if nodes[1:] else None
    gateway.install(write_flow(folder, nodes, edges, id=id, version="1.0.0", **keys))


def visit(page, gateway, run_id):
    page.goto(f"{gateway.url}/#/runs/{run_id}")
    page.get_by_label("Token or link").fill(gateway.token)
    page.keyboard.press("Enter")


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=role == "button").click()


def expect_state(page, words):
    expect(page.locator(".head .badge")).to_have_text(words)


def test_from_the_form_to_a_highlighted_passage(page, gateway):
    page.goto(gateway.link)
    page.get_by_label("Request").fill(QUESTION)
    assert gateway.token not in page.url
    page.get_by_label("notes").uncheck()
    press(page, "Start run")
    citation = page.get_by_role("button", name="business case (fictional)")
    citation.first.click()
    expect(page.locator("mark")).to_contain_text("will cost €38.5 million")
    expect(page.locator("mark")).to_be_in_viewport()
    expect(page.get_by_role("dialog")).to_contain_text("The source’s own words")
    if folder := os.environ.get("SCREENSHOTS"):
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=Path(folder, "gateway.png"))
    page.keyboard.press("Escape")
    expect(citation.first).to_be_focused()

    press(page, "Sources", "tab")
    expect(page.get_by_role("tabpanel")).to_contain_text("harbour-ferry/audit-review.pdf")
    expect(page.get_by_role("tabpanel")).not_to_contain_text("notes/")
    page.keyboard.press("ArrowRight")
    with page.expect_download() as download:
        page.get_by_role("button", name=re.compile(r"Download .*\.md")).click()
    assert Path(download.value.path()).read_text("utf-8").startswith("# Evidence brief")
    press(page, "Progress", "tab")
    expect(page.locator('.reached[data-node="deep-research/export"]')).to_have_count(1)
    expect(page.locator('[data-node="deep-render/writer"]:not(.reached)')).to_have_count(1)

    page.set_viewport_size({"width": 360, "height": 700})
    press(page, "Runs", "link")
    press(page, QUESTION, "link")
    page.get_by_role("button", name="Transport Committee").first.press("Enter")
    expect(page.locator("mark")).to_contain_text("April 2034")
    expect(page.locator("mark")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_sentence_shows_its_own_passage_and_the_audit_what_it_left_out(page, gateway, writer):
    gateway.install(writer(exports=True))
    text = "They cost €38.5 million [a.2]. They start in May 2033 [a.3][b.1]. They carry 999 cars [a.1]. Buy them."
    visit(page, gateway, gateway.start("writer", text=text))
    panel, citations = page.get_by_role("dialog"), page.locator(".citation")
    for number, start in enumerate(["The ferries cost €38.5", "The ferries enter service", "The auditor puts"]):
        citations.nth(number).click()  # characters of two UTF-16 units stand before these passages
        expect(page.locator("mark")).to_have_text(re.compile(f"^{start}.*the gulls\\.$"))
    expect(panel).to_contain_text("Checked by code only")
    expect(panel).not_to_contain_text("The end.")
    press(page, "Show more of the source")
    expect(panel).to_contain_text("The end.")
    press(page, "Passage 1")
    expect(page.locator("mark")).to_contain_text("The ferries enter service")
    page.get_by_text("Buy them.", exact=True).click()
    expect(panel).to_contain_text("No source is claimed to support it")
    expect(page.locator("article")).not_to_contain_text("999")

    press(page, "Audit", "tab")
    page.get_by_role("button", name="They carry 999 cars").click()
    expect(panel).to_contain_text("the figure 999 is not in the cited passages")
    expect(page.locator("mark")).to_contain_text("🚢🚢 𠮷 The fleet")
    press(page, "Warnings", "tab")
    expect(page.get_by_role("tabpanel")).to_contain_text("The audit rejected")


def test_the_form_gives_each_kind_of_input(page, gateway, tmp_path):
    inputs = {
        "name": {"type": "string", "maxLength": 5},
        "size": {"enum": [1, 2, 3, 4, 5], "default": 2},
        "serial": {"type": "integer", "default": 1},
        "loud": {"type": "boolean", "default": True},
        "tags": {"type": "array", "items": {"type": "string"}, "default": []},
        "days": {"type": "array", "items": {"enum": ["mon", "tue"]}, "default": ["mon"]},
        "extra": {"type": "object", "default": {}},
        "kept": {"type": "string", "default": "as it was"},
    }
    nodes = [{"id": "hello", "type": "say", "message": "Hello."}]
    install(gateway, tmp_path, "kinds", nodes, inputs=inputs, outputs={"greeting": "Hello, {{ name }}."})
    page.goto(gateway.link)
    press(page, "kinds", "radio")
    page.get_by_label("Name").fill("Far too long")
    page.get_by_label("Size").select_option(label="5")
    page.get_by_text("More options").click()
    page.get_by_label("Serial").fill("12345678901234567891")
    page.get_by_label("No", exact=True).check()
    page.get_by_label("Tags").fill("x\n\ny, z")
    page.get_by_label("tue").check()
    page.get_by_label("Extra").fill("{oops")
    page.get_by_text("More options").click()
    press(page, "Start run")
    expect(page.get_by_label("Extra")).to_be_focused()
    page.get_by_label("Extra").fill('{"a": [1]}')
    press(page, "Start run")
    expect(page.get_by_role("alert")).to_contain_text("name:")
    page.get_by_label("Name").fill("world")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("tabpanel", name="Response")).to_contain_text("Hello, world.")
    assert gateway.get(f"/runs/{page.url.rpartition('/')[2]}")["input_data"] == {
        "name": "world",
        "size": 5,
        "serial": 12345678901234567891,
        "loud": False,
        "tags": ["x", "y, z"],
        "days": ["mon", "tue"],
        "extra": {"a": [1]},
        "kept": "as it was",
    }


def test_questions_and_a_review_are_answered(page, gateway, tmp_path):
    nodes = [
        {"id": "draft", "type": "define", "values": {"animal": "cat"}},
        {"id": "colour", "type": "ask_user", "prompt": "Which colour?", "choices": ["red", "blue"], "free_text": False},
        {"id": "name", "type": "ask_user", "prompt": "Called what?"},
    ]
    response = "A {{ colour.response }} {{ draft.animal }} called {{ name.response }}"
    flow = write_flow(tmp_path, nodes, ["draft -> colour -> name"], outputs={"response": response})
    started = flowrun(flow, "--review", "draft", cwd=tmp_path, env={"FLOWRUN_HOME": str(gateway.home)})
    assert started.returncode == 3, started.stderr
    visit(page, gateway, gateway.get("/runs")["items"][0]["run_id"])
    expect(page.locator('[data-state="waiting"]')).to_have_attribute("data-node", "main/draft")
    page.get_by_label("The output under review").fill('{"animal": 7}')
    press(page, "Approve and continue")
    expect(page.get_by_text("keep the shape")).to_be_visible()
    page.get_by_label("The output under review").fill('{"animal": "dog"}')
    press(page, "Approve and continue")
    press(page, "blue")
    page.get_by_label("Your answer").fill("Rex")
    press(page, "Send answer")
    expect(page.locator("article")).to_have_text("A blue dog called Rex")


def test_a_run_is_watched_paused_and_cancelled_and_outlives_its_server(page, model, tmp_path):
    model.released.clear()
    nodes = [
        {"id": "first", "type": "llm_call", "prompt": "Hello."},
        {"id": "slow", "type": "llm_call", "stage": "thinking", "prompt": "Hold on."},
    ]
    with Gateway(tmp_path / "home", env=model_settings(model)) as gateway:
        install(gateway, tmp_path, "slow", nodes, outputs={"response": "{{ slow.response }}"})
        run_id = gateway.start("slow")
        visit(page, gateway, run_id)
        expect(page.locator('[data-state="active"]')).to_have_attribute("data-node", "slow/slow")
        usage = gateway.get(f"/runs/{run_id}")["usage"]
        figures = f"StageThinkingSources0Tokens{usage['input_tokens'] + usage['output_tokens']}Cost"
        expect(page.locator(".figures")).to_contain_text(figures)
        for button, state in [("Pause", "Paused"), ("Cancel", "Cancelled"), ("Resume", "Running")]:
            press(page, button)
            expect_state(page, state)
        gateway.kill()
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        model.released.set()
        gateway.restart()
        expect(page.locator("article b")).to_have_text("done")
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
        press(page, "Progress", "tab")
        expect(page.locator('.steps [data-kind="model"]')).to_have_count(2)


def test_hidden_tabs_leave_the_browsers_six_connections_free(page, model, tmp_path):
    def hide(tab, is_hidden):
        """Playwright keeps every tab visible."""
        tab.evaluate("value => Object.defineProperty(document, 'hidden', {value, configurable: true})", is_hidden)
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    model.released.clear()
    with Gateway(tmp_path / "home", env=model_settings(model)) as gateway:
        install(gateway, tmp_path, "slow", [{"id": "slow", "type": "llm_call", "stage": "waiting", "prompt": "Hold."}])
        run_id, tabs = gateway.start("slow"), [page, *(page.context.new_page() for _ in range(6))]
        for tab in tabs:
            visit(tab, gateway, run_id)
            expect(tab.locator(".steps li")).to_have_count(1)
            hide(tab, True)
        model.released.set()
        hide(page, False)
        expect_state(page, "Completed")


def test_nothing_is_shown_without_the_token(page, gateway):
    page.goto(f"{gateway.url}/#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not accept that token")
    page.goto(f"{gateway.url}/#/runs/0000")
    page.get_by_label("Token or link").fill(gateway.link)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no run '0000'")
    for route in ("graph", "report", "sources/src_00000000"):
        assert gateway.http.get(f"/api/page/runs/0/{route}", headers={"Authorization": ""}).status_code == 401


def test_hostile_text_stays_text(page, gateway, serve, notes, tmp_path):
    trap = serve(lambda _: "")
    tags = f'</title><img src="{trap.url}/i" onerror="window.taken=1"><script>window.taken=1</script>'
    hostile = f"{tags} ![x]({trap.url}/m) [go](javascript:window.taken=1) <style>@import '{trap.url}/s';</style>"
    diagram = f'```mermaid\nflowchart TD\n  A["<img src=\'{trap.url}/d\'>"] --> B\n  click B "javascript:taken=1"\n```'
    formulas = rf"$\href{{javascript:taken=1}}{{x}}$ $\style{{background:url({trap.url}/f)}}{{y}}$"
    (notes / "zebra.md").write_text(f"# Zebra `{tags}`\n\nThe zebra has stripes `{hostile}` all over.\n")
    nodes = [
        {"id": "say", "type": "say", "message": hostile, "description": hostile, "stage": "<b>stage</b>"},
        {"id": "warn", "type": "warn", "message": hostile},
        {"id": "save", "type": "write_file", "file_path": "x.claims.json", "content": hostile},
        {"id": "ask", "type": "ask_user", "prompt": hostile, "choices": [tags]},
    ]
    keys = {"description": hostile, "outputs": {"response": f"{hostile}\n\n{diagram}\n\n{formulas}", "other": hostile}}
    schema = {"enum": [tags], "default": tags, "description": hostile, "title": tags}
    install(gateway, tmp_path, "hostile", nodes, inputs={"choice": schema}, **keys)
    install(gateway, tmp_path, "broken", [{"id": "fail", "type": "fail", "message": hostile}])
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    def check(shown):
        expect(page.locator(shown).first).to_contain_text("onerror=")
        active = "script, style, iframe, [onerror], [href^=javascript], img:not([src^='data:']), math [style]"
        assert page.locator("main").locator(active).count() == 0
        assert page.evaluate("window.taken") is None

    page.goto(gateway.link)
    press(page, "hostile", "radio")
    check("form:has(legend:text('onerror'))")
    press(page, "Start run")
    for shown in ("h1", "#question", ".canvas svg", ".steps"):
        check(f".run {shown}")
    page.locator(".question button").first.click()
    check("article")
    expect(page.locator("article math")).to_have_count(2)
    for tab in ("Warnings", "Details"):
        press(page, tab, "tab")
        check("[role=tabpanel]")
    page.goto(f"{gateway.url}/#/runs/{gateway.start('broken')}")
    check(".notice.bad")
    page.goto(f"{gateway.url}/#/runs/{gateway.start('deep-research', request='Has the zebra stripes?')}")
    page.locator(".citation").first.click()
    for shown in ("article", "mark", ".panel h2"):
        check(shown)
    press(page, "Runs", "link")
    check(".rows")
    assert [url for url in asked if not url.startswith((gateway.url, "data:"))] == trap.asked == []
    with pytest.raises(Exception, match="TrustedHTML"):  # and were the page to slip, the browser would refuse
        other = page.context.new_page()
        other.goto(gateway.url)
        other.evaluate(f"document.body.innerHTML = {json.dumps(tags)}")
