def merit(path):
    """The last score judges the whole line; the earlier ones only break ties."""
    return [step["confidence"] for step in reversed(path["steps"])]


def main(branches, paths):
    """The better half of the branches that were scored, best first. If none was, the paths stay as they are."""
    scored = [
        {"steps": [*each["before"], {"thought": each["thought"], "confidence": each["score"]}]}
        for each in branches
        if each["score"] is not None
    ]
    return {"kept": sorted(scored, key=merit, reverse=True)[: (len(scored) + 1) // 2] or paths}
