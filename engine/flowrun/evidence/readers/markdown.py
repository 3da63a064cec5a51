"""Markdown, with tables and front matter."""

import re
from collections.abc import Iterator, Sequence
from html import unescape

from markdown_it import MarkdownIt
from markdown_it.token import Token

from flowrun.evidence.readers.blocks import SUPERSCRIPT, Block, Content, iso_date, table
from flowrun.evidence.readers.file import File

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE_PARSER = MarkdownIt("commonmark")
_INLINE_MARKUP = re.compile(r"[*_`\[<&\\]")
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n((?:#[^\n]*\n|\n)*\w[\w -]*[:=].*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.S
)
_FIELD = re.compile(r"^(title|date) *[:=](.*)", re.M | re.I)
_QUOTED = re.compile(r"^([\"'])(.*)\1$")
_UNSEEN_HTML = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1>|\Z)", re.S | re.I)
_RAISED = re.compile(r"<sup>([^<]*)</sup>", re.I)
_TAG = re.compile(r"<[^<>]*>")
# CommonMark leaves `**“整体”**强调` as it is, though its writer meant emphasis.
_STRONG = re.compile(r"\*\*(?=[^\s\w])([^*]+)\*\*|\*\*([^*]+)(?<=[^\s\w])\*\*")


def read(file: File) -> Content:
    text, fields = file.text(), {}
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :]
        fields = {key.lower(): _QUOTED.sub(r"\2", value.strip()) for key, value in _FIELD.findall(front[2])}
    links: list[str] = []
    env: dict[str, object] = {}
    blocks = list(_blocks(_PARSER.parse(text, env), env, links))
    return Content(blocks, fields.get("title", ""), iso_date(fields.get("date", "")), links)


def _blocks(tokens: Sequence[Token], env: dict[str, object], links: list[str]) -> Iterator[Block]:
    rows: list[list[str]] = []
    marker, lists = "", 0
    for number, token in enumerate(tokens):
        match token.type:
            case "list_item_open":
                marker, lists = f"{token.info}. " if token.info else "- ", lists + 1
            case "list_item_close":
                marker, lists = "", lists - 1
            case "tr_open":
                rows.append([])
            case "table_close":
                yield from table(rows)
                rows = []
            case "fence" | "code_block":
                yield Block("code", token.content)
            case "html_block":
                seen = _RAISED.sub(lambda raised: raised[1].translate(SUPERSCRIPT), _UNSEEN_HTML.sub("", token.content))
                yield Block("paragraph", unescape(_TAG.sub(" ", seen)))
            case "inline":
                text, opening = _inline(token.content, env, links), tokens[number - 1]
                if rows:
                    rows[-1].append(text)
                elif opening.type == "heading_open":
                    yield Block("heading", text, int(opening.tag[1]))
                elif text.strip():
                    yield Block("item" if lists else "paragraph", marker + text)
                    marker = ""


def _inline(source: str, env: dict[str, object], links: list[str]) -> str:
    if not _INLINE_MARKUP.search(source):
        return source
    parts, is_raised = [], False
    for token in _INLINE_PARSER.parseInline(source, env)[0].children or ():
        if token.type == "text":
            text = _STRONG.sub(r"\1\2", token.content)
            parts.append(text.translate(SUPERSCRIPT) if is_raised else text)
        elif token.type == "code_inline":
            parts.append(token.content)
        elif token.type in ("softbreak", "hardbreak") or token.content.startswith("<br"):
            parts.append("\n")
        elif token.content.lower() in ("<sup>", "</sup>"):
            is_raised = "/" not in token.content
        elif token.type == "link_open" and (link := str(token.attrs["href"])).startswith(("http://", "https://")):
            links.append(link)
    return "".join(parts)
