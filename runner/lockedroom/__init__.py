"""A real bash for language models, in a locked-down container, with answers checked on the host.

The names below are the public interface. Every submodule is private.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from lockedroom.common.errors import InputError, LockedRoomError, ModelError, SandboxError

if TYPE_CHECKING:
    from lockedroom.agent.outcome import Outcome
    from lockedroom.api.async_sandbox import AsyncSandbox
    from lockedroom.api.conversation import Conversation, investigate
    from lockedroom.api.review import review
    from lockedroom.api.run import run
    from lockedroom.api.sandbox import Sandbox
    from lockedroom.api.verify import verify
    from lockedroom.common.settings import InspectConfig
    from lockedroom.programs.outcome import CheckResult, ProgramOutcome
    from lockedroom.records.findings import Citation, Computation
    from lockedroom.records.turns import ToolCall
    from lockedroom.reviews.table import Review
    from lockedroom.runtime import CommandResult, ExecResult
    from lockedroom.runtime.process import AsyncProcess, Process

__all__ = [
    "AsyncProcess",
    "AsyncSandbox",
    "CheckResult",
    "Citation",
    "CommandResult",
    "Computation",
    "Conversation",
    "ExecResult",
    "InputError",
    "InspectConfig",
    "LockedRoomError",
    "ModelError",
    "Outcome",
    "Process",
    "ProgramOutcome",
    "Review",
    "Sandbox",
    "SandboxError",
    "ToolCall",
    "investigate",
    "review",
    "run",
    "verify",
]

# Imported on first use, so that `lockedroom --help` answers at once.
_HOMES = {
    "AsyncProcess": "runtime.process",
    "AsyncSandbox": "api.async_sandbox",
    "CheckResult": "programs.outcome",
    "Citation": "records.findings",
    "CommandResult": "runtime",
    "Computation": "records.findings",
    "Conversation": "api.conversation",
    "ExecResult": "runtime",
    "InspectConfig": "common.settings",
    "Outcome": "agent.outcome",
    "Process": "runtime.process",
    "ProgramOutcome": "programs.outcome",
    "Review": "reviews.table",
    "Sandbox": "api.sandbox",
    "ToolCall": "records.turns",
    "investigate": "api.conversation",
    "review": "api.review",
    "run": "api.run",
    "verify": "api.verify",
}


def _require_unix() -> None:
    if sys.platform == "win32":
        raise SandboxError(
            "lockedroom does not run on native Windows. Install and run it in WSL 2: wsl --install"
        )


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'lockedroom' has no attribute '{name}'")
        _require_unix()
        return getattr(import_module(f"lockedroom.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
