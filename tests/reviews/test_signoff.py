"""People's decisions: how they are stored, when they are stale, and how they are exported."""

import csv
import datetime
import json
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from lockedroom import InputError
from lockedroom.records.columns import Column
from lockedroom.reviews.decisions import DecisionLog
from lockedroom.reviews.rows import sha256_of
from lockedroom.reviews.view.live import LiveReview, Outdated, Proposal
from tests.support.helpers import results, write_files
from tests.support.signing import cited_cell, store_review

LAW = Column(question="Law?")
CAP = Column(question="What is the cap?", label="Cap", type="amount")
DAY = Column(question="When?", label="Signed", type="date")
CONDITIONAL = "US $900,000, or 12 months' charges if greater"


class Folder:
    """A review of a.txt and b.txt."""

    def __init__(self, top):
        self.case = write_files(top / "case", {"a.txt": "A", "b.txt": "B"})
        self.out = top / "out"
        self.run()
        self.live = LiveReview(self.out, "Ana")

    def run(self, law="Ohio", files=("a.txt", "b.txt"), **fields):
        cells = {
            name: [
                cited_cell(LAW, name, law, **fields),
                cited_cell(CAP, name, CONDITIONAL, value=900_000, currency="USD"),
                cited_cell(DAY, name, "1 May 2024", value="2024-05-01"),
            ]
            for name in files
        }
        store_review(self.out, self.case, [LAW, CAP, DAY], cells)

    def row(self, row=0, live=None):
        live = live or self.live
        live.page()
        return live.row(live.version, row)

    def decide(self, action, row=0, column=0, live=None, **fields):
        live, revision = live or self.live, self.row(row, live)["revisions"][column]
        proposal = Proposal(**{"action": action, "column": column, "revision": revision} | fields)
        return live.decide(live.version, row, proposal)["cells"][column]

    def csv(self):
        with self.live.export()[2].open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def sheet(self, name):
        return openpyxl.load_workbook(self.live.export()[1])[name]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_typed_cells_are_real_numbers_and_dates_beside_their_words(folder):
    sheet = folder.sheet("Review")
    headings, first, _ = sheet.values
    assert headings[2:6] == ("Cap", "Cap (in words)", "Signed", "Signed (in words)")
    assert first[2:6] == (900_000, CONDITIONAL, datetime.datetime(2024, 5, 1), "1 May 2024")
    assert sheet["C2"].number_format == '"USD" #,##0'
    row = folder.csv()[0]
    assert (row["Cap"], row["Q2 value"], row["Q2 currency"]) == (CONDITIONAL, "900000", "USD")
    assert (row["sha256"], row["model"]) == (sha256_of(folder.case / "a.txt"), "scripted")
    assert folder.sheet("Files")["B2"].value == row["sha256"]


def test_a_typed_cell_with_no_value_says_why(folder):
    folder.decide("correct", column=1, answer="Unlimited")
    folder.decide("correct", column=2, is_not_found=True)
    assert list(folder.sheet("Review").values)[1][2:6] == (
        "No single value",
        "[CORRECTED] Unlimited",
        "Not found",
        "[CORRECTED] Not found",
    )


def test_a_correction_is_a_persons_and_outlasts_a_flag_until_it_is_undone(folder):
    corrected = folder.decide("correct", column=1, value="-1,250.5", currency="eur")
    assert (corrected["labels"], corrected["answer"]) == (["corrected"], "EUR -1,250.50")
    assert folder.sheet("Review")["C2"].value == -1250.5
    assert folder.decide("flag", column=1, comment="=ask")["labels"] == ["corrected", "flagged"]
    row = folder.csv()[0]
    assert (row["Cap"], row["Q2 value"]) == ("[CORRECTED] [FLAGGED] EUR -1,250.50", "-1250.5")
    assert "Flagged by Ana" in row["Q2 notes"] and CONDITIONAL in row["Q2 notes"]
    undone = folder.decide("undo", column=1, undoes=corrected["history"][0]["id"])
    assert (undone["labels"], undone["answer"]) == (["verified", "flagged"], CONDITIONAL)
    _, first, second = folder.sheet("Decisions").values
    assert first[3].startswith("undone by Ana") and isinstance(first[5], datetime.datetime)
    assert (*second[:5], second[7]) == ("a.txt", "Cap", "Flagged", "current", "Ana", "=ask")
    assert len(DecisionLog(folder.out).read()) == 3


def test_confirming_a_refused_answer_does_not_make_it_verified(folder):
    folder.run(status="unsupported")
    folder.decide("confirm")
    row = folder.csv()[0]
    assert (row["Law?"], row["Q1 status"]) == ("[CONFIRMED] Ohio", "unsupported, confirmed")


def test_only_decisions_whose_file_or_answer_changed_are_stale(folder):
    for row in (0, 1):
        folder.decide("correct", row, answer="Texas")
        folder.decide("confirm", row, column=1)

    def statuses():
        return [(row["Q1 status"], row["Q2 status"]) for row in folder.csv()]

    fresh, stale = ("corrected", "verified, confirmed"), ("verified, stale",) * 2
    folder.run()
    assert statuses() == [fresh, fresh]
    (folder.case / "b.txt").write_text("B, amended")
    assert statuses() == [fresh, stale]
    with pytest.raises(InputError, match="Run the review again"):
        folder.decide("confirm", 1)
    folder.run(law="Utah")
    assert statuses() == [("verified, stale", "verified, confirmed"), stale]
    assert folder.decide("confirm")["answer"] == "Utah"
    folder.run(law="Utah", files=["a.txt"])
    assert [line[3] for line in folder.sheet("Decisions").values][1:] == [
        "stale: the answer has changed",
        "current",
        "current",
        *["stale: the file is no longer in the table"] * 2,
    ]
    assert "2 decisions on files or questions" in (folder.out / "review.html").read_text()


@pytest.mark.parametrize(
    ("column", "edit", "answer", "value"),
    [
        (0, {"answer": "Texas"}, "Texas", ""),
        (0, {"answer": "Texas", "checksum": None}, "Texas", ""),
        (0, {"status": "reproduced"}, "Ohio", ""),
        (1, {"answer": "Unlimited"}, "Unlimited", ""),
        (1, {"value": 5}, "USD 5", "5"),
        (2, {"value": "soon"}, "soon", ""),
    ],
)
def test_an_answer_edited_by_hand_is_a_persons(folder, column, edit, answer, value):
    rows = results(folder.out)
    rows[0]["cells"][column] |= edit
    (folder.out / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    cell = folder.row()["cells"][column]
    assert (cell["labels"], cell["answer"], cell["sortKey"]) == (["edited by hand"], answer, value)
    assert not cell["evidence"] and folder.row(1)["cells"][column]["labels"] == ["verified"]
    assert any(f"[EDITED BY HAND] {answer}" in line for line in folder.sheet("Review").values)


@pytest.mark.parametrize(
    ("action", "fields", "message"),
    [
        ("correct", {}, "Give the right answer"),
        ("correct", {"column": 1, "value": "250.000"}, "can be read in two ways"),
        ("correct", {"column": 1, "value": "1,5"}, "must be a number"),
        ("correct", {"column": 1, "value": "nan"}, "must be a number"),
        ("correct", {"column": 1, "value": "5", "currency": "$"}, "three letters"),
        ("correct", {"column": 2, "value": "2024-02-30"}, "must be a date"),
        ("comment", {"comment": " "}, "Write the comment"),
        ("undo", {"undoes": "x"}, "already been undone"),
        ("confirm", {"revision": "old"}, "another tab"),
    ],
)
def test_a_decision_that_is_refused_is_not_stored(folder, action, fields, message):
    with pytest.raises(InputError, match=message):
        folder.decide(action, **fields)
    assert DecisionLog(folder.out).read() == []


def test_a_tab_from_before_a_rerun_cannot_decide_on_the_wrong_row(folder):
    version, proposal = folder.live.version, Proposal(action="comment", column=0, revision="")
    folder.run(files=["b.txt"])
    with pytest.raises(Outdated):
        folder.live.decide(version, 0, proposal)


def test_several_servers_lose_no_decision(folder):
    def comment(name):
        live = LiveReview(folder.out, name)
        for number in range(5):
            proposal = Proposal(action="comment", column=0, revision="", comment=str(number))
            live.decide(live.version, 0, proposal)

    with ThreadPoolExecutor() as threads:
        list(threads.map(comment, "abcd"))
    assert len({(each.by, each.comment) for each in DecisionLog(folder.out).read()}) == 20


@pytest.mark.parametrize(("cut", "kept"), [(1, 3), (20, 2)])
def test_a_crash_loses_only_a_line_that_was_not_whole(folder, cut, kept):
    folder.decide("confirm")
    folder.decide("flag", comment="é")
    log = DecisionLog(folder.out)
    log.path.write_bytes(log.path.read_bytes()[:-cut])
    folder.decide("confirm", 1, live=LiveReview(folder.out, "Bo"))
    assert len(log.read()) == kept
    log.path.write_bytes(b"{\n" + log.path.read_bytes())
    with pytest.raises(InputError, match=r"Line 1 of .* is damaged"):
        log.read()


def test_a_file_that_is_not_as_we_left_it_is_never_overwritten(folder):
    write_files(folder.out, {"review.xlsx": "her own"})
    (folder.out / "review.html").symlink_to("missing")
    for _ in range(2):
        names = [path.name for path in folder.live.export()]
        assert names == ["review-2.html", "review-2.xlsx", "review.csv"]
    write_files(folder.out, {"review-2.xlsx": "edited"})
    assert folder.live.export()[1].name == "review-3.xlsx"
    assert (folder.out / "review.xlsx").read_text() == "her own"
    assert (folder.out / "review-2.xlsx").read_text() == "edited"
