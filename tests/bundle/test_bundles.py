import hashlib
import io
import json
import sqlite3
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowrun import Engine, FlowrunError, UsageError
from flowrun.api.catalog import catalog, load_path, unpack
from flowrun.bundle import Bundle
from flowrun.bundle.archive import write_archive
from support.flows import flowrun, write_flow

pytestmark = pytest.mark.anyio


def greeter(folder, version="1.0.0", greeting="Héllo,\n{{ name }}"):
    (folder / "prompts").mkdir(parents=True, exist_ok=True)
    (folder / "contracts").mkdir(exist_ok=True)
    (folder / "prompts" / "hello.md").write_text(greeting + "\n", "utf-8", newline="\n")
    (folder / "contracts" / "greet.json").write_text("{}\n", newline="\n")
    (folder / "unused.md").write_text("private")
    write_flow(folder, [], id="words", inputs={"name": {}}, outputs={"text": {"$file": "prompts/hello.md"}})
    call = {"id": "words", "type": "subflow", "flow": "words", "with": {"name": "world"}}
    return write_flow(folder, [call], id="greet", version=version, outputs={"text": "{{ words.text }}"})


@pytest.fixture
async def engine():
    async with Engine() as engine:
        yield engine


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return load_path(greeter(tmp_path_factory.mktemp("source"))).bundle


def test_a_bundle_holds_what_the_flow_needs_and_nothing_else(bundle):
    archive = zipfile.ZipFile(io.BytesIO(bundle.data))
    sources = ["flows/contracts/greet.json", "flows/greet.json", "flows/prompts/hello.md", "flows/words.json"]
    assert archive.namelist() == [*sources, "manifest.json"]
    assert {(each.date_time, each.compress_type) for each in archive.infolist()} == {((1980, 1, 1, 0, 0, 0), 0)}
    manifest = json.loads(archive.read("manifest.json"))
    assert manifest["files"] == {name: hashlib.sha256(archive.read(name)).hexdigest() for name in sources}
    assert (manifest["bundle_format_version"], bundle.name) == ("2", "greet@1.0.0")


@pytest.mark.parametrize(("mark", "newline"), [(b"\xef\xbb\xbf", b"\r\n"), (b"", b"\r")])
def test_the_bytes_do_not_depend_on_the_editor_or_the_folder(bundle, tmp_path, mark, newline):
    flow = greeter(tmp_path / "élsewhere")
    for path in flow.parent.rglob("*.*"):
        path.write_bytes(mark + path.read_bytes().replace(b"\r", b"").replace(b"\n", newline))
    assert load_path(flow).bundle.data == bundle.data


def test_a_contract_that_cannot_be_read_is_not_left_out_silently(tmp_path):
    flow = greeter(tmp_path)
    (tmp_path / "contracts" / "greet.json").write_text("{}", "utf-16")
    with pytest.raises(UsageError, match=r"contracts/greet\.json is not UTF-8"):
        load_path(flow)


def test_pack_install_list_and_run(tmp_path):
    sha256, path = flowrun("pack", greeter(tmp_path / "source"), "--out", tmp_path).stdout.rstrip().split("  ")
    assert sha256 == hashlib.sha256((tmp_path / "greet@1.0.0.flow").read_bytes()).hexdigest()
    assert flowrun("install", path).stdout == f"Installed greet@1.0.0 (sha256 {sha256[:12]})\n"
    assert "`flowrun greet` runs greet@1.0.0" in flowrun("install", greeter(tmp_path / "old", "0.9.0")).stdout
    listed = json.loads(flowrun("bundles", "--json").stdout)
    assert {"id": "greet", "version": "1.0.0", "sha256": sha256, "shipped": False} in listed
    assert json.loads(flowrun("greet", "--json").stdout) == {"text": "Héllo,\nworld"}


async def test_unpack_then_pack_gives_the_same_bytes(engine, tmp_path):
    said = flowrun("unpack", "deep-research", "my flows", cwd=tmp_path).stdout
    assert "\n  flowrun 'my flows/deep-research.json'\n" in said
    assert "node.llm_call" in json.loads((tmp_path / "my flows" / "flow.schema.json").read_text("utf-8"))["$defs"]
    again = load_path(tmp_path / "my flows" / "deep-research.json").bundle
    assert again.data == (await engine.load("deep-research")).bundle.data


def test_unpack_writes_nothing_where_a_file_was_edited(bundle, tmp_path):
    assert unpack(bundle, tmp_path) == unpack(bundle, tmp_path) == tmp_path / "greet.json"
    (tmp_path / "words.json").write_text("edited")
    (tmp_path / "greet.json").unlink()
    with pytest.raises(UsageError, match=r"words\.json exists and differs"):
        unpack(bundle, tmp_path)
    assert (tmp_path / "words.json").read_text() == "edited"
    assert not (tmp_path / "greet.json").exists()


def test_unpack_does_not_follow_a_link_out(bundle, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "into").mkdir()
    (tmp_path / "into" / "prompts").symlink_to(tmp_path / "outside")
    with pytest.raises(UsageError, match="would lead out"):
        unpack(bundle, tmp_path / "into")
    assert not list((tmp_path / "outside").iterdir())


async def test_look_up_by_id_version_and_hash(engine, tmp_path):
    ordered = ["1.2.0", "1.9.0", "1.10.0-rc.2", "1.10.0-rc.10", "1.10.0", "2.0.0-beta"]
    hashes = {each: (await engine.install(greeter(tmp_path / each, each))).sha256 for each in sorted(ordered)}
    assert [listing.version for listing in await engine.bundles() if listing.id == "greet"] == ordered
    old = hashes["1.2.0"]
    found = {"greet": "1.10.0", "greet@2.0.0-beta": "2.0.0-beta"}
    for name, version in (found | dict.fromkeys([old, old[:12].upper(), f"sha256:{old}"], "1.2.0")).items():
        assert (await engine.load(name)).bundle.sha256 == hashes[version]
    for name, meant in ("gret", "greet"), ("greet@1.9", "greet@1.9.0"):
        with pytest.raises(UsageError, match=f'did you mean "{meant}"'):
            await engine.load(name)


async def test_a_version_never_changes(engine, tmp_path):
    first, other = greeter(tmp_path / "first"), greeter(tmp_path / "other", greeting="Bye")
    packed = await engine.pack(first, tmp_path)
    assert await engine.pack(first, tmp_path) == packed
    with pytest.raises(UsageError, match=r'is already in .* raise its "version"'):
        await engine.pack(other, tmp_path)
    await engine.install(packed)
    await engine.install(first)
    for attempt in engine.install, lambda flow: engine.pack(flow, tmp_path / "empty"):
        with pytest.raises(UsageError, match="is already installed with other content"):
            await attempt(other)
    assert (await engine.run("greet")).outputs == {"text": "Héllo,\nworld"}
    assert (await engine.run(other)).outputs == {"text": "Bye"}


async def test_a_shipped_version_cannot_be_replaced(engine, tmp_path):
    shipped = (await engine.load("deep-research")).bundle
    with pytest.raises(UsageError, match="a version never changes"):
        await engine.install(write_flow(tmp_path, [], id=shipped.id, version=shipped.version))


def with_manifest(bundle, changes):
    manifest = json.loads(bundle.files["manifest.json"]) | changes
    return bundle.files | {"manifest.json": json.dumps(manifest).encode()}


def test_tampering_is_found_on_load(bundle):
    hashes = json.loads(bundle.files["manifest.json"])["files"]
    shadow = {"words.json": hashlib.sha256(b"{}").hexdigest()}
    for files, problem in [
        (bundle.files | {"flows/prompts/hello.md": b"Bye"}, "flows/prompts/hello.md was changed"),
        (bundle.files | {"flows/more.md": b""}, "flows/more.md was added"),
        ({name: data for name, data in bundle.files.items() if "hello" not in name}, "hello.md is missing"),
        (with_manifest(bundle, {"files": hashes | shadow}) | {"words.json": b"{}"}, "words.json is outside flows/"),
        (with_manifest(bundle, {"bundle_format_version": "3"}), "upgrade flowrun"),
        (with_manifest(bundle, {"bundle_id": "../up"}), "its bundle_id must be"),
        (with_manifest(bundle, {"bundle_id": "deep-research"}), "the flow in it is greet@1.0.0"),
        (with_manifest(bundle, {"bundle_version": "9.0.0"}), "the flow in it is greet@1.0.0"),
    ]:
        with pytest.raises(UsageError, match=problem):
            Bundle.open(write_archive(files), "b.flow").load(catalog())


def test_a_bundle_that_was_packed_with_no_version_still_loads(bundle):
    """Release 0.1.0 took no notice of a version in an editor's flow, and its runs keep such bundles."""
    unversioned = Bundle.open(write_archive(with_manifest(bundle, {"bundle_version": "0.0.0"})), "b.flow")
    assert unversioned.load(catalog()).root.id == "greet"


async def test_an_installed_bundle_is_checked_on_load_too(bundle, home, tmp_path):
    async with Engine() as engine:
        await engine.install(greeter(tmp_path))
    other = load_path(greeter(tmp_path, greeting="Bye")).bundle
    database = sqlite3.connect(home / "store.db", isolation_level=None)
    assert database.execute("UPDATE blobs SET data = ? WHERE sha256 = ?", (other.data, bundle.sha256)).rowcount == 1
    database.close()
    async with Engine() as engine:
        with pytest.raises(FlowrunError, match="missing or altered"):
            await engine.load("greet")


def open_or_refuse(data, original):
    try:
        opened = Bundle.open(data, "b.flow")
        program = opened.load(catalog())
    except UsageError:
        return
    if opened.format == "2":
        assert all(original.files[f"flows/{name}"] == text.encode() for name, text in program.files.texts.items())


@given(data=st.data())
def test_fuzzed_bytes(bundle, data):
    changed = bytearray(bundle.data)
    headers = [index for index in range(len(changed)) if changed.startswith(b"PK", index)]
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.sampled_from(headers)) + data.draw(st.integers(0, 60))
        patch = data.draw(st.binary(min_size=1, max_size=4) | st.just(b"\xff" * 4))
        changed[start : start + len(patch)] = patch
    open_or_refuse(bytes(changed), bundle)


@given(data=st.data())
def test_fuzzed_manifests(bundle, data):
    keys = sorted(json.loads(bundle.files["manifest.json"]))
    words = st.sampled_from([*keys, *bundle.files, "greet", "words", "flow_id", "1", "2", "", "..", "\ud800"])
    values = st.recursive(
        st.none() | st.integers(0, 3) | words,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
        max_leaves=4,
    )
    changes = data.draw(st.dictionaries(words, values, max_size=3))
    open_or_refuse(write_archive(with_manifest(bundle, changes)), bundle)
