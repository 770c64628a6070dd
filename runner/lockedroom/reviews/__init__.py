"""The same questions asked of every file. docs/review.md describes the table that they fill."""
