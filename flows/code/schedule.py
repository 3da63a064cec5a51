MAX_WAVES = 3


def main(questions, slots):
    """Share the source slots among the questions, and put each in a wave after those that it depends on."""
    by_priority = sorted(range(len(questions)), key=lambda index: questions[index].get("priority", 1))
    waves = [[] for _ in range(MAX_WAVES)]
    wave_of = []
    for index, each in enumerate(questions):
        # Only an earlier question counts, so a model's plan cannot hold a cycle.
        after = [wave_of[number - 1] + 1 for number in each.get("depends_on", []) if 0 < number <= index]
        wave_of.append(min(max([0, *after]), MAX_WAVES - 1))
        extra = 1 if by_priority.index(index) < slots % len(questions) else 0
        task = {
            "part": each.get("part", index + 1),
            "question": each["question"],
            "queries": [query for query in each["queries"] if query.strip()] or [each["question"]],
            "slots": slots // len(questions) + extra,
        }
        waves[wave_of[index]].append(task)
    return {"waves": [wave for wave in waves if wave]}
