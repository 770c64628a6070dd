import io
import os
import tarfile
import tracemalloc
import zipfile

import pytest

from lockedroom import InputError
from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from tests.support.helpers import write_zip


def contents(source, **options):
    with open_case(source, SandboxSettings.of(options)) as case:
        every = (p for p in case.root.rglob("*") if not p.is_dir())
        return {str(p.relative_to(case.root)): p.read_text() for p in every}


def write_tar(path, *members):
    compression = {".gz": "gz", ".tgz": "gz", ".bz2": "bz2", ".xz": "xz"}.get(path.suffix, "")
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, kind, data in members:
            info = tarfile.TarInfo(name)
            info.type, info.mode = kind, 0o600
            if kind == tarfile.REGTYPE:
                info.size = len(data)
            else:
                info.linkname = data
            archive.addfile(info, io.BytesIO(os.fsencode(data)))
    return path


def file(name, text="text"):
    return name, tarfile.REGTYPE, text


@pytest.mark.parametrize(
    "name", ["a.tar", "a.tar.gz", "a.tgz", "a.tar.bz2", "a.tar.xz", "download"]
)
def test_tars(tmp_path, name):
    members = [
        file("./d/é f"),
        ("same", tarfile.LNKTYPE, "d/é f"),
        ("near", tarfile.SYMTYPE, "same"),
    ]
    assert contents(write_tar(tmp_path / name, *members)) == dict.fromkeys(
        ["d/é f", "same", "near"], "text"
    )


@pytest.mark.parametrize("encoding", ["cp437", "utf-8"], ids=["windows", "macos"])
def test_zip_names_without_the_utf8_flag(tmp_path, encoding):
    raw = "d\\café.txt".encode(encoding)
    stand_in = "x" * len(raw)
    path = write_zip(tmp_path / "a.zip", {stand_in: "text", "__MACOSX/d/._a": "junk"})
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), raw))
    assert contents(path) == {"d/café.txt": "text"}


@pytest.mark.parametrize("name", ["../evil", "/tmp/evil", "a/../../evil", "..\\evil", "C:\\evil"])
def test_member_outside_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="land outside"):
        contents(write_zip(tmp_path / "a.zip", {name: "x"}))


def test_links_and_devices_do_not_escape(tmp_path, caplog):
    (tmp_path / "private").write_text("private")
    links = [("out", tarfile.SYMTYPE, str(tmp_path / "private")), ("up", tarfile.SYMTYPE, "..")]
    path = write_tar(tmp_path / "a.tar", file("a"), *links, ("dev", tarfile.CHRTYPE, ""))
    assert contents(path) == {"a": "text"}
    assert "leads outside" in caplog.text and "device" in caplog.text


@pytest.mark.parametrize("through", [tarfile.REGTYPE, tarfile.SYMTYPE])
def test_nothing_is_written_through_a_link(tmp_path, through):
    (tmp_path / "target").mkdir()
    members = [("door", tarfile.SYMTYPE, str(tmp_path / "target")), ("door/evil", through, "x")]
    with pytest.raises(InputError, match="both as a link"):
        contents(write_tar(tmp_path / "a.tar", *members))
    assert os.listdir(tmp_path / "target") == []


def test_file_that_tar_was_given_twice(tmp_path):
    assert contents(write_tar(tmp_path / "a.tar", file("a"), ("a", tarfile.LNKTYPE, "a"))) == {
        "a": "text"
    }


def test_hard_link_to_the_host_is_refused(tmp_path):
    (tmp_path / "private").write_text("private")
    with pytest.raises(InputError, match="land outside"):
        contents(write_tar(tmp_path / "a.tar", ("a", tarfile.LNKTYPE, str(tmp_path / "private"))))


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize(
    ("files", "limit", "value"),
    [
        ({"a": "0" * 5000}, "size", 4096),
        ({"a": "", "b": "", "c": ""}, "files", 2),
        ({"a/b/c/d": ""}, "files", 3),
        ({"a/b/c/d": ""}, "depth", 3),
    ],
)
def test_limits_are_stated_and_adjustable(tmp_path, cache, kind, files, limit, value):
    path = tmp_path / f"a.{kind}"
    write_zip(path, files) if kind == "zip" else write_tar(path, *(file(*f) for f in files.items()))
    with pytest.raises(InputError, match=f"raise --max-archive-{limit}"):
        contents(path, **{f"max_archive_{limit}": value})
    assert list(cache.glob("runs/*/*")) == []
    assert contents(path, **{f"max_archive_{limit}": value * 2}) == files


@pytest.mark.slow
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_dense_member_is_unpacked_in_little_memory_and_checked(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "z.zip", "w", method) as archive:
        archive.writestr("zeros", bytes(40 << 20) + b"end")
        archive.writestr("empty", "")
        checksum = archive.getinfo("zeros").CRC.to_bytes(4, "little")
    tracemalloc.start()
    with open_case(tmp_path / "z.zip", SandboxSettings()) as case:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (case.root / "zeros").read_bytes() == bytes(40 << 20) + b"end"
    assert peak < 20 << 20
    (tmp_path / "z.zip").write_bytes((tmp_path / "z.zip").read_bytes().replace(checksum, bytes(4)))
    with pytest.raises(InputError, match="corrupt"):
        open_case(tmp_path / "z.zip", SandboxSettings())


def test_encrypted_zip(tmp_path):
    data = bytearray(write_zip(tmp_path / "a.zip", {"a": "x"}).read_bytes())
    data[data.index(zipfile.stringCentralDir) + 8] |= 1
    (tmp_path / "a.zip").write_bytes(data)
    with pytest.raises(InputError, match="encrypted"):
        contents(tmp_path / "a.zip")


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.xz", "a.tar.bz2"])
@pytest.mark.parametrize("damage", ["cut", "overwritten", "empty"])
def test_corrupt_archive(tmp_path, name, damage):
    files = {f"f{n}": str(list(range(n, n + 100)))[:512] for n in range(20)}
    path = tmp_path / name
    write_zip(path, files) if name == "a.zip" else write_tar(
        path, *(file(*f) for f in files.items())
    )
    data = path.read_bytes()
    middle = 4096 if name == "a.tar" else len(data) // 2
    damaged = {"cut": data[:middle], "overwritten": data[:middle] + b"#" * 40 + data[middle + 40 :]}
    path.write_bytes(damaged.get(damage, b""))
    with pytest.raises(InputError, match="corrupt"):
        contents(path)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp932", ["予定表"]),
        ("cp932", ["BMWの予定表"]),
        ("cp932", ["資料/予定表", "資料/予定表.txt", "ソフト.txt"]),
        ("gbk", ["合同/补充协议.txt", "合同/付款记录.txt"]),
        ("cp866", ["Договор.txt", "Счета/Январь.txt"]),
        ("cp850", ["Übersicht.txt", "März.txt"]),
    ],
)
def test_zip_names_in_the_code_page_of_windows(tmp_path, encoding, names):
    raw = {chr(65 + n) * len(name.encode(encoding)): name for n, name in enumerate(names)}
    path = write_zip(tmp_path / "a.zip", raw)
    for stand_in, name in raw.items():
        path.write_bytes(path.read_bytes().replace(stand_in.encode(), name.encode(encoding)))
    assert contents(path) == {name: name for name in names}


def test_tar_names_in_shift_jis(tmp_path):
    folder, name = (os.fsdecode(part.encode("cp932")) for part in ("資料", "予定表"))
    members = [file(f"{folder}/{name}"), ("link", tarfile.SYMTYPE, f"{folder}/{name}")]
    assert contents(write_tar(tmp_path / "a.tar", *members)) == dict.fromkeys(
        ["資料/予定表", "link"], "text"
    )


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_members_of_one_name_all_survive(tmp_path, caplog, kind):
    files = {"d/a.txt": "1", "d/a (2).txt": "2", "./d/a.txt": "3", "d//a.txt": "4"}
    path = tmp_path / f"a.{kind}"
    write_zip(path, files) if kind == "zip" else write_tar(path, *(file(*f) for f in files.items()))
    expected = {"d/a.txt": "1", "d/a (2).txt": "2", "d/a (3).txt": "3", "d/a (4).txt": "4"}
    assert contents(path) == expected
    assert "repeats 1 name" in caplog.text


def test_hard_link_leads_to_the_latest_file_of_its_name(tmp_path):
    path = write_tar(
        tmp_path / "a.tar", file("a", "1"), file("a", "2"), ("b", tarfile.LNKTYPE, "a")
    )
    assert contents(path) == {"a": "1", "a (2)": "2", "b": "2"}


def test_file_with_no_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="no name"):
        contents(write_tar(tmp_path / "a.tar", file(".")))
