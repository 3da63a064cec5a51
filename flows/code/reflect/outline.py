def main(draft, context, missing, is_complete, labels):
    """The report in order. Its limitations say if the research ended at a bound, and which queries were lost."""
    lost = [] if is_complete else [labels["unfinished"]]
    lost += [f"{labels['not_investigated']} {each['question']}" for each in context["answers"] if each["failed"]]
    ordered = [
        {"role": "title", "heading": draft["title"], "otherwise": labels["report"]},
        {"role": "summary", "heading": labels["summary"], "paragraphs": [draft["summary"]]},
        [dict(each, evidence=context["passages"]) for each in draft["sections"]],
        {"role": "method", "heading": labels["method"]},
        {"role": "limitations", "heading": labels["limitations"], "gaps": lost},
        {"role": "notes", "heading": labels["open_questions"], "items": missing},
    ]
    return {"sections": ordered}
