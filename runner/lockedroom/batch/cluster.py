"""The same runs, on a Ray cluster. Ray places them, and runs again those of a node that dies."""

import dataclasses
import io
import json
import logging
import os
import sys
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from lockedroom.batch.folder import TRACES
from lockedroom.batch.worker import RunRequest, RunResult, describe, prepared
from lockedroom.cases import Case, open_case
from lockedroom.cases.opening import DIRECTORY_KIND
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError, SandboxError
from lockedroom.common.settings import SandboxSettings, show_size
from lockedroom.models.rate_limit import RateLimiter, SharedRateLimiter, Stopped
from lockedroom.models.spending import Spending
from lockedroom.records.turns import Usage
from lockedroom.verdicts.schema import load_schema

MAX_CASE = 2 << 30
# A run mostly waits for its model.
CPUS_PER_RUN = 0.25
# The one node that the cluster cannot outlive.
ON_HEAD_NODE = {"node:__internal_head__": 0.001}


@dataclasses.dataclass(frozen=True)
class PackedCase:
    """A case, for a machine that shares no disk with this one."""

    files: bytes
    details: dict[str, Any]


class ActorRateLimiter:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def delay(self) -> float:
        try:
            return float(ray.get(self._actor.delay.remote()))
        except Stopped:
            raise Stopped from None

    def charge(self, usage: Usage) -> None:
        ray.get(self._actor.charge.remote(usage))

    def hold(self, seconds: float) -> None:
        ray.get(self._actor.hold.remote(seconds))

    def stop(self, reason: str) -> None:
        ray.get(self._actor.stop.remote(reason))

    def stopped(self) -> str | None:
        reason: str | None = ray.get(self._actor.stopped.remote())
        return reason


@contextmanager
def joined(address: str, spending: Spending) -> Iterator[RateLimiter]:
    """Connect to the cluster, and yield a limiter that its nodes share."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SandboxError(f"Cannot join Ray at {address}: {error} Check `ray status`.") from None
    try:
        shared = ray.remote(SharedRateLimiter).options(num_cpus=0, resources=ON_HEAD_NODE)
        limiter = ActorRateLimiter(shared.remote(spending))
        # Ray prints its news of dead nodes to stdout, which belongs to --json.
        with redirect_stdout(sys.stderr):
            yield limiter
    except RayError as error:
        raise SandboxError(f"The Ray cluster failed: {error} The same command resumes.") from None
    finally:
        ray.shutdown()


def dispatch(
    requests: Sequence[RunRequest],
    cases: Mapping[str, Case],
    folder: Path,
    jobs: int,
    limiter: RateLimiter,
) -> Iterator[RunResult]:
    """Keep `jobs` runs going on the cluster, and yield each one's result as it ends."""
    whole = {request.case for request in requests if not request.part}
    packed_cases = {name: ray.put(_pack(cases[name])) for name in whole}
    task: Any = ray.remote(num_cpus=CPUS_PER_RUN, max_retries=3)(_perform_here)
    task = task.options(scheduling_strategy="SPREAD")

    def submit(request: RunRequest) -> Any:
        path = folder / request.trace
        earlier = path.read_bytes() if path.exists() else b""
        if not request.part:
            return task.remote(request, packed_cases[request.case], earlier, limiter)
        with request.open(cases[request.case]) as part:
            packed = _pack(part)
        return task.remote(dataclasses.replace(request, part=None), packed, earlier, limiter)

    waiting = list(reversed(requests))
    running: dict[Any, RunRequest] = {}
    (folder / TRACES).mkdir(exist_ok=True)
    while True:
        while waiting and len(running) < jobs and not limiter.stopped():
            request = waiting.pop()
            try:
                running[submit(request)] = request
            except InputError as error:
                yield describe(request, None, error)
        if not running:
            return
        (finished,), _ = ray.wait(list(running))
        request = running.pop(finished)
        try:
            result, trace = ray.get(finished)
        except RayError as error:
            result, trace = describe(request, None, error), b""
        if trace:
            draft = (folder / request.trace).with_suffix(".draft")
            draft.touch(0o600)
            draft.write_bytes(trace)
            draft.replace(folder / request.trace)
        yield result


def _pack(case: Case) -> PackedCase:
    if case.identity.size > MAX_CASE:
        raise InputError(f"--ray takes cases of up to {show_size(MAX_CASE)}. Use --exclude.")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(case.root, ".")
    details = {name: getattr(case, name) for name in ("identity", "manifest", "bundled")}
    schema = load_schema(case.schema_path).original if case.schema_path else None
    return PackedCase(packed.getvalue(), details | {"schema": schema})


def _perform_here(
    request: RunRequest, packed_case: PackedCase, earlier: bytes, limiter: RateLimiter
) -> tuple[RunResult, bytes]:
    directory = RunDirectory.create(DIRECTORY_KIND)
    try:
        (directory.path / "case.tar").write_bytes(packed_case.files)
        trace = directory.path / request.trace
        trace.parent.mkdir()
        if earlier:
            trace.write_bytes(earlier)
        details = dict(packed_case.details)
        schema = details.pop("schema")
        if schema:
            details["schema_path"] = directory.path / "schema.json"
            details["schema_path"].write_text(json.dumps(schema))
        # What should stay out was left out before it was packed.
        with open_case(directory.path / "case.tar", SandboxSettings(include_secrets=True)) as case:
            shown = dataclasses.replace(case, **details)
            with prepared(request, shown, directory.path, limiter) as perform:
                result = perform()
        return result, trace.read_bytes() if trace.exists() else b""
    finally:
        directory.release()
