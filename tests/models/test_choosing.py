import subprocess
import sys

import pytest

from flowrun.errors import UsageError
from flowrun.models import Choice, Message, Models, Request
from flowrun.settings import Settings
from support.flows import flowrun, write_flow
from support.model import fault, scripted
from support.server import Answer

URL = "http://127.0.0.1:1/v1"
HELLO = Request((Message("user", "Hello"),))


def choose(*named, **settings):
    return Models(Settings(**settings)).choose(*named)


def test_a_key_in_the_environment_chooses_nothing(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted")
    assert choose() is None
    assert choose(api_key="sk-planted", base_url=URL) is None


@pytest.mark.parametrize(
    ("named", "settings", "expected"),
    [
        ((), {"provider": " Ollama ", "model": "Qwen3"}, Choice("ollama", "Qwen3")),
        (("", "other"), {"provider": "ollama", "model": "m"}, Choice("ollama", "other")),
        (("LMStudio", ""), {"model": "m"}, Choice("lmstudio", "m")),
        ((), {"base_url": URL, "model": "m"}, Choice("openai-compatible", "m")),
        (("openai_compatible", "m"), {"base_url": URL}, Choice("openai-compatible", "m")),
    ],
)
def test_blanks_mean_the_settings(named, settings, expected):
    assert choose(*named, **settings) == expected


@pytest.mark.parametrize(
    ("named", "settings", "message"),
    [
        (("antropic", "m"), {}, 'did you mean "anthropic"'),
        (("ollama", ""), {}, "--model or FLOWRUN_MODEL"),
        (("ollama", ""), {"provider": "lmstudio", "model": "m"}, "ollama has no model"),
        (("", "m"), {}, "--provider or FLOWRUN_PROVIDER"),
        (("gemini", "m"), {}, "GEMINI_API_KEY, or FLOWRUN_API_KEY"),
        (("anthropic", "m"), {"provider": "openai", "api_key": "k"}, "anthropic needs a key"),
        (("openai-compatible", "m"), {}, "set FLOWRUN_BASE_URL"),
        (("openai-compatible", "m"), {"provider": "ollama", "base_url": URL}, "it is ollama now"),
        (("", "m"), {"base_url": "localhost:11434"}, "not a URL"),
        (("", "m"), {"base_url": "http://host:port/v1"}, "not a URL"),
        (("", "m"), {"base_url": "http://[::1/v1"}, "not a URL"),
        (("", "m"), {"base_url": URL + "?api_key=hidden"}, "move it to FLOWRUN_API_KEY"),
        (("", "m"), {"base_url": URL, "api_key": "hidden\nkey"}, "copy the key again"),
    ],
)
def test_bad_settings_come_with_their_remedy(named, settings, message):
    with pytest.raises(UsageError, match=message) as raised:
        choose(*named, **settings)
    assert "hidden" not in str(raised.value)


def test_prices_are_known_for_listed_and_local_models():
    def priced(provider, model, **settings):
        return Models(Settings(api_key="k", **settings)).priced(Choice(provider, model))

    assert priced("openai", "gpt-4o-mini")
    assert priced("anthropic", "claude-sonnet-4-5")
    assert priced("gemini", "gemini-2.5-flash")
    assert priced("ollama", "anything")
    assert priced("openai-compatible", "deepseek-chat", base_url="https://api.deepseek.com/v1")
    assert not priced("openai", "unheard-of")
    assert not priced("openrouter", "openrouter/auto")
    assert not priced("openai-compatible", "gpt-4o-mini", base_url=URL)


def test_heavy_libraries_wait_for_first_use():
    code = "import sys, flowrun.models; print({'httpx', 'pydantic', 'genai_prices', 'jsonschema'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"provider": "openai"}, "Bearer usual"),
        ({"provider": "openai", "api_key": " ours\n"}, "Bearer ours"),
        ({"provider": "openai-compatible"}, None),
        ({"provider": "ollama"}, None),
    ],
)
async def test_which_key_is_sent(rig, monkeypatch, settings, sent):
    monkeypatch.setenv("OPENAI_API_KEY", "usual")
    model = rig("Hi.", **settings)
    await model.ask()
    assert {asked.headers["Authorization"] for asked in model.server.asked} == {sent}


@pytest.mark.anyio
async def test_a_package_adds_a_provider_which_gets_only_its_own_key(rig, serve, tmp_path, monkeypatch):
    theirs = serve(scripted(lambda call: "From Acme."))
    (tmp_path / "acme_models.py").write_text(
        f"from flowrun.models import Provider\nACME = Provider('acme', '{theirs.url}/v1', ('ACME_API_KEY',))"
    )
    (info := tmp_path / "acme_models-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-models\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[flowrun.providers]\nacme = acme_models:ACME\nbent = acme_models:GONE\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ACME_API_KEY", "acme-key")
    ours = rig("From ours.", provider="openai-compatible", api_key="our-key")

    assert (await ours.models.complete(ours.models.choose("Acme", "m"), HELLO)).text == "From Acme."
    assert {asked.headers["Authorization"] for asked in theirs.asked} == {"Bearer acme-key"}
    assert not ours.server.asked
    with pytest.raises(UsageError, match='did you mean "acme"'):
        ours.models.choose("acmee", "m")
    with pytest.raises(UsageError, match="bent cannot be loaded"):
        ours.models.choose("bent", "m")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("given", "served"),
    [("", "/v1"), ("/", ""), ("/v1/", "/v1"), ("/x/v1/chat/completions", "/x/v1"), ("/v1?api-version=1", "/v1")],
)
async def test_base_urls_as_people_type_them(serve, given, served):
    model = scripted(lambda call: "Hi.")
    server = serve(lambda asked: model(asked) if asked.path == f"{served}/chat/completions" else fault(404))
    models = Models(Settings(base_url=server.url + given, model="m"))
    assert (await models.complete(models.choose(), HELLO)).text == "Hi."
    assert server.asked[-1].query == ({"api-version": "1"} if "?" in given else {})
    await models.aclose()


@pytest.mark.anyio
@pytest.mark.parametrize(
    "proxies",
    [
        {"HTTP_PROXY": "http://{}", "ALL_PROXY": "socks5://{}"},
        {"HTTP_PROXY": "{}", "NO_PROXY": "localhost,[::1],fd00::/8"},
        {"ALL_PROXY": "http://{}"},
    ],
)
async def test_proxies_as_people_set_them(rig, monkeypatch, proxies):
    model = rig("Hi.", base_url="http://model.example/v1")
    for name, value in proxies.items():
        monkeypatch.setenv(name, value.format(model.server.host))
    assert (await model.ask()).text == "Hi."
    assert model.calls[0].asked.headers["Host"] == "model.example"


@pytest.mark.anyio
async def test_a_proxy_that_cannot_be_used_is_named_and_a_local_server_needs_none(rig, monkeypatch):
    remote, local = rig("Hi.", base_url="http://model.example/v1"), rig("Hi.")
    monkeypatch.setenv("ALL_PROXY", f"socks://user:hidden@{remote.server.host}")
    with pytest.raises(UsageError, match="set HTTP_PROXY to an http:// address") as raised:
        await remote.check()
    assert "hidden" not in str(raised.value)
    assert (await local.ask()).text == "Hi."


def test_certificates_that_cannot_be_read_are_named(serve, tmp_path):
    server = serve(scripted(lambda call: "Hi."))
    flow = write_flow(tmp_path, [{"id": "ask", "type": "llm_call", "prompt": "Hello"}])
    settings = {"FLOWRUN_BASE_URL": f"https://{server.host}/v1", "SSL_CERT_FILE": str(tmp_path / "gone.pem")}
    run = flowrun(flow, "--model", "m", env=settings)
    assert (run.returncode, "SSL_CERT_FILE" in run.stderr, "Traceback" in run.stderr) == (2, True, False)


@pytest.mark.anyio
class TestCheck:
    async def test_describes_the_model_and_spends_nothing(self, rig):
        model = rig(handler=scripted(None, ["gpt-4o-mini"]), provider="openai", model="gpt-4o-mini", api_key="k")
        assert (await model.check()).endswith("window 128,000 tokens, priced")
        assert not model.calls

    async def test_suggests_the_nearest_model(self, rig):
        with pytest.raises(UsageError, match='no model "smal"; did you mean "small"'):
            await rig(handler=scripted(None, ["small", "large"]), model="smal").check()

    @pytest.mark.parametrize(
        "listing",
        [{"data": []}, {"data": [{"id": "unlike"}]}, {"data": 3}, "<html>", fault(404), fault(403, "Missing scopes")],
    )
    async def test_tolerates_a_server_that_does_not_list_the_model(self, rig, listing):
        assert "window unknown, price unknown, not listed" in await rig(handler=lambda asked: listing).check()

    @pytest.mark.parametrize("answer", [fault(401), Answer([{"error": {"message": "API key not valid."}}], 400)])
    async def test_names_the_variable_that_holds_a_refused_key(self, rig, monkeypatch, answer):
        monkeypatch.setenv("GOOGLE_API_KEY", "wrong")
        with pytest.raises(UsageError, match=r"refused the key .* check GOOGLE_API_KEY"):
            await rig(handler=lambda asked: answer, provider="gemini").check()

    async def test_tries_an_openrouter_key_although_the_list_is_public(self, rig):
        def handler(asked):
            return fault(401) if asked.path == "/v1/key" else {"data": [{"id": "small"}]}

        with pytest.raises(UsageError, match="refused the key"):
            await rig(handler=handler, provider="openrouter", api_key="wrong").check()

    async def test_says_how_to_start_a_server_that_is_down(self, rig):
        model = rig("", provider="ollama")
        model.server.close()
        with pytest.raises(UsageError, match=r"cannot connect .*`ollama serve`"):
            await model.check()
