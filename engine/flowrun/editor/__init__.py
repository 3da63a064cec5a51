"""Reads flows that the AbstractFlow editor saved into flowrun's model."""
