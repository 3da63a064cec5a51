"""Bundles: a flow and all that it needs in one zip, known by the hash of its bytes."""

from flowrun.bundle.bundle import Bundle, pack_source
from flowrun.bundle.shelf import Shelf, save_bundle, unpack_bundle

__all__ = ["Bundle", "Shelf", "pack_source", "save_bundle", "unpack_bundle"]
