import pytest

from flowrun.evidence.audit import Checker, Policy, edit, statements
from flowrun.evidence.source import Passage, Span


class Desk:
    """A checker over some texts. In a test's Markdown, `@n` cites the nth."""

    def __init__(self, *texts, request="", title="", heading="", table_header="", one_source=False, **policy):
        self.ids = [f"src_{0xA0000000 + (0 if one_source else n):08x}.{n}" for n in range(1, len(texts) + 1)]
        passages = [
            Passage(id, id[:12], title, f"https://acme.test/{id[11]}", text, Span(0, 0, heading, "", table_header))
            for id, text in zip(self.ids, texts, strict=True)
        ]
        self.checker = Checker(passages, request, Policy(**policy))

    def cited(self, markdown):
        for number, id in enumerate(self.ids, 1):
            markdown = markdown.replace(f"@{number}", f"[{id}]")
        return markdown

    def computed(self, statement):
        return {formula: eval(formula) for formula in self.checker.formulas(statement)}

    def verdicts(self, markdown):
        return {s: self.checker.check(s, self.computed(s)) for s in statements(self.cited(markdown))}

    def problems(self, markdown):
        return [problem for verdict in self.verdicts(markdown).values() for problem in verdict.problems]

    def audited(self, markdown):
        verdicts = self.verdicts(markdown)
        changes = {s: self.checker.mend(s, self.computed(s)) for s, verdict in verdicts.items() if verdict.problems}
        markdown = edit(self.cited(markdown), changes, verdicts)
        for number, id in enumerate(self.ids, 1):
            markdown = markdown.replace(f"[{id}]", f"@{number}")
        return markdown


@pytest.fixture
def desk():
    return Desk
