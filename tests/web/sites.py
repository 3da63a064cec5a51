"""Pages and sites for the web tests."""

from support.server import Answer

FACT = "The Varnholm barrage holds back eleven metres of water at spring tide."


def article(text=FACT, title="The barrage", head=""):
    return f"<html><head><title>{title}</title>{head}</head><body><article><p>{text}</p></article></body></html>"


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


def site(pages):
    """A handler for `{path: answer}`. An answer may be a function of the request."""

    def handle(asked):
        answer = pages.get(asked.path, Answer(status=404))
        return answer(asked) if callable(answer) else answer

    return handle


def in_turn(*answers):
    """A handler that gives each answer once, and the last for ever."""
    left = list(answers)
    return lambda asked: left.pop(0) if len(left) > 1 else left[0]


def paths(server):
    return [asked.path for asked in server.asked if asked.path != "/robots.txt"]


def results(*urls, **more):
    """A SearXNG reply."""
    return {"results": [{"url": url, "title": "A title", "content": "A snippet"} for url in urls], **more}
