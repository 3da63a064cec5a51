def main(task, answer, error):
    """An investigator's answer, with each finding also written out as it is shown in later prompts."""
    findings = []
    for each in answer["findings"] if answer else []:
        cited = " ".join(each["claim"].split()) + " " + "".join([f"[{passage}]" for passage in each["passages"]])
        marks = each["confidence"] + " confidence" + (", disputed" if each["disputed"] else "")
        note = f"Finding on question {task['part']} ({marks}): {cited}"
        if each["claim"].strip() and each["claim"] not in [found["claim"] for found in findings]:
            findings.append(dict(each, part=task["part"], cited=cited, note=note))
    gaps = [f"Gap in question {task['part']}: {gap}" for gap in (answer["gaps"] if answer else [])]
    if error:
        gaps.append(f"Not investigated, because of a fault: {task['question']}")
    return {"question": task["question"], "findings": findings, "gaps": gaps, "failed": bool(error)}
