"""The audit of one section: check, judge, repair, and if need be write it again."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowrun.errors import NodeError
from flowrun.evidence.audit import Checker, Statement, Verdict, edit, escape, statements, tidy
from flowrun.evidence.report import publishers
from flowrun.evidence.store import Evidence
from flowrun.models import PASSAGE_FORMAT, Choice, Message, Request
from flowrun.nodes.asking import is_about_fitting, show_passages, show_texts, try_model
from flowrun.nodes.reading import best_passages
from flowrun.run.interpreter import Step

_MOST_LOST = 1 / 5
_BATCH, _BATCH_CHARACTERS = 20, 10_000
_REMOVAL_ROUNDS = 6
# What a judge may say of a statement, and the problem that each word stands for.
_JUDGEMENTS = {
    "supported": "",
    "opinion": "",
    "overstated": "it says more than its passages do",
    "contradicted": "its passages say otherwise",
    "unfounded": "it states a fact that no cited passage gives",
}
# Sections of these roles are lists and records, which there is no sense in writing again.
_NOT_PROSE = ("title", "notes", "method", "limitations")
# A small model may copy the tags that fence the data in its prompt.
_ECHOED_FENCE = re.compile(r"</?(?:passages|notes|leads|draft|failed|statements|section)> *")

Record = dict[str, Any]


@dataclass(frozen=True)
class Auditor:
    """What the sections of one audit share. A blank prompt turns its step off."""

    checker: Checker
    evidence: Evidence
    choice: Choice | None
    system: str
    judge: str
    repair: str
    rewrite: str
    lone_source_mark: str

    async def audit(self, step: Step, section: Mapping[str, Any]) -> dict[str, Any]:
        draft = _Draft(self, step, section)
        draft.failed += section.get("failed", ())
        await draft.settle()
        is_prose, is_rewritten = section.get("role") not in _NOT_PROSE, section.get("rewritten", False)
        is_weak = is_prose and draft.share_lost() > _MOST_LOST
        if is_weak and not is_rewritten and (again := await self._write_again(draft, section)):
            is_rewritten = True
            # A text that passes by citing nothing is no better.
            if again.share_lost() < draft.share_lost() and again.count_cited() >= max(draft.count_cited(), 1):
                again.failed[:0] = [record | {"status": "revised"} for record in draft.failed]
                draft, is_weak = again, again.share_lost() > _MOST_LOST
        if self.lone_source_mark and section.get("role") == "summary":
            draft.mark_lone_sources()
        heading, text = _from_markdown(draft.markdown)
        audited = {"heading": heading, "text": text, "claims": draft.claims(), "failed": draft.failed}
        if "gaps" in section:
            audited["gaps"] = [self._vetted(gap, draft.failed) for gap in section["gaps"]]
        if section.get("ratings"):
            header, *rows = section["ratings"]
            audited["text"] = _table(header, [[self._vetted(name, draft.failed), *marks] for name, *marks in rows])
        return {**section, **audited, "rewritten": is_rewritten, "weakened": is_weak}

    def _vetted(self, words: str, failed: list[Record]) -> str:
        """A gap, or the name of what is rated, is in a planner's words. It cites nothing, and cannot be left out."""
        blanked, problems = self.checker.blank_out(words)
        if problems:
            reason = "; ".join(problems)
            failed.append({"claim": words, "status": "revised", "checks": [], "passages": [], "reason": reason})
        return blanked

    async def _write_again(self, draft: "_Draft", section: Mapping[str, Any]) -> "_Draft | None":
        if not (self.rewrite and self.choice):
            return None
        cited = [passage for verdict in draft.verdicts.values() for passage in verdict.citations]
        faults = [f"{record['claim']}\nProblem: {record['reason']}" for record in draft.failed]
        texts = {"draft": [draft.markdown], "failed": faults}
        request = self.request(self.rewrite, [*cited, *section.get("evidence", ())], texts)
        reply = await try_model(draft.step, self.choice, replace(request, max_tokens=3000), "failed_steps")
        if not reply:
            return None
        again = _Draft(self, draft.step, {**section, "text": reply.text})
        await again.settle()
        return again

    def batches(self, passages: Mapping[Statement, Sequence[str]]) -> list[list[Statement]]:
        """Small enough that a model with a window of 8,000 tokens sees every passage."""
        batches: list[list[Statement]] = []
        shown: set[str] = set()
        for statement, cited in passages.items():
            size = sum(len(self.evidence.passage(each).text) for each in shown.union(cited))
            if not batches or len(batches[-1]) == _BATCH or size > _BATCH_CHARACTERS:
                batches.append([])
                shown = set()
            batches[-1].append(statement)
            shown.update(cited)
        return batches

    def request(self, prompt: str, passages: Sequence[str], texts: Mapping[str, Sequence[str]]) -> Request:
        shown = show_passages(map(self.evidence.passage, dict.fromkeys(passages)))
        material = (shown, *(show_texts(name, items) for name, items in texts.items()))
        return Request(
            (Message("user", prompt, tuple(each for each in material if each.items)),), self.system, temperature=0
        )


class _Draft:
    """One wording of a section, as the audit changes it."""

    def __init__(self, auditor: Auditor, step: Step, section: Mapping[str, Any]) -> None:
        self.auditor, self.step, self.own_columns = auditor, step, section.get("own_columns", ())
        self.markdown = _as_markdown(section.get("heading", ""), section.get("text", ""))
        self.verdicts: dict[Statement, Verdict] = {}
        self.failed: list[Record] = []
        self._checked = ""  # the text that the verdicts are of
        self._computed: dict[str, float | None] = {}
        self._judged: dict[tuple[str, str, tuple[str, ...]], str] = {}
        self._lone: set[Statement] = set()

    async def settle(self) -> None:
        """Change the text until every statement in it passes."""
        await self._check()
        faulty = [each for each, verdict in self.verdicts.items() if verdict.problems]
        self._apply({each: text for each in faulty if (text := self.auditor.checker.mend(each, self._computed))})
        failing = await self._failing()
        repairs = await self._repairs(failing)
        for _ in range(_REMOVAL_ROUNDS):  # a sentence can lose its citation with the neighbour that held it
            if not failing:
                return
            self._apply({each: repairs.pop(each, None) for each in failing})
            failing = await self._failing()
        if failing:  # it never settles, so all of it goes
            self._apply(dict.fromkeys(self.verdicts))
            self.markdown, self.verdicts = "", {}

    async def _check(self) -> None:
        if self._checked == self.markdown:
            return
        checker, self.verdicts, self._checked = self.auditor.checker, {}, self.markdown
        for statement in statements(self.markdown):
            for formula in checker.formulas(statement):
                if formula not in self._computed:
                    self._computed[formula] = await self._compute(formula)
            self.verdicts[statement] = checker.check(statement, self._computed)
            await self.step.attempt.turns.take()

    async def _failing(self) -> list[Statement]:
        await self._check()
        await self._judge()
        return [each for each in self.verdicts if self._problems(each)]

    async def _compute(self, formula: str) -> float | None:
        try:
            return float((await self.step.sandbox.run(formula, {}))[0])
        except (NodeError, TypeError, OverflowError):
            return None

    def _key(self, statement: Statement) -> tuple[str, str, tuple[str, ...]]:
        """What a judgement depends on, so that it outlasts edits elsewhere in the text."""
        return statement.plain, statement.context, self.verdicts[statement].citations

    def _judgement(self, statement: Statement) -> str:
        return self._judged.get(self._key(statement), "")

    def _problems(self, statement: Statement) -> list[str]:
        objection = _JUDGEMENTS.get(self._judgement(statement))
        return [*self.verdicts[statement].problems, *([objection] if objection else [])]

    def _apply(self, changes: Mapping[Statement, str | None]) -> None:
        for statement, text in changes.items():
            reason = "; ".join(self._problems(statement)) or "it rested on sentences that failed"
            self.failed.append(self._record(statement, "revised" if text else "rejected") | {"reason": reason})
        claims = {each: verdict for each, verdict in self.verdicts.items() if self._is_claim(each)}
        self.markdown = edit(self.markdown, changes, claims)

    async def _judge(self) -> None:
        if not self.auditor.judge:
            return
        unjudged = (each for each in self.verdicts if self._is_claim(each) and self._key(each) not in self._judged)
        due = [each for each in unjudged if not self.verdicts[each].problems and each.kind != "code"]
        cited = {each: self.verdicts[each].citations for each in due}
        described = {each: f"{_in_context(each)}\nCites: {', '.join(cited[each]) or 'nothing'}" for each in due}
        answer = {"type": "string", "enum": list(_JUDGEMENTS)}
        words = await self._ask_about(self.auditor.judge, described, cited, answer, tokens_each=15, loss="unjudged")
        self._judged |= {self._key(each): words.get(each, "") for each in due}

    async def _repairs(self, failing: list[Statement]) -> dict[Statement, str]:
        """Each is shown with the stored passages most like it, so it can be cited anew as well as reworded."""
        if not (self.auditor.repair and self.auditor.choice):
            return {}
        stored, due = self.auditor.evidence.passages, [each for each in failing if each.kind not in ("label", "code")]
        shown = {
            each: [*self.verdicts[each].citations, *await best_passages(self.step, [each.plain], stored, 2)]
            for each in due
        }
        described = {each: f"{_in_context(each)}\nProblem: {'; '.join(self._problems(each))}" for each in due}
        ids = {"type": "array", "items": {"type": "string", "format": PASSAGE_FORMAT}, "maxItems": 3}
        answer = _object({"passages": ids, "text": {"type": "string"}})
        answers = await self._ask_about(
            self.auditor.repair, described, shown, answer, tokens_each=150, loss="failed_steps"
        )
        return {each: _cited(**answer) for each, answer in answers.items() if answer["text"].strip()}

    async def _ask_about(
        self,
        prompt: str,
        described: Mapping[Statement, str],
        passages: Mapping[Statement, Sequence[str]],
        answer: dict[str, Any],
        *,
        tokens_each: int,
        loss: str,
    ) -> dict[Statement, Any]:
        """One answer for each statement, asked in concurrent batches. A batch that fails has none."""
        auditor = self.auditor

        async def ask(step: Step, batch: list[Statement]) -> dict[Statement, Any]:
            keys = {each: f"s{number}" for number, each in enumerate(batch, 1)}
            texts = {"statements": [f"{keys[each]}: {described[each]}" for each in batch]}
            request = auditor.request(prompt, [passage for each in batch for passage in passages[each]], texts)
            schema = _object(dict.fromkeys(keys.values(), answer))
            request = replace(request, schema=schema, max_tokens=200 + tokens_each * len(batch))
            reply = auditor.choice and await try_model(step, auditor.choice, request, loss)
            is_void = reply and any(map(is_about_fitting, reply.warnings))  # the model did not see it all
            if is_void and len(batch) > 1:
                half = len(batch) // 2
                return await ask_all(step, [batch[:half], batch[half:]])
            return {each: reply.data[keys[each]] for each in batch} if reply and not is_void else {}

        async def ask_all(step: Step, batches: list[list[Statement]]) -> dict[Statement, Any]:
            return {each: value for batch in await step.concurrently(batches, ask) for each, value in batch.items()}

        return await ask_all(self.step, auditor.batches({each: passages[each] for each in described}))

    def _record(self, statement: Statement, status: str) -> Record:
        verdict = self.verdicts[statement]
        checks = [*verdict.checks, *(["support"] if status == "supported" else [])]
        return {
            "claim": _in_context(statement),
            "status": status,
            "checks": checks,
            "passages": list(verdict.citations),
        }

    def _is_claim(self, statement: Statement) -> bool:
        """A heading or a row's first cell only labels things, unless it cites or gives a figure or a quotation."""
        verdict = self.verdicts[statement]
        if statement.kind in ("sentence", "quote", "caption"):
            return bool(statement.plain)
        is_entry = statement.kind == "cell" and statement.row and statement.column not in self.own_columns
        asserts = any(check != "citations" for check in verdict.checks)
        return bool(statement.plain and verdict.citations and (is_entry or statement.citations or asserts))

    def claims(self) -> list[Record]:
        return [
            self._record(each, self._status(each)) | ({"single_source": True} if each in self._lone else {})
            for each in self.verdicts
            if self._is_claim(each)
        ]

    def _status(self, statement: Statement) -> str:
        judgement = self._judgement(statement)
        if not self.verdicts[statement].citations or judgement == "opinion":
            return "analysis"
        return judgement or "checked"

    def count_cited(self) -> int:
        return sum(claim["status"] != "analysis" for claim in self.claims())

    def share_lost(self) -> float:
        lost = sum(record["status"] == "rejected" for record in self.failed)
        return lost / max(1, lost + len(self.claims()))

    def mark_lone_sources(self) -> None:
        for each, verdict in self.verdicts.items():
            is_fact = each.kind == "sentence" and self._judgement(each) != "opinion"
            if is_fact and publishers([*map(self.auditor.evidence.passage, verdict.citations)]) == 1:
                self._lone.add(each)
        marked = {each: f"{each.text} *({self.auditor.lone_source_mark})*" for each in self._lone}
        self.markdown = edit(self.markdown, marked)


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _table(header: list[str], rows: list[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(map(escape, cells))} |" for cells in (header, *rows))
    return "\n".join([first, "|" + " --- |" * len(header), *rest])


def _in_context(statement: Statement) -> str:
    return f"{statement.context}: {statement.plain}" if statement.context else statement.plain


def _cited(text: str, passages: list[str]) -> str:
    return tidy(text if "src_" in text else f"{text.strip()} {''.join(f'[{each}]' for each in passages)}").strip()


def _as_markdown(heading: str, text: str) -> str:
    """One section under one heading, whatever headings its writer added."""
    heading, text = " ".join(heading.split()).lstrip("# "), tidy(text).strip()
    text = _ECHOED_FENCE.sub("", text).strip()
    if heading:
        text = re.sub(rf"\A(#{{1,2}} .*|#+ {re.escape(heading)})(\n+|\Z)", "", text)
    blocks = re.split(r"(?ms)(^ *(?:```|~~~).*?^ *(?:```|~~~) *$)", text)
    text = "".join(block if index % 2 else re.sub(r"(?m)^#{1,2} ", "### ", block) for index, block in enumerate(blocks))
    # A fence left open would swallow the sections after this one.
    if opened := re.search(r"(?m)^(`{3,}|~{3,})[^`\n]*$", blocks[-1]):
        text += f"\n{opened[1]}"
    return f"## {tidy(heading)}\n\n{text}" if heading else text


def _from_markdown(markdown: str) -> tuple[str, str]:
    heading, _, text = markdown.partition("\n") if markdown.startswith("## ") else ("", "", markdown)
    return heading.removeprefix("## "), text.strip()
