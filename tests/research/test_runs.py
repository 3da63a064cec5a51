"""Whole runs with a scripted team: their shape, their caps, and their files."""

import hashlib
import re
import threading
import zipfile

import pytest

import flowrun
from support.model import calls
from support.research import TOPICS, questions, respond, role

SUFFIXES = {"md", "pdf", "docx", "manifest.json", "sources.json", "claims.json", "iterations.json", "warnings.json"}


@pytest.mark.needs_pdf
def test_a_thorough_run_writes_eight_files_that_agree(lab):
    result = lab.run("thorough")

    assert {path.name.partition(".")[2] for path in result.files} == SUFFIXES
    assert len({path.name.partition(".")[0] for path in result.files}) == 1
    assert set(result.files) == set((lab.out / "reports").iterdir())
    manifest = lab.read(result, "manifest_path")
    assert manifest == result.outputs["meta"] == result.outputs["export_manifest"]
    assert len(manifest["files"]) == 7
    for listed in manifest["files"]:
        data = (lab.out / listed["path"]).read_bytes()
        assert (len(data), hashlib.sha256(data).hexdigest()) == (listed["bytes"], listed["sha256"])
    assert (lab.out / result.outputs["pdf_path"]).read_bytes().startswith(b"%PDF")
    assert zipfile.is_zipfile(lab.out / result.outputs["docx_path"])
    assert manifest["bundle"]["sha256"] == result.bundle_sha256
    assert manifest["usage"]["calls"] == result.usage.calls == len(lab.calls())
    assert manifest["usage_by_node"]["deep-review/critic"]["calls"] == 9

    report, sources = result.outputs["response"], lab.read(result, "source_ledger_path")
    body, references = report.split("## References")
    cited = list(dict.fromkeys(re.findall(r"\[(\d+)\]", body)))
    assert cited == re.findall(r"^(\d+)\. ", references, re.MULTILINE) == [str(n + 1) for n in range(len(cited))]
    assert re.findall(r"`(src_\w+)`", references) == [each["source_id"] for each in sources if each["reference"]]
    assert "src_" not in body
    assert 50 <= len(sources) <= 64
    rounds = lab.read(result, "iteration_log_path")
    assert [each["queries"] for each in rounds] == [
        [f"sodium-ion {topic} {angle}" for topic in TOPICS] for angle in ("survey", "trials", "failures")
    ]
    assert sorted(id for each in rounds for id in each["new_source_ids"]) == sorted(
        each["source_id"] for each in sources
    )


@pytest.mark.needs_pdf
def test_investigators_critics_and_writers_each_work_at_once(lab):
    together = threading.Barrier(3, timeout=30)

    def meet(call):
        together.wait()

    lab.script(investigator=meet, critic=meet, writer=meet)
    assert lab.run("standard").warnings == []
    assert not together.broken


def test_a_later_round_is_told_the_earlier_findings_and_the_review(lab):
    lab.run("standard")

    first, second = lab.calls("investigator")[:3], lab.calls("investigator")[3:]
    found = [finding["claim"] for call in first for finding in respond(call)["findings"]]
    assert len(second) == 3
    for call in second:
        assert all(f"confidence): {claim}" in call.text for claim in found)
        assert "Look next at trials." in call.text
    assert all(call.passages for call in lab.calls("critic"))


def test_the_review_ends_the_research(lab):
    lab.script(chair=lambda call: respond(call) | {"continue_research": False})
    lab.run("thorough")
    assert len(lab.calls("chair")) == 1


def test_a_question_waits_for_those_that_it_depends_on_and_a_cycle_is_no_hang(lab):
    def plan(call):
        planned = respond(call)
        for each, needs in zip(planned["sub_questions"], ([3], [], [1, 3, 99]), strict=True):
            each["depends_on"] = needs
        return planned

    lab.script(planner=plan)
    lab.run()
    last = lab.calls("investigator")[-1]
    assert "The question: What is sodium-ion battery supply?" in last.text
    assert "Finding on question 1" in last.text


@pytest.mark.parametrize(("effort", "turns", "sources", "rounds"), [("quick", 3, 12, 1), ("thorough", 10, 64, 3)])
def test_a_greedy_model_is_held_to_the_caps(lab, effort, turns, sources, rounds):
    def greedy(call):
        if call.tools:
            unread = re.findall(r"http://\S+/page/[\w-]+-(?:\d+)", call.text.rpartition("<leads>")[2])[-7:]
            search = ("web_search", {"query": f"sodium-ion {call.text.rpartition('battery ')[2][:4]} {len(call.text)}"})
            return calls(search, *(("fetch_url", {"url": url}) for url in unread))

    lab.script(investigator=greedy)
    result = lab.run(effort)

    assert len(lab.calls("investigator")) == turns * rounds * 3
    assert sources - 3 <= len(lab.read(result, "source_ledger_path")) <= sources
    assert len([asked for asked in lab.site.asked if asked.path.startswith("/page/")]) <= sources


def test_the_planner_sees_the_documents_and_nothing_goes_to_the_web(lab, docs):
    result = lab.run(request="What does Heron cost?", docs=docs)

    assert "Heron is our code name" in lab.calls("planner")[0].text
    assert lab.site.asked == []
    assert {tool for call in lab.calls() for tool in call.tools} == {"read_file", "skim_files"}
    assert "notes/heron.md" in result.outputs["response"]
    assert str(docs) not in "".join(path.read_text("utf-8") for path in result.files if path.suffix in (".md", ".json"))


def test_a_chinese_request_gets_chinese_headings_and_plain_file_names(lab):
    result = lab.run(request="钠离子电池的成本:是多少?/安全吗？\n" + "请详细说明" * 18)

    assert {"## 摘要", "## 研究方法", "## 局限", "## 参考资料"} <= set(result.outputs["response"].splitlines())
    assert all(re.fullmatch(r"deep-quick-research-[-+\dT]+[.a-z]+", path.name) for path in result.files)


def test_the_model_translates_the_fixed_words_for_another_language(lab):
    lab.script(planner=lambda call: respond(call) | {"language": "fi"})
    assert "## «references»" in lab.run().outputs["response"]


def test_disputed_findings_get_a_section_of_their_own(lab):
    def investigate(call):
        return {"findings": [each | {"disputed": True} for each in respond(call)["findings"]], "gaps": []}

    lab.script(investigator=investigate)
    report = lab.run("standard").outputs["response"]
    assert re.search(r"## Contrary evidence\n\n.*\[\d+\].*\[\d+\]", report)


def test_a_follow_up_starts_from_the_earlier_evidence(lab):
    first = lab.run()
    lab.site.handler = lambda asked: {"results": []}

    second = lab.run(request="And the cost of sodium-ion batteries?", from_run=first.run_id)

    earlier, later = (
        {each["source_id"]: each["fetched_at"] for each in lab.read(run, "source_ledger_path")}
        for run in (first, second)
    )
    assert later
    assert later.items() <= earlier.items()


def test_the_plan_can_be_edited_before_the_research_goes_on(lab):
    waiting = lab.run(review="plan")
    assert (waiting.status, [role(call) for call in lab.calls()]) == ("waiting", ["planner"])
    plan = waiting.question["value"]
    with pytest.raises(flowrun.UsageError, match=r'sub_questions\[0\] lacks "heading"'):
        flowrun.resume_run(waiting.run_id, plan | {"sub_questions": questions("edited")})

    plan["sub_questions"] = [plan["sub_questions"][1] | {"queries": ["sodium-ion safety edited"]}]
    result = flowrun.resume_run(waiting.run_id, plan)

    assert lab.read(result, "iteration_log_path")[0]["queries"] == ["sodium-ion safety edited"]
    assert len(lab.calls("planner")) == 1
