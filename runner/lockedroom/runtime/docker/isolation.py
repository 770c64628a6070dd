"""Judging the isolation, from what the engine says and from what the supervisor sees."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from lockedroom.common.settings import (
    CONTROL_FOLDER,
    WORKSPACE,
    LimitName,
    SandboxSettings,
    show_size,
)
from lockedroom.records.environment import Check
from lockedroom.runtime.base import IsolationBroken
from lockedroom.runtime.docker.policy import CPU_PERIOD, NOBODY
from lockedroom.runtime.docker.refusals import limit_remedy

ALSO_WRITABLE = {CONTROL_FOLDER, "/dev/shm"}
# Sizes are rounded to whole pages, and these are the largest in use.
PAGE = 64 << 10
_ENGINE_FAULT = "The engine or its runtime ignored this setting. Check their configuration."


class Facts(BaseModel):
    """The supervisor's view, taken before any command has run."""

    model_config = ConfigDict(strict=True)

    python: str
    bash: str
    ids: list[int]
    capabilities: int
    no_new_privileges: bool
    seccomp: bool
    mounts: list[str]
    read_only: list[str]
    writable: list[str]
    interfaces: list[str]
    cgroup: dict[str, int | None]
    has_swap: bool
    scratch: list[int]
    watching: bool
    case_entries: list[int]


def judge(
    facts: Facts,
    described: dict[str, Any],
    settings: SandboxSettings,
    case_folders: list[str],
    *,
    gvisor: bool,
    rootless: bool,
) -> list[Check]:
    """Check each promise. `described` is the engine's inspection of the container."""
    runtime = described["HostConfig"].get("Runtime")
    remedy = "Podman takes its runtime from containers.conf, and not from a request."
    as_asked = promise(
        "runtime", runtime == settings.runtime, str(runtime), "not the one asked for", remedy
    )
    return [
        *([as_asked] if settings.runtime else []),
        *_confinement(facts, described, settings, case_folders, gvisor),
        *_limits(facts, described["HostConfig"], settings, gvisor, rootless),
    ]


def require(checks: list[Check], warnings: list[str]) -> None:
    broken = [f"  {c.name}: {c.seen}. {c.remedy}" for c in checks if c.status == "broken"]
    if broken:
        said = [f"  The engine warned: {warning}" for warning in warnings]
        raise IsolationBroken("\n".join(["The sandbox is not isolated:", *broken, *said]), checks)


def promise(name: str, held: bool, good: str, bad: str, remedy: str = _ENGINE_FAULT) -> Check:
    if held:
        return Check(name=name, status="held", seen=good)
    return Check(name=name, status="broken", seen=bad, remedy=remedy)


def _confinement(
    facts: Facts,
    described: dict[str, Any],
    settings: SandboxSettings,
    case_folders: list[str],
    gvisor: bool,
) -> list[Check]:
    host = described["HostConfig"]
    options = host.get("SecurityOpt") or []
    beyond_loopback = sorted(set(facts.interfaces) - {"lo"})
    stray = sorted(set(facts.writable) - {*settings.scratch_folders, *ALSO_WRITABLE})
    below_case = [
        point for point in facts.mounts if point.startswith(tuple(f"{f}/" for f in case_folders))
    ]
    own_volume = ("volume", WORKSPACE) if settings.workspace_disk else None
    shared = [
        m
        for m in described["Mounts"]
        if m["Type"] != "tmpfs" and (m["Type"], m["Destination"]) != own_volume
    ]
    return [
        promise(
            "user",
            set(facts.ids) == {NOBODY},
            f"uid and gid {NOBODY}, no other groups",
            f"runs with the ids {sorted(set(facts.ids))}",
        ),
        promise(
            "capabilities",
            facts.capabilities == 0 and not host["Privileged"],
            "none, in any set",
            "some are held",
        ),
        promise(
            "no new privileges",
            # gVisor always behaves as if the flag were set, and does not show it.
            (facts.no_new_privileges or gvisor) and any("no-new-priv" in each for each in options),
            "set",
            "not set",
        ),
        promise(
            "seccomp",
            facts.seccomp or gvisor,
            "gVisor's kernel takes the system calls" if gvisor else "a filter is in force",
            "no filter is in force",
            "Remove the `unconfined` seccomp profile from daemon.json or containers.conf.",
        ),
        promise(
            "network",
            not beyond_loopback and host["NetworkMode"] == "none",
            "loopback only",
            f"mode {host['NetworkMode']}, with interfaces {beyond_loopback}",
        ),
        promise(
            "read-only root",
            "/" in facts.read_only and host["ReadonlyRootfs"] and not stray,
            "only scratch space is writable",
            f"writable: {', '.join(stray) or '/'}",
        ),
        promise(
            "read-only case",
            set(case_folders) <= set(facts.read_only)
            and not below_case
            and {m["Destination"]: m["RW"] for m in shared} == dict.fromkeys(case_folders, False),
            "nothing else is mounted from outside, or below it",
            "it is writable, or something else is mounted",
        ),
    ]


def _limits(
    facts: Facts, host: dict[str, Any], settings: SandboxSettings, gvisor: bool, rootless: bool
) -> list[Check]:
    def within(found: int | None, most: float) -> bool:
        return found is not None and 0 < found <= most

    def in_force(engine_key: str, cgroup_key: str, most: float) -> bool:
        # gVisor hides the host's cgroups. An engine that cannot apply a limit drops it from here.
        inside = gvisor or within(facts.cgroup.get(cgroup_key), most)
        return inside and within(host.get(engine_key), most)

    no_swap = (
        facts.cgroup.get("swap") == 0
        or within(facts.cgroup.get("memory_and_swap"), settings.memory)
        or (host.get("MemorySwap") == settings.memory if gvisor else not facts.has_swap)
    )
    folders = settings.memory_folders
    by = ", by the engine's word" if gvisor else ""
    limits: dict[LimitName, tuple[bool, str]] = {
        "memory": (
            in_force("Memory", "memory", settings.memory) and no_swap,
            f"{show_size(settings.memory)}, no swap{by}",
        ),
        "cpus": (
            in_force("CpuQuota", "cpu_quota", round(settings.cpus * CPU_PERIOD)),
            f"{settings.cpus:g}{by}",
        ),
        "pids": (in_force("PidsLimit", "pids", settings.pids), f"{settings.pids}{by}"),
        "scratch": (
            len(facts.scratch) == len(folders)
            and all(within(size, settings.scratch + PAGE) for size in facts.scratch),
            f"{show_size(settings.scratch)} in each of {' and '.join(folders)}",
        ),
    }
    checks = []
    for name, (held, limit) in limits.items():
        remedy = limit_remedy(name, rootless=rootless)
        check = promise(f"{name} limit", held, limit, "not in force", remedy)
        if not held and name in settings.waive_limit:
            check = Check(name=check.name, status="waived", seen=check.seen)
        checks.append(check)
    return checks
