def reaches(needs, start, goal):
    """`needs` holds no cycle, so this ends."""
    return start == goal or any(reaches(needs, each, goal) for each in needs[start])


def main(planned):
    """Number the questions. A dependency is dropped if it names no question, or would close a cycle."""
    needs = {number: [] for number in range(1, len(planned) + 1)}
    links = [(number, other) for number, each in enumerate(planned, 1) for other in each["depends_on"]]
    # Models list questions in the order of work, so in a cycle it is the link that points forward that goes.
    for number, other in sorted(links, key=lambda link: link[1] > link[0]):
        if other in needs and other not in needs[number] and not reaches(needs, other, number):
            needs[number].append(other)
    numbered = [
        dict(each, number=number, part=number, depends_on=needs[number], outcome=None)
        for number, each in enumerate(planned, 1)
    ]
    return {"questions": numbered}
