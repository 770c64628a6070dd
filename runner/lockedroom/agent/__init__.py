"""The loop that takes a model from a question to a checked verdict."""
