"""docs/audit.md: each example in its tables gets the verdict that the page gives it."""

import json
import re

import pytest

from flowrun.evidence.audit import Checker, Policy, present, statements, tidy
from flowrun.evidence.source import Passage, Span
from support.flows import flowrun
from support.manual import ROOT, blocks, check_console, write_files

PAGE = "docs/audit.md"
TEXT = (ROOT / PAGE).read_text("utf-8")
SOURCE = "src_3fa9c1d2"


def rows(header):
    table = TEXT.split(f"\n{header}")[1].partition("\n\n")[0]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()[2:]]


def examples(text):
    found = [double or single for double, single in re.findall("`` (.+?) ``|`(.+?)`", text)]
    assert found
    return found


def examples_after(words):
    return examples(TEXT.split(words)[1].partition("\n\n")[0])


def passes(markdown, source=None):
    """With a `source`, the Markdown cites it."""
    passage = Passage(f"{SOURCE}.4", SOURCE, "", "", source or "", Span(0, 0))
    checker = Checker([passage], "", Policy())
    [statement] = statements(f"{markdown} [{passage.id}]." if source else markdown)
    return not checker.check(statement, {each: eval(each) for each in checker.formulas(statement)}).problems


def test_what_the_reader_sees_of_each_notation():
    for written, _, seen in rows("| Written | Meaning |"):
        assert present(*examples(written), lambda passage: 1) == seen


def test_the_other_spellings_of_a_citation():
    for spelling in examples_after("These spellings"):
        assert re.fullmatch(rf"Costs fell \[{SOURCE}\.4\](\[{SOURCE}\.[56]\])*\.", tidy(f"Costs fell. {spelling}"))


def test_what_a_report_may_write_for_a_figure():
    for row in rows("| The source has |"):
        [source], allowed, refused = map(examples, row)
        assert [each for each in allowed + refused if passes(f"It was {each}", f"It was {source}")] == allowed


def test_the_formulas():
    for written, verdict, _ in rows("| Written | Passes |"):
        assert passes(*examples(written), "Sales rose from 120 to 150.") == (verdict == "Yes"), written


def test_which_numbers_need_a_source():
    free = [example for _, cell in rows("| Kind | Examples |") for example in examples(cell)]
    assert [each for each in free + examples_after("So these need") if passes(each)] == free


def test_the_falsehoods_that_are_said_to_pass():
    [source] = examples_after("support it. If the source says")
    for written, _ in rows("| Written | Why it passes |"):
        assert all(passes(each, source) for each in examples(written)), written


def test_the_policy_example(tmp_path):
    write_files(PAGE, tmp_path)
    check_console(PAGE, tmp_path)


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"policy": {"figure": "free"}}, 'the policy has no key "figure"; did you mean "figures"?'),
        ({"policy": {"figures": "fre"}}, '"figures" cannot be "fre"; did you mean "free"?'),
        ({"sections": [{"text": "So.", "failed": True}]}, "sections[0].failed: True is not of type 'array'"),
    ],
)
def test_a_slip_in_that_example_is_named(tmp_path, pins, message):
    flow = json.loads(blocks(PAGE, "json")[0])
    flow["nodes"][0] |= pins
    (tmp_path / "sums.json").write_text(json.dumps(flow))
    run = flowrun("sums.json", "So.", cwd=tmp_path)
    assert (run.returncode, message in " ".join(run.stderr.split())) == (1, True), run.stderr
