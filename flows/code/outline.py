TABLE_ROWS = 12
CONFIDENCE = ["high", "medium", "low"]


def main(draft, sections, investigation, review, settings, labels):
    """The whole report in order, in the form that markdown.py takes."""
    if sections is None:
        sections = [{"heading": each["heading"], "paragraphs": [each["sentences"]]} for each in draft["sections"]]
        sections.append({"heading": labels["contrary"], "paragraphs": [draft["disagreements"]]})
    surest = sorted(investigation["findings"], key=lambda each: CONFIDENCE.index(each["confidence"]))
    rows = [[each["cited"], labels[each["confidence"]]] for each in surest[:TABLE_ROWS]]
    glance = {
        "role": "notes",
        "heading": labels["key_findings"],
        "rows": [[labels["finding"], labels["confidence"]], *rows],
        "own_columns": [labels["confidence"]],
    }
    gaps = [f"{labels['not_investigated']} {question}" for question in investigation["failed"]]
    ordered = [
        {"role": "title", "heading": draft["title"], "otherwise": settings["report_title"]},
        {"role": "summary", "heading": labels["summary"], "paragraphs": [draft["summary"]]},
        {"role": "method", "heading": labels["method"]},
        [each for each in sections if each["heading"] != labels["contrary"]],
        glance,
        [each for each in sections if each["heading"] == labels["contrary"]],
        {"role": "limitations", "heading": labels["limitations"], "items": review["cautions"], "gaps": gaps},
        {"role": "notes", "heading": labels["open_questions"], "items": review["open_questions"]},
    ]
    return {"entries": ordered}
