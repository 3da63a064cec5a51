"""Find what a statement quotes, and look for it in a passage."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from flowrun.evidence.audit.inline import ORIGINAL, Inline, is_unspaced

_CJK = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"[{_CJK}]|[^\W_{_CJK}]+")
_MARK = re.compile("[\"“”„‟«»「」『』＂〝〞‘'‚‹]")
_CLOSERS = {
    **dict.fromkeys('"“‟＂〝', re.compile('["”＂〞]')),
    **dict.fromkeys("‘'‚", re.compile(r"(?<=\S)['’‘](?![a-zA-Z0-9À-ɏ])")),
    **{opener: re.compile(f"[{closer}]") for opener, closer in zip("„«»「『‹", ['“”"', *"»«」』›"], strict=True)},
}
_ELISION = re.compile(r"\s|\d\d(?:s|[.,;)]|$)")
# What a writer may put in place of the source's words: "[T]he", "[the firm]", an ellipsis.
_GAP = re.compile(r"[a-zA-Z]{0,30}\[[^\[\]]{0,80}\][a-zA-Z]*|\.\s?\.\s?\.|…+")
_NEGATION = {"not", "no", "never", "t", "nor", "cannot", "hardly", "不", "没", "未", "无", "非"}
_SAYS = (
    r"sa(?:id|ys?|ying)|wr(?:ote|ites?)|told|tells?|stat(?:ed|es|ing)|declar\w+|warn(?:ed|s|ing)|admit\w*|insist\w+"
    r"|claim(?:ed|s|ing)|argu(?:ed|es)|add(?:ed|s)|not(?:ed|es)|conclud\w+|describ\w+|quot\w+|words|according to"
    r"|puts? it|dismiss\w+|(?:call|label|brand|term)(?:l?ed|s|ing) (?:it|them|him|her|th\w+)"
)
_SAID_BEFORE = re.compile(
    rf"(?:\b(?:{_SAYS})\b[^.;\"“”]{{0,40}}|(?:[说道]|(?<![简又俗统被名号也或])称(?!为|作)|表示|指出|形容"
    rf"|写)[^。；“”]{{0,8}})$",
    re.I,
)
_SAID_AFTER = re.compile(
    rf"[ ,，]*(?:(?:[\w.]+ ){{0,3}}(?:said|says|wrote|writes|told|added)\b|[{_CJK}]{{0,6}}(?:说|表示)|と(?:述|語|言))"
)
_LONGEST_TERM = 3.3  # three words, or eight Chinese characters
# The words that a Title in Capitals leaves small.
_MINOR = {"a", "an", "the", "of", "and", "or", "in", "on", "to", "for", "at", "by", "with", "from", "is", "as", "s"}
_MINOR |= {"v", "vs", "de", "la", "von", "t"}
_ENGLISH = {"the", "of", "and", "have", "has", "is", "are", "were", "that", "with", "we", "our", "this", "it"}


@dataclass(frozen=True)
class Quotation:
    words: str  # as they must stand in the source
    is_title: bool = False  # the name of a work, which any stored passage may vouch for
    fault: str = ""


def quoted_spans(text: str) -> list[tuple[int, int]]:
    """The outermost quotations, without their marks. A double mark that is never closed quotes to the end."""
    spans, position, unclosed = [], 0, set()
    while mark := _MARK.search(text, position):
        opener, position = mark[0], mark.end()
        before, after = text[max(mark.start() - 1, 0) : mark.start()], text[position : position + 1]
        if opener not in _CLOSERS or opener in unclosed or not after:
            continue
        inside_word = before.isalnum() and not is_unspaced(before)
        if opener in "\"'‘‚" and (inside_word or (opener != '"' and _ELISION.match(text, position))):
            continue  # inches, an apostrophe, the '90s
        if closer := _CLOSERS[opener].search(text, position):
            spans.append((position, closer.start()))
            position = closer.end()
        elif opener in '“"「' and not after.isspace():
            return [*spans, (position, len(text))]
        else:
            unclosed.add(opener)
    return spans


def quotations(statement: Inline, is_block_quote: bool) -> Iterator[Quotation]:
    """What must stand in a source. A few words that nobody is said to have used are a term, not a quotation."""
    prose, originals = statement.prose, statement.originals
    yield from (Quotation(original) for original in originals)
    if is_block_quote and not originals:
        yield Quotation(prose)
        return
    for start, end in quoted_spans(prose):
        text = prose[start:end]
        if translated := re.match(rf".?[ .,。，]*{ORIGINAL}", prose[end : end + 6]):
            original = originals[prose.count(ORIGINAL, 0, end + translated.end()) - 1]
            if not _may_translate(words(text), words(original)):
                yield Quotation(text, fault="is not a translation of its original")
            continue
        said = _SAID_BEFORE.search(prose, max(start - 60, 0), start - 1) or _SAID_AFTER.match(prose, end + 1)
        tokens, length = _WORD.findall(text), _length(text)
        if tokens and (said or length > _LONGEST_TERM):
            is_capitalised = all(token[0].isupper() or token.isdigit() or token in _MINOR for token in tokens)
            is_sentence = said and length > 3 and text.endswith((".", "!"))
            yield Quotation(text, is_title=is_capitalised and not is_sentence)


def _length(text: str) -> float:
    """In words. A hyphenated word is one, and a Chinese character is two fifths of one."""
    tokens = _WORD.findall(text)
    if unspaced := sum(map(is_unspaced, tokens)):
        return 0.4 * unspaced + (len(tokens) - unspaced)
    return min(len(tokens), len(text.split()))


def _may_translate(translation: list[str], original: list[str]) -> bool:
    both_english = _ENGLISH.intersection(translation) and _ENGLISH.intersection(original)
    return translation == original or not (both_english or len(translation) > 4 * len(original) + 4)


def words(text: str) -> list[str]:
    """The text without case, accents, punctuation or spacing."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f\u00ad\u200b-\u200d]", "", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.casefold())


def wording(text: str) -> str:
    return f" {' '.join(words(text))} "


def stands_in(quotation: str, source: str) -> bool:
    """Whether the `wording` of a source holds the quotation, whose ellipses and [brackets] may stand for anything."""
    if wording(quotation) in source:
        return bool(words(quotation))
    fragments = [wording(part) for part in _GAP.split(quotation) if words(part)]
    inserted = sum(len(words(gap)) for gap in _GAP.findall(quotation))
    quoted = sum(len(part.split()) for part in fragments)
    if len(fragments) * 2 > quoted + 1 or inserted >= quoted:
        return False  # more the writer's than the source's
    position = 0
    for number, fragment in enumerate(fragments):
        found = source.find(fragment, position)
        omitted = source[position:found].split() if number else []
        if found < 0 or (len(omitted) <= 3 and _NEGATION.intersection(omitted)):
            return False
        position = found + len(fragment) - 1
    return True
