"""A small scripted web and a scripted research team, for whole runs of deep-research."""

import hashlib
import re
import time

from support.model import scripted
from support.server import Answer

TOPICS = ("cost", "safety", "supply")
REQUEST = "What do sodium-ion batteries cost, how safe are they, and who can supply them?"
_ROLES = {
    "planner": "Plan the research.",
    "investigator": "You are investigating one question.",
    "chair": "You chair the review",
    "critic": "You are a critic",
    "draft": "Write the report, of about",
    "writer": "Write one section of the report",
    "summary": "Write its `title` and its `summary`",
    "judge": "You are the fact checker.",
    "repair": "failed their check",
    "rewrite": "Write the section again",
    "translate": "Translate each value",
}


def role(call):
    return next(name for name, mark in _ROLES.items() if mark in call.text)


def page_text(name):
    """Each page has figures and words of its own, so no two count as one source or as near-repeats."""
    digest = hashlib.sha256(name.encode()).hexdigest()
    topic, figure, words = name.split("-")[0], 100 + int(digest[:4], 16) % 900, re.sub(r"\d", "", digest)
    filler = " ".join(f"plant{words[i : i + 4]}" for i in range(16))
    return (
        f"Sodium-ion battery {topic} reached {figure} units at the works that this study followed. "
        f"The sites in the {topic} sample were {filler}, and every one of them kept its own records for the year."
    )


def web(asked):
    """SearXNG at /search, with different results for each query, and the pages that they lead to."""
    if asked.path == "/search":
        name = re.sub(r"\W+", "-", asked.query["q"].removeprefix("sodium-ion "))
        base = f"http://{asked.headers['Host']}/page"
        return {
            "results": [{"url": f"{base}/{name}-{n}", "title": f"Study {n}", "content": "A teaser."} for n in range(12)]
        }
    if not asked.path.startswith("/page/"):
        return Answer(status=404)
    name = asked.path.removeprefix("/page/")
    head = f"<head><title>Study of {name.split('-')[0]}</title></head>"
    return f"<html>{head}<body><article><p>{page_text(name)}</p></article></body></html>"


def sentences(call, most):
    """The first sentence of each passage shown, with its id."""
    return [
        (id, text.split(". ")[0].splitlines()[-1].rstrip(".") + ".") for id, text in list(call.passages.items())[:most]
    ]


def questions(angle):
    return [
        {"question": f"What is sodium-ion battery {topic}?", "queries": [f"sodium-ion {topic} {angle}"]}
        for topic in TOPICS
    ]


def respond(call):
    """A team that always wants another round, and writes nothing that needs repair."""
    cited = [{"passages": [id], "text": text} for id, text in sentences(call, 6)]
    match role(call):
        case "planner":
            parts = zip(questions("survey"), TOPICS, strict=True)
            planned = [each | {"heading": topic.title(), "priority": 1, "depends_on": []} for each, topic in parts]
            return {"language": "en", "sub_questions": planned, "quality_gates": ["Gives figures."]}
        case "investigator":
            found = [
                {"passages": [id], "claim": text, "confidence": "high", "disputed": False}
                for id, text in sentences(call, 2)
            ]
            return {"findings": found, "gaps": []}
        case "critic":
            return {"objections": ["The samples are small."], "searches": [], "verdict": "Thin."}
        case "chair":
            round = re.search(r"review of round (\d+)", call.text)[1]
            angle = {"1": "trials", "2": "failures"}.get(round, "again")
            return {
                "what_matters": [f"Look next at {angle}."],
                "cautions": ["The studies do not say how their sites were chosen."],
                "open_questions": ["How do the cells age?"],
                "follow_ups": [each | {"part": part} for part, each in enumerate(questions(angle), 1)],
                "reason": "More is to be found.",
                "continue_research": True,
            }
        case "draft":
            sections = [{"heading": "Findings", "sentences": cited[2:] or cited}]
            return {"title": "Sodium-ion is ready", "summary": cited[:2], "sections": sections, "disagreements": []}
        case "writer" | "rewrite":
            return " ".join(f"{text[:-1]} [{id}]." for id, text in sentences(call, 6))
        case "summary":
            return {"title": "Sodium-ion is ready", "summary": cited[:3]}
        case "judge":
            judged = re.findall(r"^- (s\d+): .*\n  Cites: (.*)", call.text, re.MULTILINE)
            return {key: "opinion" if cites == "nothing" else "supported" for key, cites in judged}
        case "repair":
            return {key: {"passages": [], "text": ""} for key in call.schema["properties"]}
        case "translate":
            return {key: f"«{key}»" for key in call.schema["properties"]}


def team(delay=0, **roles):
    """A handler for `serve`. A keyword replaces one role with `function(call)`; None from that means as usual."""

    def answer(call):
        time.sleep(delay() if callable(delay) else delay)
        reply = roles[role(call)](call) if role(call) in roles else None
        return respond(call) if reply is None else reply

    return scripted(answer)


def environment(model, site):
    """The settings that point flowrun at the two servers."""
    return {
        "FLOWRUN_PROVIDER": "openai-compatible",
        "FLOWRUN_MODEL": "scripted",
        "FLOWRUN_BASE_URL": f"{model.url}/v1",
        "FLOWRUN_SEARCH": "searxng",
        "FLOWRUN_SEARXNG_URL": site.url,
        "FLOWRUN_ALLOW_HOSTS": site.host,
    }
