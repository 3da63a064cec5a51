def conclusion(question):
    outcome = question["outcome"]
    answer = f"(confidence {outcome['confidence']}): {outcome['answer']}" if outcome["answer"] else "none was found."
    return f"Question {question['number']}: {question['question']} Reasoned answer {answer}"


def record(done):
    """What these questions have yielded. Each one's best finding comes before any's second, as the last may be cut."""
    ranked = [(rank, found) for each in done for rank, found in enumerate(each["outcome"]["findings"])]
    findings = [found for _, found in sorted(ranked, key=lambda pair: pair[0])]
    gaps = [gap for each in done for gap in each["outcome"]["gaps"]]
    return {
        "passages": list({passage: True for found in findings for passage in found["passages"]}),
        "notes": [conclusion(each) for each in done] + [found["note"] for found in findings] + gaps,
        "claims": [found["cited"] for found in findings],
    }


def main(questions, outcomes):
    """All that is known after a round: as a whole, and for each planned question with its follow-ups."""
    new = {each["number"]: each for each in outcomes}
    questions = [dict(each, outcome=new.get(each["number"], each["outcome"])) for each in questions]
    done = [each for each in questions if each["outcome"]]
    parts = []
    for planned in [each for each in questions if each["part"] == each["number"]]:
        own = [each for each in done if each["part"] == planned["number"]]
        premises = [each for each in done if each["number"] in planned["depends_on"]]
        if any(each["outcome"]["findings"] or each["outcome"]["answer"] for each in own):
            heading = planned["heading"] or planned["question"]
            parts.append(dict(record(own + premises), heading=heading, question=planned["question"]))
    whole = record(done)
    return {
        "questions": questions,
        "waiting": [f"{each['number']}. {each['question']}" for each in questions if not each["outcome"]],
        "new_findings": [found for each in outcomes for found in each["findings"]],
        "passages": whole["passages"],
        "notes": whole["notes"],
        "parts": parts,
    }
