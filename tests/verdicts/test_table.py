"""Each cell of a review's row is checked by itself."""

import pytest

from lockedroom.cases import open_case
from lockedroom.common.settings import RunSettings
from lockedroom.documents.collecting import open_sources
from lockedroom.records.columns import Column
from lockedroom.verdicts.recomputing import make_verifier
from lockedroom.verdicts.tasks.review import WITHDRAWN, make_review_task
from tests.support.helpers import write_files
from tests.support.reviewer import entry, not_found

RENT = entry(1, "USD 900", "lease.txt", "The rent is USD 900 a month")
TERM = entry(2, "24 months", "lease.txt", "The term is 24 months")
INVENTED = entry(2, "36 months", "lease.txt", "The term is 36 months")


@pytest.fixture
def check(tmp_path):
    """Submit each list of answers in turn, and return the last verification."""
    files = {"lease.txt": "The rent is USD 900 a month.\nThe term is 24 months.\n"}

    def check(*submissions, columns=None, **options):
        settings, verification = RunSettings.of(options), None
        with (
            open_case(write_files(tmp_path / "case", files), settings) as case,
            open_sources(case, settings) as sources,
        ):
            task = make_review_task({1: "Rent?", 2: "Term?"}, case, columns)
            verifier = make_verifier(sources, task, settings)
            for answers in submissions:
                verification = verifier.verify({"answers": answers}, earlier=verification)
        return verification

    return check


def statuses(verification):
    return {number: cell.status for number, cell in verification.cells.items()}


def test_answers_are_matched_by_number_and_show_the_sources_sentence(check):
    done = check([TERM, RENT])
    assert done.accepted and statuses(done) == {1: "verified", 2: "verified"}
    assert done.cells[1].citations[0].excerpt == "The rent is USD 900 a month."


@pytest.mark.slow
@pytest.mark.parametrize(
    "bad",
    [
        INVENTED,
        entry(2, "24 months"),
        entry(2, "Not found"),
        entry(2, None),
        entry(2, "", "lease.txt", "The term is 24 months"),
        entry(2, None, "lease.txt", "There is no term at all"),
        entry(2, {"months": 24}, "lease.txt", "The term is 24 months"),
        {"question": 2},
        {"question": 2, "answer": "24 months", "evidence": [{"quote": "The term is 24 months"}]},
        TERM | {"evidence": TERM["evidence"] + INVENTED["evidence"]},
        entry(2, "24", computations=[{"command": "expr 12 + 12", "output": "24"}]),
    ],
)
def test_a_bad_cell_is_unsupported_and_costs_no_other(check, bad):
    done = check([RENT, bad])
    assert statuses(done) == {1: "verified", 2: "unsupported"}
    assert not done.accepted and done.problems[0] == f"Question 2: {done.cells[2].reason}"


def test_two_answers_to_one_question_are_unsupported(check):
    assert statuses(check([RENT, TERM, not_found(2)]))[2] == "unsupported"
    assert check([RENT, TERM, TERM]).accepted


def test_null_is_not_found_and_silence_is_not(check):
    assert statuses(check([RENT, not_found(2)]))[2] == "not_found"
    done = check([RENT])
    assert statuses(done) == {1: "verified"} and "Question 2 has no answer." in done.problems


def test_answers_counted_from_zero_are_all_refused(check):
    done = check([RENT | {"question": 0}, TERM | {"question": 1}])
    assert not done.cells and not done.well_formed and "Use the numbers 1, 2." in done.problems[0]


@pytest.mark.parametrize("answers", [None, "none", {}, [], [None], [[]], [{"question": True}]])
def test_a_shapeless_verdict_has_no_cells(check, answers):
    done = check(answers)
    assert not done.cells and not done.accepted


def test_a_correction_needs_only_the_rejected_answer(check):
    done = check([RENT, INVENTED], [TERM])
    assert done.accepted and done.verdict == {"answers": [RENT, TERM]}


def test_a_rejected_answer_stays_rejected_until_it_is_replaced(check):
    assert not check([RENT, INVENTED], [RENT]).accepted
    assert statuses(check([RENT, TERM], [INVENTED]))[2] == "unsupported"


def test_a_withdrawn_answer_is_noted(check):
    assert check([RENT, INVENTED], [not_found(2)]).cells[2].reason == WITHDRAWN


def test_a_note_outlasts_a_repeat_of_the_answer(check):
    again = not_found(2, explanation="I looked again.")
    assert check([INVENTED], [not_found(2)], [RENT, again]).cells[2].reason == WITHDRAWN


@pytest.mark.parametrize("change", [not_found(1), TERM | {"question": 1}])
def test_a_change_to_an_accepted_answer_is_noted(check, change):
    done = check([RENT, INVENTED], [change], [TERM])
    assert 'changed this one from "USD 900"' in done.cells[1].reason and not done.cells[2].reason


def test_one_cells_evidence_backs_no_others_figures(check):
    answers = [RENT, TERM | {"answer": "24 months at USD 900"}]
    assert [cell.unbacked_figures for cell in check(answers).cells.values()] == [[], ["900"]]
    assert statuses(check(answers)) == {1: "verified", 2: "unsupported"}
    assert check(answers, strict=False).accepted


@pytest.mark.slow
def test_a_computation_alone_is_reproduced(check):
    counted = entry(2, 2, computations=[{"command": "grep -c . lease.txt", "output": "2"}])
    done = check([RENT, counted])
    assert statuses(done) == {1: "verified", 2: "reproduced"} and done.cells[2].answer == "2"


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("amount", {"value": 900.0, "currency": "usd"}, (900, "USD")),
        ("amount", {"value": None}, (None, None)),
        ("number", {"value": "900", "currency": "USD"}, (900, None)),
        ("yes_no", {"value": True}, (True, None)),
        ("choice", {"value": "monthly"}, ("Monthly", None)),
        ("text", {"value": {"not": "asked for"}}, (None, None)),
        ("amount", {}, "Add `value`"),
        ("amount", {"value": 900}, "Add `currency`"),
        ("amount", {"value": 9000, "currency": "USD"}, "No evidence backs these figures: 9000"),
        ("amount", {"value": True, "currency": "USD"}, "must be a number"),
        ("number", {"value": 10**400}, "must be a number"),
        ("number", {"answer": None, "value": 900}, "a value and no answer"),
        ("date", {"value": "1 May 2024"}, "YYYY-MM-DD"),
        ("date", {"value": "2024-05-01"}, "No evidence backs these figures: 2024-05-01"),
        ("yes_no", {"value": 1}, "true for yes"),
        ("choice", {"value": "Daily"}, 'one of "Monthly", "Weekly"'),
    ],
)
def test_a_value_is_checked_with_its_answer(check, kind, given, expected):
    choices = ["Monthly", "Weekly"] if kind == "choice" else []
    columns = {1: Column(question="Rent?", type=kind, choices=choices)}
    cell = check([RENT | given, TERM], columns=columns).cells[1]
    if isinstance(expected, str):
        assert cell.status == "unsupported" and expected in cell.reason
    else:
        assert (cell.status, cell.value, cell.currency) == ("verified", *expected)
