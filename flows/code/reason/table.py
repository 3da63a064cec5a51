import re


def cell(text):
    return re.sub(r"([\\|<\[])", r"\\\1", " ".join(text.split()))


def row(trial):
    if trial["error"]:
        outcome = f"Failed: {cell(trial['error'])} | – | –"
    else:
        outcome = f"{cell(trial['answer'])} | {trial['confidence']:.2f} | {trial['steps']}"
    return f"| {trial['strategy']} | {outcome} | {trial['tokens']} |"


def main(trials):
    head = ["| Strategy | Answer | Confidence | Steps | Tokens |", "| --- | --- | ---: | ---: | ---: |"]
    return {"markdown": "\n".join(head + [row(trial) for trial in trials])}
