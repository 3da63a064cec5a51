"""The read-only tools, with their search backends and guards."""
