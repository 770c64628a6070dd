import os
import subprocess

import pytest

from lockedroom.cases import open_case, staging
from lockedroom.cases.screening import kept
from lockedroom.common.settings import SandboxSettings
from tests.support.helpers import cli, write_files

TOKEN = "ghp_" + "u8Kq2LmZx7Vb4Nc9Rt1Yw6Hs3Jd5Fg0PaEiO"


@pytest.fixture(autouse=True)
def keep_small_folders(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(staging, "SETTLING_SECONDS", -1)
    monkeypatch.setattr(kept, "MIN_SIZE", 1)


def opened(folder, **options):
    return open_case(folder, SandboxSettings.of(options))


def kept_files():
    return sorted(kept.kept_folder().glob("*/files/*"))


@pytest.mark.slow
def test_unchanged_file_is_shared_and_no_change_reaches_an_open_case(tmp_path):
    folder = write_files(tmp_path / "c", {"same": "same", "edited": "one", "gone": "gone"})
    with opened(folder) as first:
        before = (folder / "edited").stat()
        (folder / "edited").write_text("two")
        os.utime(folder / "edited", ns=(before.st_atime_ns, before.st_mtime_ns))
        (folder / "gone").unlink()
        with opened(folder) as second:
            assert (first.root / "same").samefile(second.root / "same")
            assert [(case.root / "edited").read_text() for case in (first, second)] == [
                "one",
                "two",
            ]
        assert sorted(path.read_text() for path in kept_files()) == ["same", "two"]
        assert cli("cache", "--clear").returncode == 0 and not kept_files()
        assert (first.root / "gone").read_text() == "gone"
    assert (folder / "same").stat().st_nlink == 1


def test_secrets_are_not_kept(tmp_path):
    folder = write_files(tmp_path / "c", {"a": "clean", "b": TOKEN, ".env": "x"})
    for command in ("init", "add -f ."):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)
    opened(folder, include_secrets=True).close()
    assert not kept_files()
    for _ in range(2):
        with opened(folder) as case:
            assert (case.root / "b").read_text() == "WITHHELD_SECRET_1_"
    contents = [path.read_bytes() for path in kept_files()]
    objects = [path.read_bytes() for path in folder.glob(".git/objects/??/*")]
    assert b"clean" in contents and not {TOKEN.encode(), b"x", *objects} & set(contents)


def test_damaged_file_is_copied_again(tmp_path):
    folder = write_files(tmp_path / "c", {"a": "whole"})
    opened(folder).close()
    kept_files()[0].write_text("")
    with opened(folder) as case:
        assert (case.root / "a").read_text() == kept_files()[0].read_text() == "whole"


@pytest.mark.slow
def test_oldest_folder_makes_room(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "MAX_SIZE", 6000)
    for name in ("old", "new"):
        opened(write_files(tmp_path / name, {"a": name})).close()
    assert [path.read_text() for path in kept_files()] == ["new"]
    assert "1 folder" in cli("cache").stdout
