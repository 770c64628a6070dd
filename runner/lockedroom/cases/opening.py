"""Opening a bundled case, a folder, an archive or a file as a `Case`."""

import os
from pathlib import Path

from lockedroom.cases import archives
from lockedroom.cases.case import Case
from lockedroom.cases.databases import write_ahead_log
from lockedroom.cases.exclusions import Exclusions
from lockedroom.cases.manifest import MANIFEST_NAME, Manifest, load_manifest
from lockedroom.cases.screened import screened_copy, warn_of_left_out
from lockedroom.cases.staging import copy_file, describe_copy, make_folder, require_disk
from lockedroom.common import bundled
from lockedroom.common.directories import RunDirectory
from lockedroom.common.errors import InputError, suggest
from lockedroom.common.logs import log
from lockedroom.common.settings import CASE_FILES, SandboxSettings
from lockedroom.records.environment import CaseIdentity

CaseSource = str | os.PathLike[str]

DIRECTORY_KIND = "cases"
MAX_LEFT_OUT_RECORDED = 100


def open_case(source: CaseSource, settings: SandboxSettings, *, stands_in: bool = False) -> Case:
    """Open a case. Closing it removes any copy that was made. Raises InputError.

    `stands_in` says that it is the workspace, for want of a case, and so lacks what git ignores.
    """
    path, is_bundled = _locate(source)
    directory = _new_directory()
    try:
        return _open(path, is_bundled, settings, directory, stands_in)
    except BaseException as error:
        directory.release()
        if isinstance(error, OSError):
            raise InputError(f"Cannot open {error.filename or path}: {error.strerror}.") from error
        raise


def empty_case() -> Case:
    """Return a case with no files, for a sandbox that is given none."""
    directory = _new_directory()
    make_folder(directory.path / "files")
    identity = CaseIdentity(name="empty", source="", files=0, size=0, digest="")
    return Case(identity, directory.path / "files", None, None, None, False, directory)


def _new_directory() -> RunDirectory:
    for dead in RunDirectory.abandoned(DIRECTORY_KIND):
        dead.release()
    return RunDirectory.create(DIRECTORY_KIND)


def _locate(source: CaseSource) -> tuple[Path, bool]:
    """Return the path, and whether it is a bundled case. `./name` always means the path."""
    name = os.fspath(source)
    known = bundled.case_names()
    if isinstance(source, str) and name in known:
        return bundled.CASES / name, True
    path = Path(os.path.expanduser(name))
    if not name or not os.path.exists(path):
        has_siblings = path.name and os.path.isdir(path.parent)
        siblings = [str(near) for near in path.parent.glob("[!.]*")] if has_siblings else []
        choices = siblings if "/" in name and siblings else [*known, *siblings]
        raise InputError(f"There is no case or file named '{name}'. {suggest(name, choices)}")
    path = path.resolve()
    if path.name == MANIFEST_NAME:
        path = path.parent
    return path, path.parent == bundled.CASES


def _open(
    path: Path,
    is_bundled: bool,
    settings: SandboxSettings,
    directory: RunDirectory,
    stands_in: bool,
) -> Case:
    folder, left_out = _as_folder(path, directory.path / "unpacked", settings)
    manifest, schema_path, globs = None, None, list(settings.exclude)
    if (folder / MANIFEST_NAME).is_file():
        manifest = load_manifest(_inside(folder, MANIFEST_NAME))
        schema_path = _schema_path(folder, manifest)
        globs += manifest.exclude
        if (folder / "files").is_dir():
            folder = _inside(folder, "files")
    warn_of_left_out(left_out)
    exclusions = Exclusions(globs, settings.include_secrets)
    copy = screened_copy(
        folder,
        directory.path / "files",
        exclusions,
        search=not (settings.include_secrets or is_bundled),
        skip_ignored=stands_in and not settings.include_ignored,
        is_ours=folder.is_relative_to(directory.path),
        rename=True,
    )
    # A workspace gives the same notes when it is copied.
    if not stands_in:
        copy.warn()
    for reason, paths in copy.left_out.items():
        left_out.setdefault(reason, []).extend(paths)
    contents = describe_copy(copy.root)
    for index, glob in enumerate(globs):
        if index not in exclusions.matched_globs and not settings.workspace:
            log.warning(f"Excluding {glob} matched nothing. Paths start at {CASE_FILES}.")
    if not contents.files:
        cause = "Every file was left out of" if left_out else "There are no files in"
        raise InputError(f"{cause} {path}. Name a folder, archive or file with something to read.")
    identity = CaseIdentity(
        name=path.name,
        source=path.name if is_bundled else str(path),
        files=contents.files,
        size=contents.size,
        digest=contents.digest,
        file_digests=contents.file_digests,
        left_out={reason: paths[:MAX_LEFT_OUT_RECORDED] for reason, paths in left_out.items()},
    )
    return Case(
        identity,
        contents.root,
        contents.sample,
        manifest,
        schema_path,
        is_bundled,
        directory,
        left_out=left_out,
    )


def _as_folder(
    path: Path, spare: Path, settings: SandboxSettings
) -> tuple[Path, dict[str, list[str]]]:
    if path.is_dir():
        return path, {}
    if not path.is_file():
        raise InputError(f"{path} is not a folder or a regular file. Save its content to a file.")
    if not archives.is_archive(path):
        make_folder(spare)
        for file in filter(None, [path, write_ahead_log(path)]):
            require_disk(spare, file.stat().st_size)
            if not copy_file(file, spare / file.name):
                raise InputError(f"Cannot read {file}. Check its permissions.")
        return spare, {}
    left_out = archives.unpack(path, spare, settings, str(path))
    # Zipping a case's folder puts its case.toml one level down. The key must stay hidden there too.
    top = [entry for entry in spare.iterdir() if entry.name != ".DS_Store"]
    if len(top) == 1 and not top[0].is_symlink() and (top[0] / MANIFEST_NAME).is_file():
        return top[0], left_out
    return spare, left_out


def _schema_path(folder: Path, manifest: Manifest) -> Path | None:
    return _inside(folder, manifest.schema_file) if manifest.schema_file else None


def _inside(folder: Path, relative: str) -> Path:
    """Resolve a path that the case names. It is untrusted, so it may not lead outside."""
    path = Path(os.path.realpath(folder / relative.replace("\0", "").replace("\\", "/")))
    if not path.is_relative_to(folder):
        raise InputError(f"The case's '{relative}' leads outside its folder. Move it inside.")
    return path
