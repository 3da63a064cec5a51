"""Anyone can check a report afterwards, and make its files again."""

import hashlib
import json
import shutil

import pytest

import flowrun
from flowrun.evidence.verify import seal
from support.flows import flowrun as cli


@pytest.fixture
def done(lab):
    result = lab.run("standard")
    lab.model.close()
    lab.site.close()
    return result


def file_of(result, suffix):
    return next(path for path in result.files if path.name.partition(".")[2] == suffix)


@pytest.mark.needs_pdf
def test_verify_names_any_file_that_was_edited(done):
    manifest = file_of(done, "manifest.json")
    sound = cli("verify", manifest)
    assert (sound.returncode, "7 files" in sound.stdout, "quotes found word for word" in sound.stdout) == (
        0,
        True,
        True,
    )

    for path in done.files:
        original = path.read_bytes()
        path.write_bytes(original + b" ")
        checked = cli("verify", manifest)
        assert (checked.returncode, f"{path.name} was changed" in checked.stdout) == (1, True)
        path.write_bytes(original)


def test_verify_names_a_claim_whose_quote_was_forged_along_with_its_hashes(done):
    path, manifest_path = file_of(done, "claims.json"), file_of(done, "manifest.json")
    claims, manifest = json.loads(path.read_bytes()), json.loads(manifest_path.read_bytes())
    forged = next(claim for claim in claims if claim["evidence"])
    forged["evidence"][0]["quote"] = forged["evidence"][0]["quote"].replace("units", "euros")
    path.write_text(json.dumps(claims))
    listed = next(each for each in manifest["files"] if each["path"].endswith(".claims.json"))
    listed["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    manifest_path.write_text(json.dumps(manifest | {"seal": seal(manifest)}))

    checked = cli("verify", manifest_path)

    assert checked.returncode == 1
    assert f"claim {forged['claim_id']}, {forged['evidence'][0]['passage_id']}: the quote is not" in checked.stdout


@pytest.mark.needs_pdf
def test_files_moved_to_another_machine_are_checked_as_far_as_can_be(done, tmp_path):
    moved = shutil.copytree(done.files[0].parent, tmp_path / "elsewhere") / file_of(done, "manifest.json").name
    elsewhere = {"FLOWRUN_HOME": str(tmp_path / "other-home")}
    checked = cli("verify", moved, env=elsewhere)
    assert (checked.returncode, "the quotes were not compared" in checked.stdout) == (0, True)

    moved.write_text(moved.read_text().replace('"standard"', '"thorough"'))
    (moved.parent / file_of(done, "pdf").name).unlink()
    checked = cli("verify", moved, env=elsewhere)
    assert (checked.returncode, checked.stdout.count("FAIL")) == (1, 2)


@pytest.mark.parametrize("command", ["replay", "export"])
@pytest.mark.needs_pdf
def test_the_same_bytes_are_made_again_with_no_model_and_no_network(done, tmp_path, monkeypatch, command):
    for name in ("PROVIDER", "MODEL", "BASE_URL", "SEARCH", "SEARXNG_URL"):
        monkeypatch.delenv(f"FLOWRUN_{name}")

    again = cli(command, "last", "--out", tmp_path / "again", env={"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7"})

    assert again.returncode == 0, again.stderr
    written = {path.name: path.read_bytes() for path in (tmp_path / "again/reports").iterdir()}
    assert written == {path.name: path.read_bytes() for path in done.files}


def test_export_writes_over_nothing(done):
    report = file_of(done, "md")
    report.write_text("My own notes.")
    again = cli("export", done.run_id)
    assert (again.returncode, "writes over no file" in again.stderr, report.read_text()) == (1, True, "My own notes.")


@pytest.mark.needs_pdf
def test_with_no_pango_the_rest_is_written_and_export_adds_the_pdf(lab, monkeypatch):
    async def no_pdf(kind, *arguments):
        if kind == "pdf":
            raise flowrun.export.ExportUnavailable("install Pango")
        return await flowrun.export.render(kind, *arguments)

    notices = []
    with monkeypatch.context() as without:
        without.setattr("flowrun.nodes.files.render", no_pdf)
        without.setattr("flowrun.api.host.pdf_problem", lambda: "install Pango")
        result = lab.run(on_event=lambda event: event.kind == "notice" and notices.append(event.message))
    assert "install Pango" in notices[0]
    assert (len(result.files), result.outputs["pdf_path"]) == (7, None)
    assert cli("verify", file_of(result, "manifest.json")).returncode == 0
    paid = len(lab.calls())

    assert cli("export", result.run_id).returncode == 0

    assert len(list((lab.out / "reports").iterdir())) == 8
    assert "7 files" in cli("verify", file_of(result, "manifest.json")).stdout
    assert (json.loads(file_of(result, "warnings.json").read_bytes()), len(lab.calls())) == ([], paid)
