"""Many runs, resumable. docs/evaluation.md describes the folder that they fill."""
