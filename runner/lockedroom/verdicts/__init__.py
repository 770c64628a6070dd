"""What a verdict must look like, and the host's check of it."""
