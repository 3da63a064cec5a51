"""The interpreter, with its journal, events and budgets. It knows no node type by name."""
