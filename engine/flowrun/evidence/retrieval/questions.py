"""Planning with no model: a request as its separate questions, each with short queries."""

import re
from dataclasses import dataclass
from itertools import islice

from flowrun.evidence.readers import sentence_spans
from flowrun.evidence.retrieval.query import KeyWord, answer_signs, key_words
from flowrun.evidence.retrieval.terms import IS_UNSPACED

MAX_PARTS = 6
MAX_QUERY = 200  # characters
_QUERIES = 3  # for a long part, at most
_SUBJECT_WORDS = 3
_LONGEST_COMPARISON = 120

_WH = r"(?:what|when|where|why|how|who|which)\b"
_AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b"
_ORDER = r"(?:compare|explain|describe|list|summari[sz]e|find|identify|assess|evaluate|analy[sz]e|estimate|discuss)\b"
_ASKS = re.compile(
    rf"[?？]|^(?:(?:and|also|please|then|additionally|furthermore|finally),? )*(?:(?:at|by|for|in|on|to|under) )?"
    rf"(?:(?!when |where ){_WH}|(?:when |where )?{_AUXILIARY}|{_ORDER})"  # "When it rains," asks nothing
    r"|什么|什麼|怎[么样]|如何|多[少久大]|哪|是否|为何|何时|谁|吗|いつ|どこ|なぜ|いくら|ですか|ますか",
    re.I,
)
_JOINT = re.compile(
    rf"[;；]\s*(?:and )?|,? (?:and|but) (?:also )?(?=(?:(?:at|by|for|in|on|to|under) )?{_WH})"
    rf"|, (?:and|but) (?={_AUXILIARY}|{_ORDER})|, (?=(?:what|why|how)\b)"
    r"|[，,、](?:以及|还有|另外|并且)?(?=[^\x00-\x7f])",
    re.I,
)
_UNFINISHED = re.compile(rf"\b{_WH}$", re.I)  # "explain why | and how it failed"
_COMPARES = re.compile(
    r"\b(?:compare[ds]?|comparison|differences?|differs?)\b|\b(?=versus|vs\b)|比较|对比|区别|違い", re.I
)
_BETWEEN_SIDES = re.compile(r",| (?:and|with|to|from|versus|vs\.?) |[与和、]", re.I)
_LIST_MARKER = re.compile(r"^(?:[-*•]\s|\(?\d{1,2}[.)]\s|[（(]?\d{1,2}[）、])\s*")
POINTS_BACK = re.compile(r"\b(?:it|its|they|them|their|this|these|those|he|she|his|her)\b|[它其该这]|そ[れの]", re.I)


@dataclass(frozen=True)
class SubQuestion:
    question: str  # the part as the user wrote it
    queries: list[str]


def split_request(request: str) -> list[SubQuestion]:
    """A request that is one question stays one. Statements around the questions lend them their subject."""
    sentences = [" ".join(request[start:end].split()) for start, end in sentence_spans(_unwrapped(request))]
    parts, background = [], []
    for sentence in sentences:
        text = _LIST_MARKER.sub("", sentence)
        if text != sentence or (_ASKS.search(text) and not text.endswith((":", "："))):
            parts += _clauses(text)
        else:
            background.append(text)
    if not parts:
        return [SubQuestion(" ".join(sentences), _queries(" ".join(sentences), []))] if sentences else []
    if len(parts) > MAX_PARTS:
        parts[MAX_PARTS - 1 :] = [" ".join(parts[MAX_PARTS - 1 :])]
    return _with_queries(parts, key_words(" ".join(background)))


def _with_queries(parts: list[str], setting: list[KeyWord]) -> list[SubQuestion]:
    """A part with no subject of its own borrows that of the last part that had one."""
    questions, context = [], setting
    for part in parts:
        own, points_back = key_words(part), POINTS_BACK.search(part)
        has_subject = any(word.is_name for word in own) or sum(map(_length, _strong(own))) > 2
        if has_subject and not points_back:
            queries = _queries(part, _subject(setting, own)) + _queries(part, [])[:1]
        else:
            queries = _queries(part, _subject(context, own))
        questions.append(SubQuestion(part, list(dict.fromkeys(queries))))
        if not context or (not points_back and (has_subject or len(questions) == 1)):
            context = own + setting
    return questions


def _length(word: KeyWord) -> float:
    """In words: unspaced text has about one for every two characters."""
    return len(word.text) / 2 if IS_UNSPACED(word.text) else 1


def _unwrapped(request: str) -> str:
    """Text of the same length, in which a line that is only wrapped does not end a sentence."""
    return re.sub(r"\r?\n(?= *[a-z])", lambda wrap: " " * len(wrap[0]), request)


def _clauses(sentence: str) -> list[str]:
    """Cut where one question ends and the next begins."""
    clauses, start = [], 0
    for joint in islice(_JOINT.finditer(sentence), 50):
        before, after = sentence[start : joint.start()], sentence[joint.end() :].rstrip("?？")
        if all(_ASKS.search(side) and key_words(side) for side in (before, after)) and not _UNFINISHED.search(before):
            clauses.append(before + (sentence[-1] if sentence[-1] in "?？" else ""))
            start = joint.end()
    return [_capitalised(clause) for clause in [*clauses, sentence[start:]]]


def _capitalised(clause: str) -> str:
    return clause[:1].upper() + clause[1:] if clause.partition(" ")[0].islower() and _ASKS.match(clause) else clause


def _strong(words: list[KeyWord]) -> list[KeyWord]:
    return [word for word in words if word.strength == 1]


def _subject(context: list[KeyWord], own: list[KeyWord]) -> list[str]:
    """The words of the context that most likely name what a part is about: its names, then its first key words."""
    said = {word.text.casefold() for word in own}
    words = list({word.text: word for word in _strong(context) if word.text.casefold() not in said}.values())
    words = [word for word in words if not answer_signs(word.text)]  # "cost" is what was asked, not what about
    chosen = sorted(words, key=lambda word: not word.is_name)[:_SUBJECT_WORDS]
    return [word.text for word in words if word in chosen]


def _sides(part: str) -> list[str]:
    """The things that a part compares: one passage seldom covers them all."""
    if len(part) > _LONGEST_COMPARISON or not _COMPARES.search(part):
        return []
    sides = [_strong(key_words(side)) for side in _BETWEEN_SIDES.split(_COMPARES.sub("", part))]
    found = [" ".join(word.text for word in side) for side in sides if side]
    return found if 1 < len(found) <= _QUERIES else []


def _queries(part: str, subject: list[str]) -> list[str]:
    """The part itself if it is short, since search engines read questions well; or else its key words."""
    lead = " ".join(subject)[: MAX_QUERY // 3]
    if len(whole := f"{lead} {part.rstrip('?？.。') or part}".strip()) <= MAX_QUERY:
        return [whole, *(f"{lead} {side}".strip() for side in _sides(part))]
    words = key_words(part)
    lead = lead or " ".join(_subject(words, []))[: MAX_QUERY // 3]
    queries = [lead]
    for text in dict.fromkeys(word.text[: MAX_QUERY // 2] for word in _strong(words)):
        if len(queries[-1]) + len(text) * (3 if IS_UNSPACED(text) else 1) >= MAX_QUERY:
            queries.append(lead)
        if text not in lead.split():
            queries[-1] += f" {text}"
    return [query.strip() or part[:MAX_QUERY] for query in queries[:_QUERIES]]
