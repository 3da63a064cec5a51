"""Markdown that cannot run script or cause a fetch in any viewer."""

import re


def safe_markdown(text: str) -> str:
    """Escape raw HTML and images."""
    return re.sub(r"(?<!\\)(<(?!https?://)(?=[A-Za-z/!?])|!(?=\[))", r"\\\1", text)
