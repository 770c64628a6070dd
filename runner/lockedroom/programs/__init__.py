"""`lockedroom run`: somebody else's agent on a project, from its set-up to its check."""
