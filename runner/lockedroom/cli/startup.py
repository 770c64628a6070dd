"""Making the command start and end sooner. None of it touches a program that imports us."""

import atexit
import gc
import os

# Imports make many objects and little garbage. At the usual 700, collecting takes a tenth of them.
COLLECT_AFTER = 50_000


def tune_interpreter() -> None:
    """Call this before the heavy imports."""
    gc.set_threshold(COLLECT_AFTER)
    # Otherwise Python searches everything for garbage as it exits. Finalizers run all the same.
    atexit.register(gc.freeze)
    # pydantic would read every installed package's metadata, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
