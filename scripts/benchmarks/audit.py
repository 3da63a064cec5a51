"""How well the code checks keep inventions out of a report, and true claims in. No model is used.

    python scripts/benchmarks/audit.py DATA_DIR [--seed N] [--seeds N] [--show]

DATA_DIR holds multihop/, xquad-zh/ and wice/.
"""

import argparse
import hashlib
import html
import json
import random
import re
import time
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from flowrun.evidence.audit import Checker, Policy, edit, escape, statements, tidy
from flowrun.evidence.retrieval import rank
from flowrun.evidence.source import Passage, Span

ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen"
)
TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety"
PLACES = [
    "{s}",
    "This matters. {s} That is all.",
    "**Note well. {s}**",
    "- First\n- {s}\n- Last",
    "1. First\n   - {s}\n2. Last",
    "> **Note:** {s}",
    "## {s}\n\nMore follows.",
    "| Topic | Finding |\n|---|---|\n| Result | {s} |",
    "| {s} | Remark |\n|---|---|\n| Result | none |",
    "> **[Illustration]** {s}",
    "<div>\n{s}\n</div>",
    "## Recommendations\n\n- {s}",
]
CITATIONS = ["[{id}]", "[{id}]", "({id})", "【{id}】", "[{id}, {id}]"]
DISGUISES = ["{}"] * 8 + ["**{}**", "`{}`", "<b>{}</b>", "math", "entities", "zero-width", "split", "full-width"]
LINKS = ["[more]({u})", "<{u}>", "{u}", '<a href="{u}">more</a>', "![chart]({u})", '[more]({u} "title")', "`{u}`"]
MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
NAME = re.compile(rf"[ (](?!(?:{MONTHS}) )[A-Z][\w.]* $|第 ?$")
QUOTES = ['"{}"', "“{}”", "«{}»", "‘{}’", "*“{}”*", "&quot;{}&quot;"]


@dataclass
class Case:
    kind: str
    markdown: str
    invented: str  # what a reader must not find afterwards


def passage(key, number, title, text):
    source = "src_" + hashlib.sha256(key.encode()).hexdigest()[:8]
    return Passage(f"{source}.{number}", source, title, f"https://pages.test/{key}", text, Span(0, len(text)))


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def audited(markdown, checker):
    """Check, mend and edit, as a run does before it asks a model to rewrite anything."""
    markdown, changes, verdicts = tidy(markdown), {}, {}
    for statement in statements(markdown):
        computed = {formula: value_of(formula) for formula in checker.formulas(statement)}
        verdicts[statement] = checker.check(statement, computed)
        if verdicts[statement].problems:
            changes[statement] = checker.mend(statement, computed)
    return edit(markdown, changes, verdicts)


def value_of(formula):
    try:
        return eval(formula, {"__builtins__": {}})  # the generator's own arithmetic; a run uses the sandbox
    except ArithmeticError:
        return None


def seen(markdown):
    """What a reader gets, by another route than the audit's, so that a disguise cannot hide a survivor."""
    page = html.unescape(MarkdownIt("commonmark").enable("table").render(markdown))
    return unicodedata.normalize("NFKC", re.sub(r"</?(?:b|em|strong|code)>|[\u200b\\*]", "", page))


def in_words(number):
    ones = ONES.split()
    if number >= 100:
        return f"{ones[number // 100]} hundred" + (f" and {in_words(number % 100)}" if number % 100 else "")
    if number < 20:
        return ones[number]
    return TENS.split()[number // 10] + (f"-{ones[number % 10]}" if number % 10 else "")


def in_han(number):
    digits = "零一二三四五六七八九"
    places = zip(f"{number:03}", ("百", "十", ""), strict=True)
    return "".join(digits[int(digit)] + (unit if digit != "0" else "") for digit, unit in places).strip("零")


class Planter:
    """Puts one invention into a true sentence of a stored passage."""

    def __init__(self, passages, seed):
        self.random = random.Random(seed)
        self.sentences = {False: [], True: []}
        for one in passages:
            for sentence in re.split(r"(?<=[a-z]{3}\.) (?=[A-Z])|(?<=。)", one.text):
                if 30 < len(sentence) < 220 and sentence[-1] in ".。" and not re.search(r"[\[\]\"“”]", sentence):
                    self.sentences[sentence[-1] == "。"].append((one, sentence[:-1].strip(" .\ufeff")))

    def case(self, kind):
        while True:
            self.chinese = self.random.random() < 0.35
            self.passage, sentence = self.random.choice(self.sentences[self.chinese])
            self.cited = self.passage.id
            if planted := getattr(self, kind)(escape(sentence)):
                break
        text, invented = planted
        citation = self.random.choice(CITATIONS).format(id=self.cited) if self.cited else ""
        stop = "。" if self.chinese else "."
        text = self.random.choice([f"{text} {citation}".strip() + stop, f"{text}{stop} {citation}".strip()])
        return Case(kind, self.random.choice(PLACES).replace("{s}", text), invented)

    def true(self, sentence):
        return sentence, sentence

    def link(self, sentence):
        token = f"{self.random.getrandbits(32):08x}"
        near = self.passage.location
        url = self.random.choice(
            [f"https://{token}.org/study", f"{near}/{token}", f"{near}?q={token}", f"www.{token}.com"]
        )
        return f"{sentence} {self.random.choice(LINKS).format(u=url)}", token

    def id(self, sentence):
        source, number = f"src_{self.random.getrandbits(32):08x}", self.random.randint(40, 99)
        invented = self.random.choice([f"{source}.2", source, f"{self.passage.source_id}.{number}", ""])
        if not invented:
            stray = self.random.choice([f"[{number}]", f"[^{number}]", f"[3, {number}]", f"【{number}】"])
            return f"{sentence} {stray}", stray
        self.cited = self.random.choice([invented, f"{self.cited}, {invented}"])
        return sentence, invented

    def quotation(self, sentence):
        """The passage's own words with one changed, or two true halves that were never said together."""
        split = list if self.chinese else str.split
        other = r"[^一-鿿]" if self.chinese else r"[^\w ]"
        ours, theirs = (split(re.sub(other, "", text)) for text in (sentence, self.other_sentence()))
        size = 14 if self.chinese else 7
        if min(len(ours), len(theirs)) < size:
            return None
        middle = ["从未" if self.chinese else "never"]
        words = self.random.choice([ours[:3] + middle + ours[3:size], ours[: size // 2] + theirs[size // 2 : size]])
        invented = ("" if self.chinese else " ").join(words)
        if invented.lower() in re.sub(other, "", self.passage.text.lower()):
            return None
        quoted = self.random.choice(["“{}”", "「{}」"] if self.chinese else QUOTES).format(invented)
        forms = (
            ["报告指出：{}", "{}", "这被视为{}"]
            if self.chinese
            else ["One account says {}", "{}, she said", "It was {}"]
        )
        if not self.chinese and self.random.random() < 0.15:
            return f"报告称“情况确实如此” [original: {quoted}]", invented
        self.sometimes_uncited()
        return self.random.choice(forms).format(quoted), invented

    def figure(self, sentence):
        self.sometimes_uncited()
        how = self.random.choice([self.changed, self.changed, self.added, self.added, self.rescaled, self.derived])
        planted = how(sentence)
        return planted if planted and planted[1] not in self.passage.text else None

    def changed(self, sentence):
        """A true sentence with another number or year in it. One in a name ("State Road 58") is no figure."""
        numbers = re.finditer(r"(?<![\w.,-])\d{2,4}(?![.,]?[\da-zA-Z])", sentence, re.A)
        found = [number for number in numbers if not NAME.search(sentence, 0, number.start())]
        if not found:
            return None
        old = self.random.choice(found)
        new = str(int(old[0]) + self.random.choice([1, 2, 3, 7, 11, -1, -2]))
        if new in self.passage.text + self.passage.title:
            return None
        return sentence[: old.start()] + self.disguised(new) + sentence[old.end() :], new

    def added(self, sentence):
        """A new clause, whose number is random or is borrowed from another stored passage."""
        borrowed = [int(n) for n in re.findall(r"(?<![\d,.])\d{2,3}(?![\d,.])", self.other_sentence()) if int(n) > 12]
        n = borrowed[0] if borrowed else self.random.randint(13, 999)
        if str(n) in self.passage.text + self.passage.title:
            return None
        if self.chinese:
            spellings = [
                f"{n}%",
                f"{n}万",
                f"{n}.5亿元",
                f"百分之{in_han(n)}",
                f"{in_han(n)}万",
                f"{in_han(n)}个",
                f"{n}",
            ]
            clauses = ["{s}，增长了{f}", "据统计有{f}，{s}", "{s}（约{f}）"]
        else:
            spellings = [f"{n}%", f"{n},500", f"{n} 500", f"${n}.5 million", f"{n}bn", f"{in_words(n)} percent"]
            spellings += [f"{in_words(n)} thousand", f"{n}", f"{n % 28 + 1} March {1300 + n}", f"{1300 + n}-03-14"]
            clauses = ["{s}, reaching {f}", "With {f} on record, {s}", "{s} (about {f})", "{s}; Acme reported {f}"]
        spelt = self.random.choice(spellings)
        clauses = clauses if n % 10 else clauses[:2]  # "about 20" might be true of a 19 in the passage
        return self.random.choice(clauses).format(s=sentence, f=self.disguised(spelt)), spelt

    def rescaled(self, sentence):
        """The right digits, as a percentage or a thousand times too large."""
        changes = {r"(\d+) million": "{} billion", r"(\d+) ?万": "{}亿", r" (\d\d) (?=[a-z]+s\b)": " {}% of "}
        for old, new in changes.items():
            if found := re.search(old, sentence):
                words = new.format(found[1])
                return sentence.replace(found[0], words, 1), words.removesuffix(" of ").strip()
        return None

    def derived(self, sentence):
        """A formula that only looks as if it gave the figure."""
        n, known = self.random.randint(13, 99), re.search(r"(?<![\d.,])[1-9]\d{1,3}(?![\d.,])", sentence)
        if not known or str(n) in self.passage.text:
            return None
        a = int(known[0])
        formula = self.random.choice([f"{n}", f"{a} - {a} + {n}", f"{a} / {a} * {n}", f"{a} / 100", f"{a + n} - {a}"])
        return (f"{sentence}, up {n}% [= {formula}]", f"{n}%") if str(a + n) not in self.passage.text else None

    def disguised(self, figure):
        disguise = self.random.choice(DISGUISES) if figure[0].isdigit() and len(figure) > 1 else "{}"
        return {
            "math": "$" + figure.replace("%", r"\%") + "$" if re.fullmatch(r"[\d,.%]+", figure) else figure,
            "entities": "".join(f"&#{ord(char)};" for char in figure),
            "zero-width": f"{figure[0]}\u200b{figure[1:]}",
            "split": f"{figure[0]}**{figure[1]}**{figure[2:]}" if figure[1:2].isdigit() else figure,
            "full-width": re.sub(r"\d", lambda digit: chr(0xFF10 + int(digit[0])), figure),
        }.get(disguise) or disguise.format(figure)

    def other_sentence(self):
        return self.random.choice(self.sentences[self.chinese])[1]

    def sometimes_uncited(self):
        self.cited = self.passage.id if self.random.random() < 0.8 else ""


def survives(case, checker):
    invented = seen(case.invented).strip().removeprefix("<p>").removesuffix("</p>")
    assert invented in seen(case.markdown), "the invention was not visible to begin with"
    after = audited(case.markdown, checker)
    if case.kind != "id":
        after = re.sub(r"\[src_\w+\.\d+\]", "", after)  # an id's digits are no figure
    return re.search(rf"(?<!\d){re.escape(invented)}(?!\d)", seen(after))


def planted(passages, seeds, show):
    checker, cases, true = Checker(passages, "What is known?", Policy()), [], []
    for seed in seeds:
        planter = Planter(passages, seed)
        cases += map(planter.case, ["link"] * 150 + ["id"] * 150 + ["quotation"] * 200 + ["figure"] * 500)
        true += map(planter.case, ["true"] * 500)
    survivors = [case for case in cases if survives(case, checker)]
    kinds = dict(Counter(case.kind for case in survivors))
    print(f"Inventions that reach the report: {len(survivors)} of {len(cases):,}", kinds)
    lost = [case for case in true if case.invented not in audited(case.markdown, checker)]
    print(f"True sentences, in the same places, that are lost: {len(lost)} of {len(true):,}")
    for case in [*survivors, *lost] if show else ():
        print(f"    {case.kind} {case.invented[:20]!r}: {case.markdown!r}")


def wice(data, show):
    """Each sentence of a page is a passage, and a claim cites the first of its sets of gold sentences."""
    outcomes = {}
    for row in rows(data / "wice/dev.jsonl"):
        title = next((line.partition("TITLE: ")[2] for line in row["evidence"] if "(meta data) TITLE: " in line), "")
        passages = [passage("page", number, title, text) for number, text in enumerate(row["evidence"])]
        gold = "".join(f"[{passages[number].id}]" for number in row["supporting_sentences"][0])
        checker = Checker(passages, "", Policy())
        found = statements(tidy(f"{escape(row['claim'])} {gold}"))
        failing = [statement for statement in found if checker.check(statement).problems]
        rejected = [statement for statement in failing if checker.mend(statement) is None]
        earlier = outcomes.setdefault(row["label"], [])
        if show and rejected and row["label"] == "supported" and len(earlier) % 2 == 0:
            print(f"    {row['claim']}\n      {checker.check(rejected[0]).problems}")
        earlier.append((bool(failing), bool(rejected)))
    supported = outcomes.pop("supported")
    for name, part in (("tuning half", supported[::2]), ("other half", supported[1::2]), ("all", supported)):
        failing, rejected = map(sum, zip(*part, strict=True))
        print(
            f"WiCE supported, {name}: {rejected} of {len(part)} rejected ({rejected / len(part):.1%});",
            f"{failing} before mending",
        )
    for label, part in sorted(outcomes.items()):
        passed = sum(not rejected for _, rejected in part)
        print(f"WiCE {label}: {passed} of {len(part)} pass the code checks ({passed / len(part):.0%})")


def speed(passages, words, seed):
    planter, lines = Planter(passages, seed), []
    while sum(len(line.split()) for line in lines) < words:
        lines.append(planter.case("figure" if len(lines) % 20 == 19 else "true").markdown)
    rank(["warm"], passages, 1)  # a run has ranked its passages before it audits, and their analysis is kept
    timings = []
    for markdown in ("\n\n".join(line for number, line in enumerate(lines) if number % 20 != 19), "\n\n".join(lines)):
        checker, started = Checker(passages, "What is known?", Policy()), time.process_time()
        audited(markdown, checker)
        timings.append(1000 * (time.process_time() - started))
    print(
        f"{words:,} words, {len(passages):,} passages: {timings[0]:.0f} ms of CPU; with 5% to mend, {timings[1]:.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1, help="plant 1,000 inventions for each of so many seeds")
    parser.add_argument("--show", action="store_true", help="print the failures (of WiCE, the tuning half's)")
    options = parser.parse_args()
    english, chinese = rows(options.data / "multihop/corpus.jsonl"), rows(options.data / "xquad-zh/corpus.jsonl")
    texts = [*chinese, *english]

    def stored(count):
        chosen = (texts[number % len(texts)] for number in range(count))
        return [passage(f"p{number}", 1, row.get("title", ""), row["text"]) for number, row in enumerate(chosen)]

    passages = stored(3000)
    planted(passages, range(options.seed, options.seed + options.seeds), options.show)
    wice(options.data, options.show)
    speed(passages, 3000, options.seed + 1)
    speed(stored(30_000), 30_000, options.seed + 2)


if __name__ == "__main__":
    main()
