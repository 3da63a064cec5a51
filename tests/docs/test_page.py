"""docs/page.md, against the server that its command starts. tests/page does the clicking."""

import re

import httpx
import pytest

from support.gateway import Gateway
from support.manual import ROOT, commands

TEXT = (ROOT / "docs/page.md").read_text("utf-8")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    [(_serve, *arguments)] = commands("docs/page.md")
    with Gateway(tmp_path_factory.mktemp("served"), *arguments, cwd=ROOT) as gateway:
        yield gateway


def test_the_printed_link_opens_the_page_under_its_policy(gateway):
    page = httpx.get(gateway.printed)
    assert "<title>flowrun</title>" in page.text
    assert {"default-src 'none'", "trusted-types 'none'"} <= set(page.headers["content-security-policy"].split("; "))


def test_the_labels_are_the_pages_own(gateway):
    shown = {status: label for label, status in re.findall(r"^\| ([\w ]+) \| `(\w+)` \|", TEXT, re.MULTILINE)}
    states = re.search(r"CLAIM_STATES = {(.*?)};", gateway.http.get("/page/words.js").text, re.DOTALL)[1]
    assert dict(re.findall(r'(\w+): \[\s*"(.*?)"', states)) == shown != {}
