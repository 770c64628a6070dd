"""PID 1 of the container. Standard library only, Python 3.8+, and quick to import."""
