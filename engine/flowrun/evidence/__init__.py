"""What a run has read, how it is found, and how a report is checked against it."""
