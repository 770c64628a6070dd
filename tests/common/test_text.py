import io
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import pytest

from lockedroom.common.text import SAMPLE_SIZE, as_text, decode, read_text
from lockedroom.tools.read_file import _read_page

JAPANESE = "予定表によると、契約は四月に終了します。\n担当者は東京の事務所にいます。\n"
SAMPLES = {
    "cp1251": "Договор был подписан в понедельник.\nОплата поступила вовремя.\n",
    "cp1252": "Renée’s café served crème brûlée.\nIt cost €5.\n",
    "cp1250": "Umowa została podpisana w poniedziałek.\nPłatność wpłynęła na czas.\n",
    "gbk": "合同已于星期一签署。\n付款按时到账，没有任何问题。\n",
    "big5": "合約已於星期一簽署。\n付款準時到帳，沒有任何問題。\n",
    "cp949": "계약은 월요일에 체결되었습니다.\n대금은 제때 입금되었습니다.\n",
    "shift_jis": JAPANESE,
    "euc_jp": JAPANESE,
    "utf-16-le": "\nid,name\n1,Bo\n",
    "utf-16-be": "id,name\n1,Bo\n",
    **dict.fromkeys(["utf-8", "utf-8-sig", "utf-16", "utf-32"], JAPANESE + "🙂\n"),
}


def read(data):
    text = as_text(io.BytesIO(data))
    return text and text.read()


@pytest.mark.parametrize("encoding", SAMPLES)
def test_text_is_read_however_it_was_saved(encoding):
    assert read(SAMPLES[encoding].replace("\n", "\r\n").encode(encoding)) == SAMPLES[encoding]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "The pump was restarted\nfoo\0\0\0\nbar\n",
        "\x1b[31mfailed\x1b[0m\n",
        "BMW,3\nAudi,4\n",
        "a +AGEAYgBj- b",
        '<meta charset="windows-1251">' + "x" * SAMPLE_SIZE + "é",
        "x" * (3 << 20) + "é",
        "x" * (SAMPLE_SIZE - 1) + "表",
        "one\0two " + "words " * SAMPLE_SIZE + "é",
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_utf8_is_always_utf8(text):
    assert [read(text.encode())] == [text]


@pytest.mark.parametrize(
    "data",
    [
        b"%PDF-1.4\n1 0 obj\n",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1",
        b"PK\3\4\x14\0",
        bytes(99),
        bytes(range(256)),
    ],
)
def test_binary_is_not_text(data):
    assert read(data) is None


def test_last_byte_is_not_taken_for_half_a_character():
    assert read(b"We met at the caf\xe9") == "We met at the café"


def test_trace_that_was_cut_in_a_character_is_utf8():
    assert read("Renée’s café".encode()[:-1]) == "Renée’s caf\ufffd"


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "shift_jis"])
def test_line_late_in_a_file_decides_its_encoding(encoding):
    text = "nothing happened\n" * 20_000 + SAMPLES[encoding]
    data = text.encode(encoding)
    assert read(data)[-100:] == text[-100:]
    backend = SimpleNamespace(read=lambda _, at, length: (data[at : at + length], len(data)))
    assert _read_page(backend, "a", 340_000, 500).data["content"] == SAMPLES[encoding]


def test_doubtful_encoding_is_named_once(tmp_path, caplog):
    (tmp_path / "fees.csv").write_bytes(b"a,b\n1,\xa35\n")
    assert read_text(tmp_path / "fees.csv") == read_text(tmp_path / "fees.csv") == "a,b\n1,£5\n"
    (warning,) = caplog.messages
    assert "fees.csv" in warning and "cp1252" in warning


def test_coloured_log_in_a_code_page_is_text():
    text = "\x1b[31mfailed\x1b[0m at the café\n"
    assert read(text.encode("cp1252")) == text


def test_cell_is_decoded():
    assert decode("Renée".encode("cp1252")) == decode("Renée".encode()) == "Renée"


def test_large_file_is_read_in_little_memory():
    file = io.BytesIO(b"a line of a log\n" * (1 << 18))
    tracemalloc.start()
    lines = sum(1 for _ in as_text(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lines == 1 << 18 and peak < 1 << 20


@pytest.mark.slow
def test_utf8_does_not_load_chardet():
    code = (
        "import sys, lockedroom.common.text as t; t.encoding_of(b'a'); "
        "print('chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("size", [8, 9, 11])
@pytest.mark.parametrize("encoding", SAMPLES)
def test_pages_agree_with_the_whole_text(encoding, size):
    data = (SAMPLES[encoding] * 2).replace("\n", "\r\n").encode(encoding)
    backend = SimpleNamespace(read=lambda _, at, length: (data[at : at + length], len(data)))
    pages = [_read_page(backend, "a", 0, size).data]
    while "nextOffset" in pages[-1]:
        pages.append(_read_page(backend, "a", pages[-1]["nextOffset"], size).data)
    assert "".join(page["content"] for page in pages) == read(data) == SAMPLES[encoding] * 2
