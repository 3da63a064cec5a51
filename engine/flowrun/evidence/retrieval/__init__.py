"""Find the documents, passages and sentences that answer a question, with no model.

questions   a request -> its parts and their queries
library     the user's files: `folders` says which, `index` keeps them, `search` picks the best
ranking     the best passages of the sources that a run has read
excerpts    the best sentences of those, for the evidence brief
"""

from flowrun.evidence.retrieval.excerpts import Excerpt, Extract, extract
from flowrun.evidence.retrieval.index import Match
from flowrun.evidence.retrieval.library import Indexed, Library
from flowrun.evidence.retrieval.questions import SubQuestion, split_request
from flowrun.evidence.retrieval.ranking import rank

__all__ = ["Excerpt", "Extract", "Indexed", "Library", "Match", "SubQuestion", "extract", "rank", "split_request"]
