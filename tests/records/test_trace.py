import pytest

from lockedroom import InputError
from lockedroom.common import bundled
from lockedroom.records.events import PromptEvent
from lockedroom.records.trace import read_trace
from lockedroom.records.writer import TraceWriter
from tests.support.helpers import SAVED_AS

RECORDING = bundled.RECORDINGS / "bookshop.jsonl"


def test_trace_cut_anywhere_opens(tmp_path):
    data, whole = RECORDING.read_bytes(), read_trace(RECORDING).events
    for size in range(data.index(b"\n") + 1, len(data), 97):
        (tmp_path / "t").write_bytes(data[:size])
        found = read_trace(tmp_path / "t").events
        assert found == whole[: len(found)] and len(found) >= data[:size].count(b"\n")


@pytest.mark.parametrize("name", ["utf-8 with a mark", "utf-16", "crlf"])
def test_trace_opens_however_it_was_saved(tmp_path, name):
    (tmp_path / "t").write_bytes(SAVED_AS[name](RECORDING.read_text()))
    assert read_trace(tmp_path / "t").events == read_trace(RECORDING).events


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "not a trace"),
        (lambda text: "# Notes\n", "not a trace"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
        (lambda text: text.replace("\n", "\n{oops\n", 1), "Line 2"),
        (lambda text: text + text, "begins another run"),
    ],
)
def test_bad_trace_is_explained(tmp_path, change, message):
    (tmp_path / "t").write_text(change(RECORDING.read_text()))
    with pytest.raises(InputError, match=message):
        read_trace(tmp_path / "t")


def test_existing_file_is_not_overwritten(tmp_path):
    (tmp_path / "t").write_text("precious")
    with pytest.raises(InputError, match="already exists"):
        TraceWriter(tmp_path / "t")
    assert (tmp_path / "t").read_text() == "precious"


def test_event_is_on_disk_at_once_as_one_line_and_one_writer_at_a_time(tmp_path):
    with TraceWriter(tmp_path / "t") as writer:
        writer.add(PromptEvent(role="user", text="a\u2028b\x85c\0"))
        assert len((tmp_path / "t").read_text().splitlines()) == 1
        with pytest.raises(InputError, match="Another run"):
            TraceWriter(tmp_path / "t")
