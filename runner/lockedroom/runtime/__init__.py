"""The back ends that run commands: a container, or an emulator."""

from lockedroom.cases import Case
from lockedroom.common.settings import SandboxSettings
from lockedroom.runtime.base import Backend
from lockedroom.runtime.output import CommandResult, ExecResult

__all__ = [
    "Backend",
    "CommandResult",
    "ExecResult",
    "open_backend",
]


def open_backend(case: Case, settings: SandboxSettings) -> Backend:
    """Start the back end that `settings` names. Raises SandboxError or InputError."""
    if settings.shell == "docker":
        from lockedroom.runtime.docker.backend import DockerBackend

        return DockerBackend(case, settings)
    from lockedroom.runtime.emulated.backend import EmulatedBackend

    return EmulatedBackend(case, settings)
