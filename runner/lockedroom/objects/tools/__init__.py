"""The `objects` tool set, and the check of its computations."""
