def main(reply, steps, reflection):
    """A reflection is one more step, and has the last word. Models give percentages; the outputs run from 0 to 1."""
    if reflection:
        reply, steps = reflection, [*steps, {"thought": reflection["critique"], "confidence": reflection["confidence"]}]
    return {
        "answer": reply["answer"].strip(),
        "confidence": reply["confidence"] / 100,
        "steps": [dict(step, confidence=step["confidence"] / 100) for step in steps],
    }
