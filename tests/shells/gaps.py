"""Where a back end is known to fall short of the contract, and why. Each must keep failing."""

_ENDS_SANDBOX = "the limit falls on gVisor's own kernel, so meeting it ends the sandbox"
_OPEN_PID_1 = "gVisor does not hide PID 1's descriptors, so junk sent there ends the sandbox"

GAPS = {
    "docker": {},
    "runsc": {
        "test_fork_bomb_is_contained": _ENDS_SANDBOX,
        "test_memory_limit_is_named[program]": _ENDS_SANDBOX,
        "test_memory_limit_is_named[shell]": _ENDS_SANDBOX,
        "test_command_cannot_disturb_the_protocol[its descriptors]": _OPEN_PID_1,
        "test_command_cannot_disturb_the_protocol[all descriptors]": _OPEN_PID_1,
    },
}
