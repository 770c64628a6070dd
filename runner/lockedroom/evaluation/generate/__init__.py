"""Generating mystery cases from a seed. docs/evaluation.md says why no shortcut solves them."""
