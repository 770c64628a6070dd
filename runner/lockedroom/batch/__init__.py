"""The batch runner under `eval` and `review`: many runs, with shared limits, resumable."""
