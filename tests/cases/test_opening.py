import os

import pytest

from lockedroom import InputError
from lockedroom.cases import Manifest, open_case
from lockedroom.common.settings import SandboxSettings
from tests.support.helpers import SAVED_AS, write_files, write_zip

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA\n"


def paths(source, **options):
    with open_case(source, SandboxSettings.of(options)) as case:
        return sorted(case.paths())


def test_single_file(folder):
    assert paths(folder / "note.txt") == ["note.txt"]


def test_document_that_is_a_zip_stays_one_file(tmp_path):
    assert paths(write_zip(tmp_path / "a.docx", {"word/a.xml": "x"})) == ["a.docx"]


def test_mistyped_name_gets_the_right_one():
    with pytest.raises(InputError, match="Did you mean thornwood"):
        paths("thornwod")


@pytest.mark.parametrize("files", [{}, {".env": "A=1"}])
def test_empty_case_is_refused(tmp_path, files, cache):
    (tmp_path / "c").mkdir()
    with pytest.raises(InputError, match="something to read"):
        paths(write_files(tmp_path / "c", files))
    assert list(cache.glob("runs/*/*")) == []


@pytest.mark.parametrize("prefix", ["", "files/"])
@pytest.mark.parametrize("packing", ["folder", "zip", "zip of the folder", "the manifest"])
def test_answer_key_is_never_among_the_files(tmp_path, prefix, packing):
    files = {"case.toml": 'answer = "Ada"', f"{prefix}a.txt": "x"}
    source = {
        "folder": lambda: write_files(tmp_path / "c", files),
        "zip": lambda: write_zip(tmp_path / "c.zip", files),
        "zip of the folder": lambda: write_zip(
            tmp_path / "c.zip", {f"c/{n}": t for n, t in files.items()}
        ),
        "the manifest": lambda: write_files(tmp_path / "c", files) / "case.toml",
    }[packing]()
    with open_case(source, SandboxSettings()) as case:
        assert (list(case.paths()), case.manifest.answer) == (["a.txt"], "Ada")


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_manifest_loads_however_it_was_saved(folder, save):
    write_files(folder, {"case.toml": save('briefing = """\nRenée’s\ncafé"""\nanswer = 42\n')})
    with open_case(folder, SandboxSettings()) as case:
        assert (case.manifest.briefing, case.manifest.answer) == ("Renée’s\ncafé", "42")


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("answer = ", "not valid TOML"),
        ('anwser = "x"', "Did you mean answer"),
        ('aliases = "x"', "list, such as"),
        ('schema = "../../etc/passwd"', "leads outside"),
        ("format = 2", "Upgrade"),
    ],
)
def test_bad_manifest_is_explained(folder, manifest, message):
    with pytest.raises(InputError, match=message):
        paths(write_files(folder, {"case.toml": manifest}))


def test_files_folder_cannot_be_a_link_to_elsewhere(tmp_path, folder):
    case = write_files(tmp_path / "c", {"case.toml": ""})
    (case / "files").symlink_to(folder)
    with pytest.raises(InputError, match="leads outside"):
        paths(case)


def test_secrets_are_left_out_with_a_note(folder, caplog):
    secrets = {".env": "", "sub/.env.local": "", ".ssh/config": "", "a.pem": KEY, "deploy": KEY}
    secrets |= {".env (1)": "", "config/master.key": "", "wide.pem": KEY.encode("utf-16")}
    harmless = {".env.example": "", "cert.pem": "-----BEGIN CERTIFICATE-----", "id_rsa.pub": ""}
    write_files(folder, secrets | harmless)
    assert paths(folder) == sorted([*harmless, "note.txt", "sub/other.txt"])
    assert ".env" in caplog.text and "--include-secrets" in caplog.text
    assert set(secrets) < set(paths(folder, include_secrets=True))


@pytest.mark.parametrize("glob", ["sub", "sub/", "other.*", "sub/*.txt", "**/other.txt", "./sub"])
def test_exclude(folder, glob):
    assert paths(folder, exclude=[glob]) == ["note.txt"]


def test_exclude_that_matches_nothing_is_noted(folder, caplog):
    paths(folder, exclude=["sub", str(folder / "note.txt")])
    assert caplog.text.count("matched nothing") == 1


def test_exclude_in_case_toml_that_matches_nothing_is_noted(tmp_path, caplog):
    files = {"case.toml": 'exclude = ["files/a"]', "files/a": "", "files/case.toml~": ""}
    assert paths(write_files(tmp_path / "c", files)) == ["a"]
    assert "files/a matched nothing" in caplog.text


def test_one_large_file_does_not_hide_a_key(folder):
    write_files(folder, {"big": bytes(40 << 20), "deploy": KEY})
    assert "deploy" not in paths(folder)


def test_windows_1252_name_becomes_readable(folder):
    write_files(folder, {os.fsdecode(b"caf\xe9.txt"): "x"})
    assert "café.txt" in paths(folder)


def test_link_to_an_excluded_file_shows_nothing(folder):
    write_files(folder, {".env": "A=1"})
    (folder / "alias").symlink_to(".env")
    with open_case(folder, SandboxSettings()) as case:
        assert not (case.root / "alias").exists()


def test_digest_follows_content_and_not_packing(tmp_path):
    def digest(source):
        with open_case(source, SandboxSettings()) as case:
            return case.identity.digest

    clean = digest(write_files(tmp_path / "a", {"d/f": "one"}))
    assert digest(write_zip(tmp_path / "a.zip", {"d/f": "one"})) == clean
    assert digest(write_files(tmp_path / "b", {"d/f": "two"})) != clean


@pytest.mark.parametrize(
    ("key", "given", "matches"),
    [
        ("Renée Roy", " renee ROY.", True),
        ("Renée Roy", "Not Renée Roy", False),
        ("Renée Roy", "Renée Roy or Bo", False),
        ("1.5", "15", False),
        ("-5", "5", False),
        ("C++", "C", False),
        ("-$500", "$500", False),
        (">5", "<5", False),
        ("$500", "€500", False),
        ("किला", "कुली", False),
        ("1500", "$1,500", True),
        ("1 500", "1,500", True),
        ("101, 102", "101,102", True),
        ("A -> B", "A → B", True),
        ("राम", "राम।", True),
        ("שלום", "שָׁלוֹם", True),
        ("Ada", "Ada (an accomplice of Bob, who did it)", False),
        ("Jasper Iveson", "Mr. Jasper Iveson (the secretary)", True),
        ("Jasper", "Jasper (or Carol)", False),
        ("Mrs Iveson", "Mr Iveson", False),
        ("Jasper Iveson", "Not Jasper Iveson", False),
    ],
)
def test_answer_matching(key, given, matches):
    assert Manifest(answer=key).accepts(given) == matches
