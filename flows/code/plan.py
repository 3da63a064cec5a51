def main(planned, split):
    """The model's plan without repeats, or else the one made by splitting the request."""
    if not planned:
        return dict(split, quality_gates=[])
    questions, kept, renumbered = [], [], {}
    for number, each in enumerate(planned["sub_questions"], 1):
        wording = " ".join(each["question"].lower().split())
        if wording and wording not in kept:
            after = [renumbered[earlier] for earlier in each["depends_on"] if earlier in renumbered]
            questions.append(dict(each, depends_on=after))
            kept.append(wording)
            renumbered[number] = len(kept)
    return {
        # A script tells Chinese or Arabic more surely than a model does; Latin and Cyrillic ones tell little.
        "language": planned["language"] if split["language"] in ("en", "ru") else split["language"],
        "sub_questions": questions or split["sub_questions"],
        "quality_gates": planned["quality_gates"],
    }
