import re

import pytest

from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings


@pytest.fixture(scope="module")
def texts():
    with open_case("thornwood", SandboxSettings()) as case:
        assert set(case.manifest.evidence) <= set(case.paths())
        return {path: " ".join((case.root / path).read_text().split()) for path in case.paths()}


def test_has_seventeen_files(texts):
    assert len(texts) == 17


def test_culprit_is_not_the_most_named(texts):
    names = ["Carol|Thompson", "Alice|Chen", "Bob|Martinez", "David|Kim"]
    counts = [len(re.findall(rf"\b({name})\b", " ".join(texts.values()))) for name in names]
    assert counts[0] < max(counts)


def test_no_file_holds_all_the_main_clues(texts):
    clues = ["cardigan", "Crimson Passion", "Midnight Rose", "9:10", "Quince Lane"]
    assert all(any(clue in text for text in texts.values()) for clue in clues)
    assert not any(all(clue in text for clue in clues) for text in texts.values())
