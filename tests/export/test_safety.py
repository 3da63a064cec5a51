"""Hostile text in a report or a source's title stays text, in all three formats."""

import re
import subprocess
import sys
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flowrun.export import CitedPassage, safe_markdown


def test_documents_fetch_nothing_and_link_only_to_the_web(either, serve, tmp_path):
    requests = []
    url = serve(requests.append).url
    secret = tmp_path / "secret.svg"
    secret.write_text('<svg xmlns="http://www.w3.org/2000/svg"><text y="20">CANARY</text></svg>')
    html = (
        f'</title></style><img src="{url}/a"><link rel="attachment" href="{secret.as_uri()}">"; }} @import "{url}/b";'
    )
    file = either(
        f"# {html}\n\n{html}\n\n![picture]({url}/c) ![local]({secret.as_uri()}) [run](javascript:alert(1)) "
        f"[open]({secret}) [share](//host/x) <file:///x>\n\n"
        f'```mermaid\nflowchart LR\nA["<img src=\'{url}/d\'>"] --> B@{{ img: "{secret.as_uri()}" }}\n'
        f'click A "{secret.as_uri()}"\n```\n\n$\\href{{{secret.as_uri()}}}{{x}}$',
        question=html,
        language=html,
        facts=((html, html),),
        labels={"evidence": html},
        evidence=(CitedPassage(1, html, html, html, html),),
    )
    addresses = file.addresses() if hasattr(file, "addresses") else [address for _, address in file.links()]
    assert addresses
    assert all(address.startswith(url) for address in addresses)
    assert not requests
    assert "CANARY" not in file.text
    assert all(text in file.text for text in ("<img src=", "picture", "local", "run", "open", "share"))
    assert "Images are not embedded" in file.warnings[0]


def viewed(markdown, preset="js-default"):
    """As a viewer that checks nothing would show it."""
    viewer = MarkdownIt(preset, {"html": True})
    viewer.validateLink = lambda url: True
    return viewer.render(markdown)


def assert_harmless(markdown):
    for preset in ("commonmark", "js-default"):
        for tag in re.findall(r"<[^>]*>?", viewed(markdown, preset)):
            assert re.fullmatch(
                r"</?(p|h\d|[uo]l|li|em|strong|s|su[bp]|br|hr|pre|code|blockquote|t(able|head|body|[rhd])|a)"
                r'( (href|title|class|start|style)="[^"]*")*( /)?>',
                tag,
            )
            assert not re.search(r'href="(?!https?:|mailto:)([a-z]+:|//)', tag, re.I)


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("<script>alert(1)</script>", "<script>alert(1)</script>"),
        ("a <img src=x onerror=alert(1)> b", "a <img src=x onerror=alert(1)> b"),
        ("<!-- hidden -->", "<!-- hidden -->"),
        ("<b>bold</b> and `<b>`", "<b>bold</b> and <b>"),
        ("<br>\n\\<img < src=x>", "<br>\n<img < src=x>"),
        ("![chart](https://example.org/c.png)", "!chart"),
        ("![1]\n\n[1]: https://example.org/c.png", "!1"),
        ("[a](javascript:alert(1))", "[a](javascript:alert(1))"),
        ("[a](<JaVa&#x09;Script&colon;x>)", "[a](<JaVa\tScript:x>)"),
        ("> [a](\n> data:text/html,x)", "[a](\ndata:text/html,x)"),
        ("[a][r]\n\n[r]: file:///etc/hosts", "[a][r]\n[r]: file:///etc/hosts"),
        ("[a](//host/share)", "[a](//host/share)"),
        ("<javascript:alert(1)>", "<javascript:alert(1)>"),
        ("[a]: <b>(c)", "[a]: <b>(c)"),
        ("|a|b|\n|-|-|\n|`x|<img src=x>`|", "<img src=x>`"),
    ],
)
def test_markdown_is_made_harmless_and_keeps_its_text(markdown, text):
    safe = safe_markdown(markdown)
    assert_harmless(safe)
    assert text in unescape(re.sub("<[^>]*>", "", viewed(safe)))
    assert safe_markdown(safe) == safe


@pytest.mark.parametrize(
    "markdown",
    [
        "\\<img src=x onerror=alert(1)>",
        "<img/src=x onerror=alert(1)>",
        "$a`b$ <img src=x> `",
        "https://example.org/` <img src=x> `",
    ],
)
def test_what_only_other_viewers_take_for_a_tag_is_mended_too(markdown):
    assert "<img" not in safe_markdown(markdown)


def test_diagrams_and_formulas_that_would_fetch_become_text():
    assert safe_markdown('```mermaid\ngraph TD\nA@{ img: "https://example.org/x" }\n```').startswith("```text\n")
    assert safe_markdown("$\\href{javascript:x}{y}$") == "$\\\\href{javascript:x}{y}$"


@pytest.mark.parametrize(
    "markdown",
    [
        "# T\r\n\r\n**a** [b](https://example.org/?a=1&b=2) <https://example.org> <me@example.org> [c](docs/c.md)",
        "It works![1][2] and x < y, a<b, $a<b$, $c>d$, List\\<T\\> and \\!\\[x\\](y).",
        "`<script>` and ``![a](javascript:x)``\n\n```html\n<img src=x>\n```\n\n    <style>",
        "|a|\n|-|\n|H<sub>2</sub>O<br>next|",
        "```mermaid\nflowchart LR\nA[One<br>two] --> B\nC <|-- D\n```",
        "[a](<my file.md>)\n\n[r]: https://example.org",
        "As [1]: Note: this is text.",
    ],
)
def test_harmless_markdown_comes_back_unchanged(markdown):
    assert safe_markdown(markdown) == markdown


PIECES = [
    *'\n\n\r  \t``<>![]()\\|:$*"&a',
    *(
        "\n\n",
        "```",
        "~~~",
        "    ",
        "> ",
        "- ",
        "<img src=x>",
        "<br>",
        "<b>",
        "<script>",
        "<!--",
        "![a](b)",
        "[a]",
        "[a]: ",
    ),
    *(
        "](",
        "javascript:x",
        "&#106;avascript:x",
        "<https://a.b/",
        "https://a.b/",
        "\n|-|-|\n",
        "mermaid",
        "spotx0x",
        "[1]",
    ),
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_markdown_is_made_harmless_once_and_for_all(markdown):
    safe = safe_markdown(markdown)
    assert_harmless(safe)
    assert safe_markdown(safe) == safe
    assert unescape(safe).replace("\\", "") == unescape(markdown).replace("\\", "") or "mermaid" in markdown


def test_an_ordinary_report_needs_no_parser_and_no_renderer():
    code = (
        "import sys, flowrun.export as e; e.safe_markdown('# T\\n\\n[1] <https://example.org> `src`'); e.pdf_problem();"
        "print(*{'markdown_it', 'weasyprint', 'docx'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
