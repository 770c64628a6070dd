"""Showing runs to people and to other tools. Text from a model or a file stays text."""
