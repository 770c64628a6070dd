"""Protects the supervisor from commands, which run as the same user."""

from __future__ import annotations

import ctypes
import errno
import os
import resource
import signal
import struct

PR_SET_DUMPABLE = 4
PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
MAX_USER_PROCESSES = 32768
# prlimit64, sched_setscheduler, sched_setattr, kill, tkill, tgkill: each takes a pid first.
AIMED_SYSCALLS = {
    "x86_64": (302, 144, 314, 62, 200, 234),
    "aarch64": (261, 119, 274, 129, 130, 131),
}

_prctl = ctypes.CDLL(None).prctl


def protect_supervisor() -> None:
    # Hides this process's descriptors and memory from /proc and ptrace.
    if _prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise SystemExit("the supervisor cannot hide its descriptors (PR_SET_DUMPABLE failed)")
    # The kernel drops signals for which PID 1 has no handler, and Python installs this one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def cap_user_processes() -> None:
    """Lower `ulimit -u`, which a rootless engine is not asked to set, as it may be unable to."""
    _, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    most = MAX_USER_PROCESSES if hard == resource.RLIM_INFINITY else min(hard, MAX_USER_PROCESSES)
    resource.setrlimit(resource.RLIMIT_NPROC, (most, most))


def forbid_aiming_at_supervisor() -> None:
    """Refuse the system calls that signal PID 1 or change its limits or scheduling.

    A user may lower the limits of any of its processes, and gVisor lets it signal PID 1.
    """
    syscalls = AIMED_SYSCALLS.get(os.uname().machine, ())
    load, jump_if_equal, finish = 0x20, 0x15, 0x06
    number_offset, first_argument_offset = 0, 16
    refuse, allow = 0x00050000 | errno.EPERM, 0x7FFF0000
    program = [
        (load, 0, 0, number_offset),
        *((jump_if_equal, len(syscalls) - n, 0, number) for n, number in enumerate(syscalls)),
        (finish, 0, 0, allow),
        (load, 0, 0, first_argument_offset),
        (jump_if_equal, 0, 1, 1),
        (finish, 0, 0, refuse),
        (finish, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    _prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header, 0, 0)


def demote_child() -> None:
    """Give a new child its own session, the lowest priority and the default signal handling."""
    os.setsid()
    # A fork bomb shares the CPU quota with the supervisor, which must still meet its deadlines.
    os.nice(19)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)


def expose_to_memory_killer() -> None:
    """Make the kernel kill this child before the supervisor. Call it just before an exec."""
    # The file is writable only while the process is dumpable.
    _prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
    with open("/proc/self/oom_score_adj", "wb") as score:
        score.write(b"1000")
