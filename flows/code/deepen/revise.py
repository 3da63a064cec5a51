def main(questions, reworded, added):
    """Only a question that still waits can be reworded, and none is asked twice."""
    wording = {each["number"]: each for each in reworded if each["question"].strip()}
    revised = [each if each["outcome"] else dict(each, **wording.get(each["number"], {})) for each in questions]
    parts = {each["number"]: each["part"] for each in questions}
    for each in added:
        if each["question"].strip().lower() not in ["", *[old["question"].strip().lower() for old in revised]]:
            place = {"number": len(revised) + 1, "part": parts.get(each["serves"], 1)}
            revised.append(dict(each, **place, priority=2, depends_on=[], outcome=None))
    return {"questions": revised}
