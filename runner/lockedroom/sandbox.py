"""A case and a shell, opened and closed together."""

import weakref
from contextlib import ExitStack, closing
from typing import Self, Unpack

from lockedroom.cases import CaseSource, open_case
from lockedroom.settings import SandboxOptions, SandboxSettings
from lockedroom.shells import CommandResult, open_shell


class Sandbox:
    """A bash over read-only files, in a container with no network and no privileges.

    It starts when it is created. Close it, or use it in a `with` block. Any thread may call it;
    calls run one at a time.

    Args:
        case: A bundled case's name, or a folder, an archive or a file.
        options: The command's flags, such as `timeout`, `memory` and `image`.

    Raises:
        InputError: The case or a setting cannot be used.
        SandboxError: The engine failed, or an isolation promise does not hold.
    """

    def __init__(self, case: CaseSource, **options: Unpack[SandboxOptions]) -> None:
        settings = SandboxSettings.of(options)
        with ExitStack() as stack:
            opened = stack.enter_context(open_case(case, settings))
            self._shell = stack.enter_context(closing(open_shell(opened, settings)))
            self._close = weakref.finalize(self, stack.pop_all().close)

    def run(self, command: str, timeout: float | None = None) -> CommandResult:
        """Run `command` in the persistent shell. `timeout` replaces the sandbox's own.

        Raises:
            SandboxError: The sandbox is closed or broken. A failing command is a result.
        """
        if timeout is not None:
            timeout = SandboxSettings.of({"timeout": timeout}).timeout
        return self._shell.run(command, timeout)

    def close(self) -> None:
        """End every process and remove the container. Closing twice is harmless."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
