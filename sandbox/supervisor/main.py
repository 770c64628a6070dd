"""Answers the host's requests until its stream ends.

Shell commands run one after another, as ordinary sequential code. Whenever that code waits, it runs
the event loop, which serves the host, the programs and the file transfers.
"""

from __future__ import annotations

import json
import os
import time
from collections import deque

from supervisor import facts, hardening, wire
from supervisor.bash import Bash
from supervisor.calls import Call
from supervisor.capture import Pipes
from supervisor.disk import Disk
from supervisor.limits import Limits
from supervisor.loop import NEVER, Loop
from supervisor.ownership import Owners
from supervisor.processes import CANNOT_EXECUTE, Processes
from supervisor.programs import Program
from supervisor.reads import ReadWatcher

# How often the process limit is looked at, while anything runs.
CHECK_INTERVAL = 0.05
# How many times to wait and see whether a command's background jobs are still multiplying.
GROWTH_CHECKS = 8
# The supervisor and bash.
IDLE_PROCESSES = 2


def serve() -> None:
    hardening.protect_supervisor()
    hardening.cap_user_processes()
    try:
        Supervisor().run()
    except (EOFError, ConnectionError):
        os._exit(0)
    raise SystemExit("the sandbox reached the end of its lifetime")


class Supervisor:
    def __init__(self) -> None:
        self.loop = Loop()
        self.host = wire.Connection(self.loop, 0, 1, self._on_frame)
        self.pipes = Pipes(self.loop)
        self.processes = Processes(self.loop)
        self.owners = Owners(self.processes)
        # A queue, with the running command first.
        self.commands: deque[Call] = deque()
        self.programs: dict[int, Program] = {}
        # What happened to other calls' processes, kept for the next result of each kind.
        self.news: dict[str, set[str]] = {"run": set(), "exec": set()}
        self.next_check = NEVER

        self.loop.run_until(lambda: self.commands, NEVER)
        hello = self.commands.popleft()
        settings = hello.request
        self.end_of_life = time.monotonic() + settings["lifetime"]
        found = facts.gather(settings["scratch"])
        entries, sample = facts.sample_case(
            settings["case"], settings["sample"], settings["sample_size"]
        )
        hardening.forbid_aiming_at_supervisor()
        self.limits = Limits(settings["scratch"])
        self.disk = Disk(settings["disk"])
        self.process_limit: int = settings["pids"]
        self.bash = Bash(self.loop, self.pipes, self.processes, self._end, hello)
        self.reads = ReadWatcher(settings["case"] if settings["watch_reads"] else [])
        self.loop.after_poll = self._after_poll
        self.host.queue(hello.id, wire.STDOUT, sample)
        found.update(bash=self.bash.version, case_entries=entries, watching=self.reads.is_working)
        self.host.send(hello.id, wire.RESULT, json.dumps(found).encode())

    def run(self) -> None:
        while self.loop.run_until(lambda: self.commands, self.end_of_life):
            self._run_command(self.commands[0])

    def _on_frame(self, call_id: int, kind: int, payload: bytearray) -> None:
        program = self.programs.get(call_id)
        if kind == wire.RUN:
            timeout, keep = wire.COMMAND.unpack_from(payload)
            command = payload[wire.COMMAND.size :]
            request = {"op": "run", "command": command, "timeout": timeout, "keep": keep}
            self.commands.append(Call(call_id, request))
            self._check_soon()
        elif kind == wire.REQUEST:
            self._on_request(Call(call_id, json.loads(payload)))
        elif kind == wire.CANCEL:
            for call in self._active_calls():
                call.cancelled |= call.id == call_id
        elif program and kind == wire.STDIN:
            program.stdin.add(payload)
        elif program and program.stdout and kind == wire.CREDIT:
            program.stdout.add_credit(*wire.COUNT.unpack(payload))

    def _on_request(self, call: Call) -> None:
        if call.request["op"] == "hello":
            self.commands.append(call)
            return
        self._check_soon()
        if call.request["op"] == "report":
            self._send_result(call)
        elif call.request["op"] == "end":
            self._end(call.request["call"])
            self._send_result(call)
        else:
            self._start_program(call)

    def _check_soon(self) -> None:
        self.next_check = min(self.next_check, time.monotonic() + CHECK_INTERVAL)

    def _after_poll(self) -> float:
        now = time.monotonic()
        if not self.programs and now < self.next_check:
            return self.next_check
        for program in [each for each in self.programs.values() if each.is_over()]:
            self._finish_program(program)
        if now >= self.next_check:
            self._check_process_limit()
            self._check_disk()
            self.reads.collect()
            is_busy = self._active_calls() or self.limits.processes.read() > IDLE_PROCESSES
            self.next_check = now + CHECK_INTERVAL if is_busy else NEVER
        return min([self.next_check, *(each.call.deadline for each in self.programs.values())])

    def _run_command(self, call: Call) -> None:
        for _ in range(2):
            try:
                self.bash.run(call)
                break
            except BlockingIOError as error:
                self._cannot_start(call, error)
        self._let_jobs_settle(call)
        self._check_limits(call)
        # Nobody reads the result of a cancelled call, so its news waits for the next.
        if not call.cancelled and self.bash.report_restart():
            call.notices.add("restarted")
        self.commands.popleft()
        self._send_result(call)
        self.bash.get_ready()

    def _start_program(self, call: Call) -> None:
        for _ in range(2):
            try:
                program = Program(call, self.loop, self.pipes, self.processes, self.host)
            except OSError as error:
                self._cannot_start(call, error)
            else:
                self.programs[call.id] = program
                self.owners.sessions[program.child.pid] = call.id
                return
        call.notices.add("pids")
        self._send_result(call)

    def _cannot_start(self, call: Call, error: OSError) -> None:
        """Record a failed fork, and make room for another try. Nothing of the call has run."""
        call.status, call.errno = CANNOT_EXECUTE, error.errno or 0
        self._check_process_limit()

    def _finish_program(self, program: Program) -> None:
        call = program.call
        call.status = program.child.status
        if call.status is None or call.cancelled:
            self._end(call.id)
        program.close()
        self._check_limits(call)
        del self.programs[call.id]
        self.owners.sessions.pop(program.child.pid, None)
        self._send_result(call)

    def _send_result(self, call: Call) -> None:
        news = self.news.get(call.request["op"])
        if news and not call.cancelled:
            call.notices |= news
            news.clear()
        opened, is_whole = self.reads.take()
        self.host.queue(call.id, wire.OPENED, opened + b"\0" if opened else b"")
        call.send_result(self.host, is_whole)

    def _active_calls(self) -> list[Call]:
        return [*self.commands, *(program.call for program in self.programs.values())]

    def _end(self, call_id: int) -> None:
        if self.owners.end({call_id}):
            self._announce("unowned_ended")

    def _announce(self, notice: str) -> None:
        for news in self.news.values():
            news.add(notice)

    def _check_limits(self, finished: Call) -> None:
        self._check_process_limit()
        self._check_disk()
        if self.limits.memory_kills.rose():
            # All calls share the memory, and any of them may have lost a process.
            for call in self._active_calls():
                call.notices.add("memory")
        if self.limits.met_scratch_limit(failed=finished.status != 0):
            finished.notices.add("scratch")

    def _check_disk(self) -> None:
        """If the workspace has outgrown its limit, end everything that could be writing."""
        if not self.disk.grew_past_limit():
            return
        is_shell_busy = any(call.status is None for call in self.commands)
        self.owners.end(self.owners.count_threads(), spare=0 if is_shell_busy else self.bash.pid)
        self._announce("disk")

    def _check_process_limit(self) -> None:
        """If a fork was refused, end whoever holds a large share of the processes."""
        if not self.limits.refused_forks.rose():
            return
        counts = self.owners.count_threads()
        active = {call.id: call for call in self._active_calls()}
        groups = [{max(counts, key=counts.__getitem__)}] if counts else []
        groups.append(counts.keys() - active.keys())
        share = self.process_limit / 3
        culprits = next((g for g in groups if sum(map(counts.__getitem__, g)) >= share), None)
        if culprits is None:
            for call in active.values():
                call.notices.add("pids")
            return
        blamed = [active[call_id] for call_id in culprits & active.keys()]
        is_shell_blamed = any(call.request["op"] == "run" for call in blamed)
        if self.owners.end(culprits, spare=0 if is_shell_blamed else self.bash.pid):
            self._announce("unowned_ended")
        self.limits.refused_forks.rose()
        if not blamed:
            self._announce("background_ended")
        for call in blamed:
            call.notices.add("pids_ended")
            if not is_shell_blamed:
                self.news["run"].add("program_ended")

    def _let_jobs_settle(self, call: Call) -> None:
        """Wait while background jobs multiply, so that a fork bomb's own result reports it."""
        if call.status is None or (call.stdout.ended and call.stderr.ended):
            return
        self.limits.processes.rose()
        for _ in range(GROWTH_CHECKS):
            self.loop.run_until(lambda: False, time.monotonic() + 0.025)
            if not self.limits.processes.rose():
                return
