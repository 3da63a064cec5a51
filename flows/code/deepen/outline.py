WEIGHTS = {1: 3, 2: 2, 3: 1}  # by priority


def confidence_in(question):
    return question["outcome"]["confidence"] if question["outcome"] else 0


def out_of_ten(confidence):
    return f"{round(confidence * 10, 1):g}/10"


def main(overview, sections, questions, verdict, labels):
    """The report in order. Its confidence is the mean over the questions by priority; an unanswered one counts as 0."""
    weights = [WEIGHTS[each["priority"]] for each in questions]
    weighted = [WEIGHTS[each["priority"]] * confidence_in(each) for each in questions]
    confidence = round(sum(weighted) / sum(weights), 2)
    rows = [[labels["question"], labels["own_confidence"]]]
    rows += [[each["question"], out_of_ten(confidence_in(each))] for each in questions]
    rows.append([labels["overall"], out_of_ten(confidence)])
    verdict = verdict or {"contradictions": [], "gaps": []}
    unanswered = [each for each in questions if not (each["outcome"] and each["outcome"]["answer"])]
    lost = [
        f"{labels['not_investigated' if each['outcome'] else 'not_reached']} {each['question']}"
        for each in unanswered
        if not each["outcome"] or each["outcome"]["failed"]
    ]
    further = verdict["gaps"] + [each["question"] for each in unanswered]
    ordered = [
        {"role": "title", "heading": overview["title"], "otherwise": labels["report"]},
        {"role": "summary", "key": "summary", "heading": labels["summary"], "paragraphs": [overview["summary"]]},
        {"role": "notes", "key": "key_findings", "heading": labels["main_findings"], "items": overview["key_findings"]},
        sections,
        {"role": "notes", "heading": labels["contradictions"], "items": verdict["contradictions"]},
        {"role": "notes", "heading": labels["assessment"], "ratings": rows},
        {"role": "notes", "heading": labels["further_research"], "items": further},
        {"role": "method", "heading": labels["method"]},
        {"role": "limitations", "heading": labels["limitations"], "gaps": lost},
    ]
    return {"sections": ordered, "confidence": confidence}
