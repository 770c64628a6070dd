"""Answers the host's requests, one at a time, until its stream ends."""

from __future__ import annotations

import os
import time

from supervisor import facts, hardening, programs, wire
from supervisor.bash import Bash
from supervisor.capture import Capture
from supervisor.gauges import Gauges
from supervisor.processes import HOST, Interrupted, Outcome, Processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TO_HOST = 1
# How many times to wait and see whether a command's background jobs are still multiplying.
GROWTH_CHECKS = 8


def serve() -> None:
    hardening.protect_supervisor()
    try:
        hello, _ = wire.receive(HOST)
        end_of_life = time.monotonic() + hello["lifetime"]
        supervisor = Supervisor(hello)
        while supervisor.processes.wait_for_host(end_of_life):
            supervisor.answer(*wire.receive(HOST))
    except (EOFError, BrokenPipeError, Interrupted):
        os._exit(0)
    raise SystemExit("the sandbox reached the end of its lifetime")


class Supervisor:
    def __init__(self, hello: dict[str, Any]) -> None:
        self.env: dict[str, str] = hello["env"]
        found = facts.gather(hello["scratch"])
        entries, sample = facts.sample_case(hello["case"], hello["sample"], hello["sample_size"])
        hardening.forbid_aiming_at_supervisor()
        self.processes = Processes()
        self.gauges = Gauges(hello["scratch"])
        self.scratch_is_full = False
        self.bash = Bash(self.processes, self._find_bash(), self.env, hello["case"])
        found.update(id=hello["id"], bash=self.bash.version, case_entries=entries)
        wire.send(TO_HOST, found, sample)

    def answer(self, request: dict[str, Any], payload: bytearray) -> None:
        if request["op"] == "cancel":
            return
        met = self._clear_process_flood()
        cancelled = False
        try:
            outcome = self._perform(request, payload)
            self._let_jobs_settle(outcome)
        except Interrupted:
            self.processes.kill_all()
            outcome, cancelled = Outcome(None, Capture(-1, 0), Capture(-1, 0)), True
        met |= self._clear_process_flood()
        if self.gauges.memory_kills.rose():
            met.add("memory")
        was_full, self.scratch_is_full = self.scratch_is_full, self.gauges.scratch_is_full()
        if self.scratch_is_full and (outcome.status != 0 or not was_full):
            met.add("scratch")
        stdout, stderr = outcome.stdout.kept(), outcome.stderr.kept()
        reply = {
            "id": request["id"],
            "status": outcome.status,
            "stdout_kept": len(stdout),
            "stdout_total": outcome.stdout.total,
            "stderr_total": outcome.stderr.total,
            "cancelled": cancelled,
            "limits_met": sorted(met),
            "restarted": request["op"] == "run" and (self.bash.admit_loss() or outcome.restarted),
        }
        wire.send(TO_HOST, reply, stdout + stderr)
        self.bash.get_ready()

    def _perform(self, request: dict[str, Any], payload: bytearray) -> Outcome:
        op, timeout, keep = request["op"], request["timeout"], request["keep"]

        def job() -> int:
            if op == "read":
                return programs.read_file(request["path"], request["offset"], request["size"])
            if op == "write":
                return programs.write_file(request["path"], payload, request["append"])
            return programs.execute(request["argv"], request["cwd"], {**self.env, **request["env"]})

        def attempt() -> Outcome:
            if op == "run":
                return self.bash.run(payload, timeout, keep)
            stdin = payload if op == "spawn" else bytearray()
            return programs.run(self.processes, job, stdin, timeout, keep)

        try:
            return attempt()
        except (BlockingIOError, MemoryError):
            # The fork failed, so nothing has run yet: background jobs hold every process slot.
            self.processes.kill_all()
            return attempt()

    def _let_jobs_settle(self, outcome: Outcome) -> None:
        """A fork bomb returns at once. Wait, so that it is blamed on the command that set it."""
        if outcome.stdout.ended and outcome.stderr.ended:
            return
        self.gauges.process_count.rose()
        for _ in range(GROWTH_CHECKS):
            self.processes.wait(lambda: False, time.monotonic() + 0.025)
            if not self.gauges.process_count.rose():
                return

    def _clear_process_flood(self) -> set[str]:
        if not self.gauges.refused_forks.rose():
            return set()
        self.processes.kill_all()
        self.gauges.refused_forks.rose()
        return {"pids"}

    def _find_bash(self) -> str:
        for folder in self.env["PATH"].split(":"):
            if os.access(os.path.join(folder, "bash"), os.X_OK):
                return os.path.join(folder, "bash")
        raise SystemExit("the image has no bash on its PATH")
