"""A clock for a run's deadline, which stands at zero until the test starts it.

However slow the machine, the deadline then passes at the point that the test chose.
"""

import importlib
import runpy
import sys
import time
from pathlib import Path

READERS = ["agent.budget", "programs.running", "gateway.allowance", "gateway.server"]
READERS += ["gateway.upstream"]


class Clock:
    """Takes the place of the `time` module. It is kept in a file, to reach other processes."""

    def __init__(self, path):
        self._path = Path(path)
        self.command = [sys.executable, "-P", __file__, str(path)]

    def __getattr__(self, name):
        return getattr(time, name)

    def monotonic(self):
        return time.monotonic() + float(self._path.read_text()) if self._path.exists() else 0.0

    def start_at(self, seconds):
        draft = self._path.with_suffix(".new")
        draft.write_text(str(seconds - time.monotonic()))
        draft.replace(self._path)

    def install(self, assign=setattr):
        for name in READERS:
            assign(importlib.import_module(f"lockedroom.{name}"), "time", self)


if __name__ == "__main__":
    Clock(sys.argv.pop(1)).install()
    runpy.run_module("lockedroom", run_name="__main__")
