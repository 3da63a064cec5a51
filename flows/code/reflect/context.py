def main(answers):
    """What was asked comes first, then each answer's best finding before any's second, as the last notes may be cut."""
    asked = [
        f"Question {number}: {each['question']} Searched for: {'; '.join(each['queries'])}."
        + ("" if each["findings"] else " Nothing was found.")
        for number, each in enumerate(answers, 1)
    ]
    ranked = [(rank, found) for each in answers for rank, found in enumerate(each["findings"])]
    findings = [found for _, found in sorted(ranked, key=lambda pair: pair[0])]
    return {
        "answers": answers,
        "notes": asked + [found["note"] for found in findings] + [gap for each in answers for gap in each["gaps"]],
        "passages": list({passage: True for found in findings for passage in found["passages"]}),
    }
