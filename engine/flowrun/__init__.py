"""flowrun."""
