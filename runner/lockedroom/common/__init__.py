"""Errors, settings, text and logging. Every other package may import these."""
