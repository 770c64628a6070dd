"""`lockedroom view`: serving a review to its owner, and recording their decisions."""
