"""PDFs are read as they are drawn. Each sample is read in the sandbox, and then quoted."""

import struct
import zlib

import pytest

from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.extraction import extract
from tests.support.drawn_pdfs import SAMPLES, SCANS, SUBLET, page, place_of, text
from tests.support.helpers import write_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def documents(tmp_path_factory, runtime):
    folder = tmp_path_factory.mktemp("run")
    files = {f"{name}.pdf": content for name, (content, _) in (SAMPLES | SCANS).items()}
    source = write_files(tmp_path_factory.mktemp("files"), files)
    named = [(source / name, name) for name in files]
    results = extract(named, folder, SandboxSettings(runtime=runtime), lambda *_: None)
    return {name: result.load() for name, result in zip(SAMPLES | SCANS, results, strict=True)}


@pytest.mark.parametrize("name", SAMPLES | SCANS)
def test_quotes_verify_only_where_a_reader_sees_them(documents, name):
    expected = (SAMPLES | SCANS)[name][1]
    places = {quote: place_of(quote, documents[name]) for quote in expected}
    assert {quote: place and place.location for quote, place in places.items()} == expected
    assert all(place.ocr == (name in SCANS) for place in places.values() if place)
    assert bool(documents[name].gaps) == (name == "russian")


def test_a_script_that_is_not_read_is_named(documents):
    (gap,) = documents["russian"].gaps
    assert gap.location == "page 1" and "Cyrillic" in gap.reason


def test_picture_with_no_words_is_unread_unless_it_is_as_small_as_a_logo(tmp_path, runtime):
    black = zlib.compress(bytes(2 * 8))
    png = bytes(16) + struct.pack(">II", 8, 8) + b"IDAT" + black + bytes(16)
    lines = [text(SUBLET, y=400 - 12 * n) for n in range(20)]
    files = {
        f"{side}.pdf": page(f"q {side} 0 0 {side} 72 450 cm /P Do Q ", *lines, png=png)
        for side in (60, 300)
    }
    named = [(write_files(tmp_path / "files", files) / name, name) for name in files]
    logo, large = extract(named, tmp_path, SandboxSettings(runtime=runtime), lambda *_: None)
    assert not logo.load().gaps
    assert [gap.location for gap in large.load().gaps] == ["the picture on page 1"]
