"""Where a back end is known to fall short of the contract, and why. Each must keep failing."""

GAPS = {
    "docker": {},
    "runsc": {},
}
