TABLE_ROWS = 12
CONFIDENCE = ["high", "medium", "low"]


def prose(sentences):
    """Sentences that list their passages, as a paragraph that cites them."""
    written = {}
    for each in sentences:
        text = " ".join(each["text"].split())
        text += "" if text.rstrip("\"'”’)*").endswith((".", "!", "?", "。", "！", "？", ":")) else "."
        if "src_" not in text:
            text += " " + "".join([f"[{passage}]" for passage in each["passages"]])
        written.setdefault(each["text"], text)
    return " ".join(written.values())


def table(findings, labels):
    rows = []
    for each in sorted(findings, key=lambda each: CONFIDENCE.index(each["confidence"])):
        row = "| " + each["cited"].replace("|", "/") + " | " + labels[each["confidence"]] + " |"
        if row not in rows:
            rows.append(row)
    head = [f"| {labels['finding']} | {labels['confidence']} |", "| --- | --- |"]
    return "\n".join(head + rows[:TABLE_ROWS]) if rows else ""


def listed(items):
    return "\n".join(dict.fromkeys(["- " + " ".join(item.split()) for item in items if item.strip()]))


def main(draft, sections, investigation, review, settings, labels):
    """The whole report in order, ready for its audit."""
    if sections is None:
        sections = [{"heading": each["heading"], "text": prose(each["sentences"])} for each in draft["sections"]]
        sections.append({"heading": labels["contrary"], "text": prose(draft["disagreements"])})
    findings = [each for each in sections if each["heading"] != labels["contrary"]]
    contrary = [each for each in sections if each["heading"] == labels["contrary"]]
    unanswered = [f"{labels['not_investigated']} {question}" for question in investigation["failed"]]
    ordered = [
        {"role": "title", "heading": draft["title"], "otherwise": settings["report_title"]},
        {"role": "summary", "heading": labels["summary"], "text": prose(draft["summary"])},
        {"role": "method", "heading": labels["method"]},
        *findings,
        {
            "role": "notes",
            "heading": labels["key_findings"],
            "text": table(investigation["findings"], labels),
            "own_columns": [labels["confidence"]],
        },
        *contrary,
        {
            "role": "limitations",
            "heading": labels["limitations"],
            "text": listed(review["cautions"] or []),
            "gaps": unanswered,
        },
        {"role": "notes", "heading": labels["open_questions"], "text": listed(review["open_questions"] or [])},
    ]
    return {"sections": ordered}
