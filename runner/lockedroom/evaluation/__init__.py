"""Scoring many runs. docs/evaluation.md describes the folder that they fill."""
