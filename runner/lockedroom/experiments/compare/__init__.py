"""The real shell against emulated ones. docs/comparing.md gives the rules."""
