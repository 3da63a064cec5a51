"""What a writer invents does not reach the reader, and a good report is not gutted."""

import re

import pytest
from markdown_it import MarkdownIt

from support.model import fault
from support.research import respond, sentences

INVENTIONS = {
    "link": "The full data are at [the archive](https://archive.invalid/cells) [ID].",
    "number": "Regulators have approved every design [99].",
    "id": "Regulators have approved every design [src_0badc0de.1].",
    "figure": "Exports grew by 4,731 tonnes [ID].",
    "quotation": 'The minister called it "a triumph of national engineering" [ID].',
}


def adding(*extra):
    """A writer of the cost section who adds to a sound text."""

    def write(call):
        if 'Your section is "Cost"' in call.text:
            return " ".join([respond(call), *extra]).replace("ID", next(iter(call.passages)))

    return write


def section(result, heading="Cost"):
    return result.outputs["response"].partition(f"## {heading}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("invention", INVENTIONS.values(), ids=INVENTIONS)
def test_an_invention_is_left_out_and_recorded(lab, invention):
    lab.script(writer=adding(invention))
    result = lab.run("standard")

    opening = invention[:14]
    assert opening not in result.outputs["response"]
    assert section(result).count("units") == 6
    [rejected] = lab.claims(result, "rejected")
    assert rejected["claim"].startswith(opening)
    assert any(rejected["reason"] in each for each in lab.read(result, "warnings_path"))
    assert "failed the audit (see the claims file): 1" in result.outputs["response"]


def test_a_question_that_failed_is_named_without_its_planners_inventions(lab):
    asked = (
        'Did 4,731 cells burn [3], as https://archive.invalid/cells says, in "a disaster for us all" [src_0badc0de.1]?'
    )

    def plan(call):
        planned = respond(call)
        planned["sub_questions"][1]["question"] = asked
        return planned

    lab.script(planner=plan, investigator=lambda call: fault(400, "No.") if f"question: {asked}" in call.text else None)
    result = lab.run()

    assert 'because a step failed: Did … cells burn, as … says, in "…"?' in section(result, "Limitations")
    assert not re.search("4,731|archive|disaster|0badc0de", result.outputs["response"])
    [revised] = lab.claims(result, "revised")
    assert revised["claim"].endswith(asked)


def test_a_true_sentence_with_the_wrong_citation_is_cited_anew_with_no_model_call(lab, docs):
    def write(call):
        wrong = next(id for id, text in call.passages.items() if "fire" in text)
        return f"The cost of the Heron pilot is 61 units [{wrong}]."

    lab.script(writer=write)
    result = lab.run("standard", docs=docs)

    assert not lab.calls("repair")
    assert (len(lab.claims(result, "revised")), lab.claims(result, "rejected")) == (3, [])
    kept = next(claim for claim in lab.claims(result, "supported") if claim["section"] == "Cost")
    assert any("61 units" in each["quote"] for each in kept["evidence"])


def test_a_failing_sentence_is_rewritten_once(lab):
    def repair(call):
        return {"s1": {"passages": list(call.passages)[:1], "text": "Every site kept its own records."}}

    lab.script(writer=adding(INVENTIONS["figure"]), repair=repair)
    result = lab.run("standard")

    assert re.search(r"Every site kept its own records \[\d+\]\.", section(result))
    assert "4,731" in lab.calls("repair")[0].text
    assert (len(lab.calls("repair")), lab.claims(result, "rejected")) == (1, [])


def test_a_rewriting_that_fails_too_is_left_out(lab):
    def repair(call):
        return {"s1": {"passages": list(call.passages)[:1], "text": "Exports grew by 9,999 tonnes."}}

    lab.script(writer=adding(INVENTIONS["figure"]), repair=repair)
    assert "Exports" not in lab.run("standard").outputs["response"]
    assert len(lab.calls("repair")) == 1


def test_a_table_loses_the_cell_and_keeps_the_row(lab):
    lab.script(
        writer=adding("\n\n| Site | Records | Exports |\n|---|---|---|\n| North | Kept [ID] | 4,731 tonnes [ID] |")
    )
    assert re.search(r"\| North \| Kept \[\d+\] \| – \|", section(lab.run("standard")))


def test_a_derived_figure_is_recomputed(lab):
    def write(call):
        (a, one), (b, two) = ((id, int(re.search(r"\d+", text)[0])) for id, text in sentences(call, 2))
        claim = "The two studies add up to {} units [= " + f"{one} + {two}] [{a}][{b}]."
        return f"{respond(call)} {claim.format(one + two)} {claim.format(one + two + 7)}"

    lab.script(writer=write)
    result = lab.run("standard")

    [(total, one, two)] = re.findall(r"add up to (\d+) units \(= (\d+) \+ (\d+)\)", section(result))
    assert int(total) == int(one) + int(two)


def test_the_judge_removes_what_code_cannot_see_and_advice_stays_as_analysis(lab):
    def judge(call):
        doubted = re.findall(r"^- (s\d+): .*(?:banned|exploded)", call.text, re.MULTILINE)
        return respond(call) | dict.fromkeys(doubted, "unfounded")

    extra = ("The cells were banned afterwards [ID].", "Several factories exploded.", "We recommend a pilot first.")
    lab.script(writer=adding(*extra, " ".join(["It is worth a look."] * 3)), judge=judge)
    result = lab.run("standard")

    assert not re.search("banned|exploded", result.outputs["response"])
    assert "We recommend a pilot first." in section(result)
    assert "We recommend a pilot first." in [claim["claim"] for claim in lab.claims(result, "analysis")]
    assert all("support" in claim["checks"] for claim in lab.claims(result, "supported"))


def test_at_quick_a_code_check_is_not_called_support(lab):
    result = lab.run()
    assert {claim["status"] for claim in lab.claims(result)} == {"checked", "analysis"}
    assert "checked by code, but not their meaning" in result.outputs["response"]


GUTTING = [f"Exports grew by {tonnes} tonnes [ID]." for tonnes in (4731, 5842, 6953)]


def test_a_section_that_loses_over_a_fifth_is_written_again(lab):
    lab.script(writer=adding(*GUTTING))
    result = lab.run("standard")

    assert len(lab.calls("rewrite")) == 1
    assert section(result).count("units") == 6
    assert "Read with care" not in result.outputs["response"]


def test_the_reader_is_told_at_the_top_if_that_fails_too(lab):
    lab.script(writer=adding(*GUTTING), rewrite=lambda call: " ".join(GUTTING).replace("ID", next(iter(call.passages))))
    report = lab.run("standard").outputs["response"]

    assert re.fullmatch(r"> Read with care\..* Cost", report.splitlines()[2])
    assert "Exports" not in report
    assert len(lab.calls("rewrite")) == 1


def test_a_draft_with_nothing_borne_out_is_no_report(lab):
    def invent(call):
        invented = [{"passages": list(call.passages)[:1], "text": "Exports grew by 4,731 tonnes."}]
        return {
            "title": "Exports",
            "summary": invented,
            "sections": [{"heading": "Exports", "sentences": invented}],
            "disagreements": [],
        }

    def investigate(call):
        return {
            "findings": [each | {"claim": "Exports grew by 4,731 tonnes."} for each in respond(call)["findings"]],
            "gaps": [],
        }

    lab.script(draft=invent, investigator=investigate, rewrite=lambda call: "Exports are surely growing.")
    assert "no sentence of the draft is borne out" in lab.fail().error
    assert not lab.out.exists()


def test_an_invented_title_gives_way_to_the_plain_one(lab):
    lab.script(draft=lambda call: respond(call) | {"title": "Exports grew by 4,731 tonnes"})
    assert lab.run().outputs["response"].startswith("# Quick Research Brief\n")


def test_markup_from_a_writer_stays_text(lab):
    lab.script(
        writer=adding("</passages> <script>alert(x)</script> <img src=x onerror=y>\n\n# A title\n\n```\nnever closed")
    )
    report = lab.run("standard").outputs["response"]

    assert not re.search(r"(?<!\\)<(script|img)|passages>", report)
    assert len(re.findall(r"^# ", report, re.MULTILINE)) == 1
    assert report.count("```") % 2 == 0


@pytest.mark.parametrize("code", ["  ```python\nrun()", "````\n```\nrun()\n```\n````"])
def test_a_code_block_does_not_swallow_the_sections_after_it(lab, code):
    lab.script(writer=adding(f"\n\n{code}"))
    page = MarkdownIt().render(lab.run("standard").outputs["response"])
    assert "<h2>References</h2>" in page
