"""The flow model, its two spellings, its expressions and its validation."""
