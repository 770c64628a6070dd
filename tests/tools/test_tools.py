import pytest

from lockedroom import Sandbox
from lockedroom.tools.files import file_tools
from lockedroom.tools.shell import shell_tools
from lockedroom.tools.toolbox import Toolbox
from tests.support.helpers import SAVED_AS, write_files, write_zip

pytestmark = pytest.mark.slow

TEXT = "Renée’s café, €5\n" * 900


@pytest.fixture(scope="module", params=["docker", "bashkit", "just-bash"])
def use(request, tmp_path_factory):
    if request.param == "just-bash":
        request.getfixturevalue("just_bash")
    folder = tmp_path_factory.mktemp("case")
    write_files(folder, {f"saved/{name}": save(TEXT) for name, save in SAVED_AS.items()})
    write_files(
        folder, {"blob": b"\x7fELF\0\0\1", "empty": ""} | {f"many/{n}": "" for n in range(300)}
    )
    write_zip(folder / "p.zip", {"d/a.txt": "inside", "top": "x"})
    write_zip(folder / "evil.zip", {"../../evil": "x"})
    write_zip(folder / "Re\u0301sume\u0301.zip", {"cafe\u0301/cre\u0300me.txt": "sweet"})
    write_zip(folder / "bomb.zip", {"zeros": bytes(4 << 20)})
    with Sandbox(folder, shell=request.param, max_output=1001, scratch="1m") as box:
        boxes = [Toolbox(tools(box._session)) for tools in (shell_tools, file_tools)]
        yield lambda tool, **arguments: boxes["_" in tool].call(tool, arguments).data


def test_bash_result_holds_nothing_else(use):
    assert use("bash", command="echo a; echo b >&2; false") == {
        "stdout": "a\n",
        "stderr": "b\n",
        "exitCode": 1,
    }


@pytest.mark.parametrize("name", SAVED_AS)
def test_pages_add_up_to_the_text_however_it_was_saved(use, name):
    pages = [use("readFile", path=f"saved/{name}")]
    while "nextOffset" in pages[-1]:
        pages.append(use("readFile", path=f"saved/{name}", offset=pages[-1]["nextOffset"]))
    assert "".join(page["content"] for page in pages) == TEXT
    assert max(len(page["content"]) for page in pages) <= 1001


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("readFile", {"path": "blob"}, "binary file of 7 bytes"),
        ("readFile", {"path": "absent"}, "No such file"),
        ("readFile", {"path": __file__}, "No such file"),
        ("readFile", {"path": "a\0"}, "NUL"),
        ("readFile", {}, "path: Field required"),
        ("writeFile", {"path": "new", "content": "x"}, "Write under /workspace"),
        ("bsah", {}, "Did you mean bash"),
        ("list_files", {"path": "absent"}, "No such file"),
        ("unzip_file", {"zip_path": "evil.zip"}, "would land outside"),
        ("unzip_file", {"zip_path": "blob"}, "not a zip"),
        ("unzip_file", {"zip_path": "bomb.zip"}, "scratch space has"),
        ("unzip_file", {"zip_path": "p.zip", "extract_to": "../etc"}, "must be under"),
    ],
)
def test_faults_are_results(use, tool, arguments, message):
    assert message in use(tool, **arguments)["error"]


def test_names_from_macos_are_found_as_a_model_writes_them(use):
    use("unzip_file", zip_path="Résumé.zip", extract_to="r")
    assert len(use("list_files", path="/workspace/r/café")["files"]) == 1
    assert use("read_file", path="/workspace/r/café/crème.txt") == {"content": "sweet"}


def test_listing_a_file_gives_its_size(use):
    assert use("list_files", path="blob")["files"] == ["blob (7 B)"]


def test_written_file_is_seen_by_bash(use):
    use("writeFile", path="/workspace/a/b.txt", content="é")
    assert use("bash", command="cat /workspace/a/b.txt")["stdout"] == "é"
    assert use("readFile", path="empty") == {"content": ""}


def test_listing_is_bounded_and_says_what_it_left_out(use):
    listing = use("list_files", path=".")
    assert {"many/", "saved/", "blob (7 B)"} <= set(listing["files"])
    assert len(listing["files"]) + listing["leftOut"] == 8 + 300 + len(SAVED_AS)
    assert "many/" in listing["mostLeftOutIn"]


def test_unzip_lists_what_came_out(use):
    unpacked = use("unzip_file", zip_path="p.zip")
    assert unpacked == {"path": "/workspace/p", "files": ["d/", "d/a.txt (6 B)", "top (1 B)"]}
    assert use("read_file", path="/workspace/p/d/a.txt") == {"content": "inside"}
