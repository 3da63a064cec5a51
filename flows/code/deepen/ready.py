def premises(question, done):
    notes = []
    for earlier in [done[number] for number in question["depends_on"] if number in done]:
        outcome = earlier["outcome"]
        if outcome["answer"]:
            notes.append(f"Earlier question: {earlier['question']} Its answer: {outcome['answer']}")
        notes += [each["note"] for each in outcome["findings"]]
    return notes


def main(questions, is_last):
    """Those that wait for nothing, by priority. The last round takes all that are left, or they would be lost."""
    done = {each["number"]: each for each in questions if each["outcome"]}
    ready = [
        dict(each, premises=premises(each, done))
        for each in questions
        if not each["outcome"] and (is_last or all(number in done for number in each["depends_on"]))
    ]
    return {"questions": sorted(ready, key=lambda each: each["priority"])}
