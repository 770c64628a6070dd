"""The same runs, on a Ray cluster. Ray places them, and runs again those of a node that dies."""

import dataclasses
import io
import itertools
import json
import logging
import os
import sys
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from lockedroom.cases import Case, open_case
from lockedroom.cases.opening import LEASE_KIND
from lockedroom.errors import InputError, SandboxError
from lockedroom.experiments.evaluation.store import Result
from lockedroom.experiments.evaluation.worker import Order, describe, perform
from lockedroom.leases import Lease
from lockedroom.models.pacing import Pacer, SharedPacer, Stopped
from lockedroom.settings import SandboxSettings, show_size
from lockedroom.verdicts.forms import load_form

MAX_CASE = 2 << 30
# A run mostly waits for its model.
CPUS_PER_RUN = 0.25
# The one node that the cluster cannot outlive.
ON_HEAD_NODE = {"node:__internal_head__": 0.001}


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A case, for a machine that shares no disk with this one."""

    files: bytes
    details: dict[str, Any]


class ActorPacer:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def delay(self) -> float:
        try:
            return float(ray.get(self._actor.delay.remote()))
        except Stopped:
            raise Stopped from None

    def report(self, *, tokens: int = 0, hold: float = 0) -> None:
        ray.get(self._actor.report.remote(tokens=tokens, hold=hold))

    def stop(self, reason: str) -> None:
        ray.get(self._actor.stop.remote(reason))

    def stopped(self) -> str | None:
        reason: str | None = ray.get(self._actor.stopped.remote())
        return reason


@contextmanager
def on_cluster(
    address: str,
    orders: list[Order],
    cases: Mapping[str, Case],
    folder: Path,
    jobs: int,
    tokens: int | None,
) -> Iterator[tuple[Pacer, Iterator[Result | None]]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SandboxError(f"Cannot join Ray at {address}: {error} Check `ray status`.") from None
    try:
        actor = ray.remote(SharedPacer).options(num_cpus=0, resources=ON_HEAD_NODE).remote(tokens)
        pacer = ActorPacer(actor)
        # Ray prints its news of dead nodes to stdout, which belongs to --json.
        with redirect_stdout(sys.stderr):
            yield pacer, _dispatch(orders, cases, folder, jobs, pacer)
    except RayError as error:
        raise SandboxError(f"The Ray cluster failed: {error} The same command resumes.") from None
    finally:
        ray.shutdown()


def _dispatch(
    orders: list[Order], cases: Mapping[str, Case], folder: Path, jobs: int, pacer: Pacer
) -> Iterator[Result | None]:
    parcels = {name: ray.put(_pack(case)) for name, case in cases.items()}
    task: Any = ray.remote(num_cpus=CPUS_PER_RUN, max_retries=3)(_perform_here)
    task = task.options(scheduling_strategy="SPREAD")
    waiting = iter(orders)
    running: dict[Any, Order] = {}
    (folder / "traces").mkdir(exist_ok=True)
    while True:
        for order in itertools.islice(waiting, 0 if pacer.stopped() else jobs - len(running)):
            path = folder / order.trace
            earlier = path.read_bytes() if path.exists() else b""
            running[task.remote(order, parcels[order.job.case], earlier, pacer)] = order
        if not running:
            return
        (finished,), _ = ray.wait(list(running))
        order = running.pop(finished)
        try:
            result, trace = ray.get(finished)
        except RayError as error:
            result, trace = describe(order, cases[order.job.case], None, error), b""
        if trace:
            draft = (folder / order.trace).with_suffix(".draft")
            draft.touch(0o600)
            draft.write_bytes(trace)
            draft.replace(folder / order.trace)
        yield result


def _pack(case: Case) -> Parcel:
    if case.identity.size > MAX_CASE:
        raise InputError(f"--ray takes cases of up to {show_size(MAX_CASE)}. Use --exclude.")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(case.root, ".")
    details = {name: getattr(case, name) for name in ("identity", "manifest", "bundled")}
    schema = load_form(case.schema_path).schema if case.schema_path else None
    return Parcel(packed.getvalue(), details | {"schema": schema})


def _perform_here(
    order: Order, parcel: Parcel, earlier: bytes, pacer: Pacer
) -> tuple[Result | None, bytes]:
    lease = Lease.take(LEASE_KIND)
    try:
        (lease.path / "case.tar").write_bytes(parcel.files)
        trace = lease.path / order.trace
        trace.parent.mkdir()
        if earlier:
            trace.write_bytes(earlier)
        details = dict(parcel.details)
        schema = details.pop("schema")
        if schema:
            details["schema_path"] = lease.path / "schema.json"
            details["schema_path"].write_text(json.dumps(schema))
        # What should stay out was left out before it was packed.
        with open_case(lease.path / "case.tar", SandboxSettings(include_secrets=True)) as case:
            result = perform(order, dataclasses.replace(case, **details), lease.path, pacer)
        return result, trace.read_bytes() if trace.exists() else b""
    finally:
        lease.release()
