"""The classes and functions that `lockedroom` exports."""
