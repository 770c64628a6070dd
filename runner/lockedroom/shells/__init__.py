"""Places to run an agent's commands."""

from lockedroom.cases import Case
from lockedroom.settings import SandboxSettings
from lockedroom.shells.base import Check, CommandResult, IsolationBroken, Shell, ShellIdentity
from lockedroom.shells.emulated.shell import EmulatedShell
from lockedroom.shells.emulated.workers import worker_command

__all__ = ["Check", "CommandResult", "IsolationBroken", "Shell", "ShellIdentity", "open_shell"]


def open_shell(case: Case, settings: SandboxSettings) -> Shell:
    """Start the shell that `settings` names. Raises SandboxError or InputError."""
    if settings.shell == "docker":
        from lockedroom.shells.docker.shell import DockerShell

        return DockerShell(case, settings)
    return EmulatedShell(worker_command(settings), case, settings)
