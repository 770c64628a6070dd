import pytest

from lockedroom.records.results import ToolResult
from lockedroom.verdicts.results_seen import ResultsSeen, may_be_unpacked

CAP = "The cap is £9,000."
DRAFT, SIGNED = "drafts/a.pdf", "signed/a.pdf"
BOTH = [DRAFT, SIGNED]


def step_of(name, file, *calls):
    seen = ResultsSeen()
    for step, (command, stdout, opened) in enumerate(calls, 1):
        seen.add(
            step, "bash", {"command": command}, ToolResult.of({"stdout": stdout}, files_read=opened)
        )
    return seen.step_showing(CAP, name, file)


@pytest.mark.parametrize(
    ("calls", "step"),
    [
        ([("cat d*/*", CAP, [DRAFT]), ("cat s*/*", CAP, [SIGNED])], 2),
        ([(f"cat {DRAFT} # {SIGNED}", CAP, [DRAFT])], None),
        ([("grep -r cap . | head -1", f"/case-text/{DRAFT}.txt:3:{CAP}", BOTH)], None),
        ([("grep -r cap .", f"./{DRAFT}:{CAP}\n./{SIGNED}:{CAP}", BOTH)], 1),
        ([("grep -rl cap; cat d*/*", CAP, BOTH), ("cat s*/*", CAP, [SIGNED])], 2),
        ([("cat s*/*", "Other words", [SIGNED])], None),
        # An emulator does not say what it opened.
        ([(f"cat {DRAFT}", CAP, None), ("cd signed; cat a.pdf", CAP, None)], 2),
        ([("cat signed/draft-a.pdf", CAP, None)], None),
    ],
)
def test_the_step_is_one_that_read_the_cited_file(calls, step):
    assert step_of(SIGNED, SIGNED, *calls) == step


def test_a_member_is_told_from_the_others_in_its_archive():
    calls = [(f"unzip -p box.zip {DRAFT}", CAP, ["box.zip"]), (f"cat /tmp/{SIGNED}", CAP, [])]
    assert [step_of(f"box.zip/{name}", "box.zip", *calls) for name in BOTH] == [1, 2]


def test_reading_a_mail_does_not_open_its_attachments():
    assert may_be_unpacked("box.zip/a.txt", {"box.zip"})
    assert not may_be_unpacked("mail.eml/a.txt", {"mail.eml"})
