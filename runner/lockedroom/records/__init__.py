"""The models that are stored, and the trace file. docs/formats.md gives the formats."""
