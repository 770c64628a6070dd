"""Creating and removing a sandbox's container and volume, and those that dead runs left."""

import hashlib
import socket
import tarfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound

from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.common.settings import WORKSPACE, LimitName, SandboxSettings
from lockedroom.runtime.docker import refusals
from lockedroom.runtime.docker.channel import bootstrap
from lockedroom.runtime.docker.engine import ENGINE_FAILURES, Engine, engine_errors, reason
from lockedroom.runtime.docker.image import Image
from lockedroom.runtime.docker.policy import LABEL, NOBODY, container_policy
from lockedroom.runtime.docker.stream import Stream

REMOVAL_TIMEOUT = 10
# How Docker and Podman answer a removal while their own is under way.
_BEING_REMOVED = (HTTPStatus.CONFLICT, HTTPStatus.INTERNAL_SERVER_ERROR)


class Container:
    """A container and its volume, labelled with their run's id. `remove` is always safe to call."""

    def __init__(self, engine: Engine, image: Image, settings: SandboxSettings) -> None:
        self._engine = engine
        self._api = engine.api
        self._image = image
        self._settings = settings
        kind = "engine-" + hashlib.sha256(engine.address.encode()).hexdigest()[:12]
        for dead in RunDirectory.abandoned(kind):
            self._remove_labelled(dead)
        self._directory = RunDirectory.create(kind)
        self._attachment = ExitStack()
        self._has_volume = False
        self._refused_limits: set[LimitName] = set()
        self.id = ""
        self.warnings: list[str] = []

    def start(self, folders: Mapping[str, Path], *, copy: bool) -> Stream:
        with engine_errors("copy the case"):
            mounts = {
                path: self._copy_to_volume(root, path) if copy else _bind(root)
                for path, root in folders.items()
            }
        with engine_errors("start the container"):
            try:
                while (connection := self._launch(mounts)) is None:
                    log.info(f"starting again without {', '.join(sorted(self._refused_limits))}")
            except APIError as error:
                said, binds = reason(error), {} if copy else folders
                known = refusals.explain(
                    said, self._engine, self._settings, self._image.name, binds
                )
                if known:
                    raise known from error
                raise
        log.debug(f"container started: id={self.id[:12]} copy={copy}")
        return Stream(connection)

    def inspect(self) -> dict[str, Any]:
        with engine_errors("describe the container"):
            return dict(self._api.inspect_container(self.id))

    def ran_out_of_memory(self) -> bool:
        """Whether the kernel killed something here for memory just now. It may be gone by now."""
        with suppress(*ENGINE_FAILURES, ValueError):
            now = datetime.fromisoformat(self._api.info()["SystemTime"]).timestamp()
            filters = {"container": self.id, "event": "oom"}
            with closing(self._api.events(int(now) - 3, int(now) + 1, filters)) as events:
                return any(events)
        return False

    def remove(self) -> None:
        self._attachment.close()
        if self.id and not self._has_volume:
            with suppress(*ENGINE_FAILURES):
                self._remove_container(self.id)
                self._directory.release()
                return
        self._remove_labelled(self._directory)

    def _launch(self, mounts: dict[str, dict[str, Any]]) -> socket.socket | None:
        """Create and start it. Return None if a waived limit was refused, and is now left out."""
        try:
            created = self._create(self._policy(mounts))
            self.id, self.warnings = created["Id"], created.get("Warnings") or []
            if self._settings.workspace_disk:
                self._give_workspace_to_user()
            connection = self._attachment.enter_context(self._api.attached(self.id))
            self._api.start(self.id)
        except APIError as error:
            limit = refusals.refused_limit(reason(error))
            if limit is None or limit not in set(self._settings.waive_limit) - self._refused_limits:
                raise
            self._refused_limits.add(limit)
            self._attachment.close()
            if self.id:
                self._remove_container(self.id)
                self.id = ""
            return None
        return connection

    def _policy(self, case_mounts: dict[str, dict[str, Any]]) -> dict[str, Any]:
        return container_policy(
            self._settings,
            run_id=self._directory.id,
            image=self._image.id,
            image_volumes=self._image.volumes,
            case_mounts=case_mounts,
            bootstrap=bootstrap(),
            engine=self._engine,
            without=self._refused_limits,
        )

    def _create(self, policy: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._api.create_container_from_config(policy))  # type: ignore[no-untyped-call]
        except APIError as error:
            runtime, known = self._settings.runtime, self._engine.info.get("Runtimes") or {}
            if runtime and runtime not in known:
                raise InputError(
                    f"The engine has no runtime '{runtime}'. Register it in the engine's "
                    f"daemon.json, or pass one of: {', '.join(known)}."
                ) from error
            raise

    def _copy_to_volume(self, root: Path, path: str) -> dict[str, Any]:
        """Fill a volume, through a container that mounts it writable and never runs."""
        self._has_volume = True
        name = f"lockedroom-{self._directory.id}{path.replace('/', '-')}"
        self._api.create_volume(name, labels={LABEL: self._directory.id})
        mount = {"Type": "volume", "Source": name, "VolumeOptions": {"NoCopy": True}}
        policy = self._policy({path: mount})
        policy["HostConfig"]["Mounts"][0]["ReadOnly"] = False
        loader = self._create(policy)["Id"]
        self._api.put_archive(loader, path, tar_stream(root))
        self._remove_container(loader)
        return mount

    def _give_workspace_to_user(self) -> None:
        """Change the owner of the new volume, through a container that never runs."""
        mounts = self._api.inspect_container(self.id)["Mounts"]
        name = next(each["Name"] for each in mounts if each["Destination"] == WORKSPACE)
        policy = self._policy({})
        # The engine changes a mount point only through its parent, which must then be writable.
        policy["HostConfig"] |= {"ReadonlyRootfs": False, "AutoRemove": False}
        policy["HostConfig"]["Mounts"][0]["Source"] = name
        folder = tarfile.TarInfo(WORKSPACE.lstrip("/"))
        folder.type, folder.mode, folder.uid, folder.gid = tarfile.DIRTYPE, 0o755, NOBODY, NOBODY
        loader = self._create(policy)["Id"]
        try:
            self._api.put_archive(loader, "/", folder.tobuf() + bytes(2 * tarfile.BLOCKSIZE))
        finally:
            self._api.remove_container(loader, force=True)

    def _remove_labelled(self, directory: RunDirectory) -> None:
        labelled: dict[str, Any] = {"label": f"{LABEL}={directory.id}"}
        try:
            for container in self._api.containers(all=True, filters=labelled):
                self._remove_container(container["Id"])
            for volume in self._api.volumes(labelled).get("Volumes") or ():
                with suppress(NotFound):
                    self._api.remove_volume(volume["Name"])
        except ENGINE_FAILURES as error:
            log.info(f"run {directory.id} is left for the next one to remove: {reason(error)}")
            directory.abandon()
        else:
            directory.release()

    def _remove_container(self, container: str) -> None:
        """Return once it is gone. The engine may be removing it too, since its stream has ended."""
        deadline = time.monotonic() + REMOVAL_TIMEOUT
        while True:
            try:
                self._api.remove_container(container, v=True, force=True)
                return
            except NotFound:
                return
            except APIError as error:
                racing = error.status_code in _BEING_REMOVED
                if not racing or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def _bind(root: Path) -> dict[str, Any]:
    # Older engines leave mounts below a read-only bind writable, so none is carried along.
    return {"Type": "bind", "Source": str(root), "BindOptions": {"NonRecursive": True}}


def tar_stream(root: Path) -> Iterator[bytes]:
    """Yield a tar of `root` a block at a time, which tarfile cannot do for an HTTP body."""
    pending = list(root.iterdir())
    while pending:
        path = pending.pop()
        status = path.lstat()
        member = tarfile.TarInfo(str(path.relative_to(root)))
        member.mode, member.mtime = status.st_mode & 0o755, int(status.st_mtime)
        if path.is_symlink():
            member.type, member.linkname = tarfile.SYMTYPE, str(path.readlink())
        elif path.is_dir():
            member.type = tarfile.DIRTYPE
            pending.extend(path.iterdir())
        elif path.is_file():
            member.size = status.st_size
        else:
            continue
        yield member.tobuf(tarfile.GNU_FORMAT)
        if member.size:
            yield from _blocks(path, member.size)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        left = size
        while left:
            block = file.read(min(left, 1 << 20))
            if not block:
                raise InputError(f"{path} shrank while it was copied. Try again.")
            left -= len(block)
            yield block if left else block + bytes(-size % tarfile.BLOCKSIZE)
