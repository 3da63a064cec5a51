VISUALS = (
    "Where three or more things are compared, use a table, with a citation in each row. Where a process or a chain "
    "of causes is hard to follow in words, add one small ```mermaid flowchart. Where only a picture would do, leave "
    "a slot for it: `> **[Illustration]** what it should show`. Most sections need none of these."
)
CONTRARY = (
    "Where do the sources disagree, and what evidence cuts against the main answer? Give both sides with their "
    "citations, and say which is better founded and why."
)


def part(heading, task, queries, findings):
    cited = []
    for each in findings:
        cited += [passage for passage in each["passages"] if passage not in cited]
    return {
        "heading": heading,
        "task": task,
        "queries": queries,
        "cited": cited,
        "notes": [each["note"] for each in findings],
        "claims": [each["cited"] for each in findings],
    }


def main(plan, findings, settings, labels):
    """Deal the findings out to the sections: one for each sub-question, and one for what is disputed."""
    questions = plan["sub_questions"]
    sections = []
    for number, each in enumerate(questions, 1):
        own = [found for found in findings if min(max(found["part"], 1), len(questions)) == number]
        sections.append(part(each.get("heading") or each["question"], each["question"], [each["question"]], own))
    disputed = [found for found in findings if found["disputed"]]
    if disputed:
        sections.append(part(labels["contrary"], CONTRARY, [found["claim"] for found in disputed], disputed))
    return {
        "sections": sections,
        "whole": part("", "", [each["question"] for each in questions], findings),
        "words": settings["report_words"] * 5 // (6 * len(sections)),
        "visuals": VISUALS if settings["include_images"] else "",
    }
