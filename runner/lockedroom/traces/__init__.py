"""A run's events, and the JSON Lines file that holds them. docs/traces.md gives the format."""
