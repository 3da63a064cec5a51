def cited(finding):
    return finding["claim"] + " " + "".join([f"[{passage}]" for passage in finding["passages"]])


def digest(key, path):
    report = path["report"]
    confidence = ", ".join([f"{kind} {percent}%" for kind, percent in report["confidence"].items()])
    lines = [
        f"{key}, {path['name']}: {path['approach']}",
        f"Hypothesis: {report['hypothesis']}",
        f"Conclusion: {report['conclusion']}",
        f"Its own confidence: {confidence}",
    ]
    return "\n".join(lines + list({f"Finding: {cited(each)}": True for each in report["findings"]}))


def main(paths):
    """What the researchers brought back. Every digest comes before any full report, as the last notes may be cut."""
    reported = {f"path_{each['path_id']}": each for each in paths if each["report"]}
    findings = [finding for each in reported.values() for finding in each["report"]["findings"]]
    calculations = [program for each in reported.values() for program in each["calculations"]]
    full = [f"The report of {key}:\n" + "\n\n".join(each["report"]["report"]) for key, each in reported.items()]
    return {
        "reported": {key: each["name"] or key for key, each in reported.items()},
        "failed": [each["name"] or each["approach"] for each in paths if not each["report"]],
        "reports": [dict(each["report"], path_id=each["path_id"]) for each in reported.values()],
        "findings": findings,
        "calculations": calculations,
        "passages": list({passage: True for each in findings + calculations for passage in each["passages"]}),
        "notes": [digest(key, each) for key, each in reported.items()] + full,
    }
