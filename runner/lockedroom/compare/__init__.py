"""Comparing the real shell with emulated ones. docs/comparing.md gives the rules."""
