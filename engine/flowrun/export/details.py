"""What goes into an export besides the Markdown, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class CitedPassage:
    """One entry of the evidence appendix. Its fields are plain text, not Markdown."""

    reference: int
    """The n of `[n]`."""
    passage_id: str = ""
    source_title: str = ""
    where: str = ""
    quote: str = ""


@dataclass(frozen=True)
class Details:
    """What the title block, the appendix and the document's properties hold. All of it is plain text."""

    title: str = ""
    """Used if the Markdown does not begin with a level-1 heading."""
    language: str = ""
    """A BCP 47 tag. Guessed from the script when blank."""
    question: str = ""
    date: str = ""
    """ISO 8601. Also the document's created and modified dates, so that its bytes repeat."""
    facts: tuple[tuple[str, str], ...] = ()
    """Label and value, in the report's language."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Replacements for the words that export adds: contents, evidence, diagram, question, date."""
    evidence: tuple[CitedPassage, ...] = ()


@dataclass(frozen=True)
class Rendered:
    """A finished file, and what its reader should be told."""

    data: bytes
    warnings: tuple[str, ...] = ()
