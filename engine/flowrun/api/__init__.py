"""The public Python API. The command line is a thin face on it."""
