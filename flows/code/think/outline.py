import re

MARKS = ("evidence", "merit", "viability")
ROLES = {"executive_summary": "summary", "methodology": "method"}
FINDINGS_SHOWN = 15


def score_tables(synthesis, names, labels):
    scores = [[labels[key] for key in ("path", *MARKS, "risk")]]
    for key, name in names.items():
        marks = synthesis["paths"][key]
        scores.append([name, *[f"{marks[each]}/10" for each in MARKS], labels[marks["risk"]]])
    criteria = [[labels["criterion"], labels["best_path"], labels["why"]]]
    criteria += [[each["criterion"], names[each["best_path"]], each["reason"]] for each in synthesis["criteria"]]
    return [
        {"role": "notes", "ratings": scores},
        {"role": "notes", "rows": criteria, "own_columns": criteria[0][:2]},
    ]


def listing(calculation):
    """The report moves a citation in a code block to the line below it."""
    fence = "`" * max([3] + [len(run) + 1 for run in re.findall("`+", calculation["code"])])
    code = calculation["code"].strip().replace("[src_", "[ src_")  # an id in a comment is no citation
    return f"{fence}python\n{code} [{calculation['passages'][0]}]\n{fence}"


def main(written, synthesis, known, sourced, labels):
    """The eight sections, and then what code adds: the evidence, the programs that were run, and what was lost."""
    sections = [{"role": "title", "heading": synthesis["title"], "otherwise": labels["report"]}]
    lost = [] if sourced else [labels["no_sources"]]
    lost += [f"{labels['not_investigated']} {name}" for name in known["failed"]]
    for each in written:
        label = each["label"]
        section = {"heading": labels[label], "text": each["text"], "evidence": known["passages"]}
        if not each["text"]:
            lost.append(f"{labels['unwritten']} {labels[label]}")
            section["text"] = synthesis["recommendation"] if label == "executive_summary" else ""
        sections.append(dict(section, role=ROLES[label]) if label in ROLES else section)
        if label == "justification":
            sections += score_tables(synthesis, known["reported"], labels)
    findings = [{"text": each["claim"], "passages": each["passages"]} for each in known["findings"]]
    programs = "\n\n".join({listing(each): True for each in known["calculations"]})
    sections += [
        {"role": "notes", "heading": labels["key_findings"], "items": findings[:FINDINGS_SHOWN]},
        {"role": "notes", "heading": labels["calculations"], "record": programs},
        {"role": "limitations", "heading": labels["limitations"], "gaps": lost},
        {"role": "notes", "heading": labels["open_questions"], "items": synthesis["gaps"]},
    ]
    return {"sections": sections}
