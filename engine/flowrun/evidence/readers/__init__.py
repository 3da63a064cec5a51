"""Turn a file or a page into clean text, cut into passages.

Each format's module yields `Block`s; `cutter` lays them out as text and finds the passages.
"""

from flowrun.evidence.readers.blocks import Unreadable
from flowrun.evidence.readers.formats import MAX_BYTES, SUFFIXES, read_document
from flowrun.evidence.readers.sentences import sentence_spans

__all__ = ["MAX_BYTES", "SUFFIXES", "Unreadable", "read_document", "sentence_spans"]
