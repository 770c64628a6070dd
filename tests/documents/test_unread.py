import tarfile

import pytest

from lockedroom.cases.opening import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents import collecting
from lockedroom.verdicts.citations import CitationChecker


def unread_and_reason(folder, source):
    settings = SandboxSettings()
    with open_case(folder, settings) as case, collecting.open_sources(case, settings) as sources:
        citation = CitationChecker(sources).check(source, "the torn cardigan")
        return [each.source for each in sources.unread], citation.reason


@pytest.mark.parametrize("name", ["box.7z", "box.RAR", "box.tar.zst"])
def test_archive_that_cannot_be_opened_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)))
    unread, reason = unread_and_reason(tmp_path, f"{name}/a.txt")
    assert unread == [name] and "Unpack it first" in reason


def test_member_that_unpacking_leaves_out_is_named(tmp_path):
    with tarfile.open(tmp_path / "box.tar", "w") as box:
        pipe = tarfile.TarInfo("pipe")
        pipe.type = tarfile.FIFOTYPE
        box.addfile(pipe)
        box.addfile(tarfile.TarInfo("a.txt"))
    unread, reason = unread_and_reason(tmp_path, "box.tar/pipe")
    assert unread == ["box.tar/pipe"] and "Left out" in reason
