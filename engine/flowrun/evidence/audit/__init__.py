"""Check a report against what a run has read, by code alone.

tidying      a model's spellings -> `[src_….n]`
cutting      Markdown -> statements, on `blocks`, `inline` and `diagrams`
checker      a statement -> its verdict
  figures, numerals, dates       read the figures of any text
  assertions, names, opinions    say which of a statement's figures need a source
  sources, support               what the stored passages give
  matching, quotations, formulas compare the two
mending      the search for the passage that it should have cited
editing      statements replaced or left out
presenting   the reader's form
"""

from flowrun.evidence.audit.checker import Checker, Policy, Verdict
from flowrun.evidence.audit.cutting import statements
from flowrun.evidence.audit.editing import edit
from flowrun.evidence.audit.presenting import escape, present
from flowrun.evidence.audit.statement import Statement
from flowrun.evidence.audit.tidying import tidy

__all__ = ["Checker", "Policy", "Statement", "Verdict", "edit", "escape", "present", "statements", "tidy"]
