"""The tools that a model may call, apart from `submit_verdict` and the object tools."""
