"""A review's questions and rows."""

import os

import pytest

from lockedroom import InputError
from lockedroom.cases import open_case
from lockedroom.cases.parts import open_part
from lockedroom.cases.scan import UNREADABLE
from lockedroom.common.settings import SandboxSettings
from lockedroom.records.columns import Column
from lockedroom.reviews import rows
from lockedroom.reviews.questions import load_questions
from tests.support.helpers import SAVED_AS, write_files

QUESTIONS = ["Who is the café's tenant, if any?", 'What does "Fee" mean?', "# of renewals"]
COLUMN = '[[column]]\nquestion = "A?"\n'


@pytest.mark.parametrize("encode", SAVED_AS.values(), ids=SAVED_AS)
def test_typed_columns_in_any_encoding(tmp_path, encode):
    text = f'instructions = "We act for the café\'s buyer."\n{COLUMN}label = "Cap"\ntype = "amount"'
    (tmp_path / "q.toml").write_bytes(encode(text))
    loaded = load_questions(tmp_path / "q.toml")
    assert loaded.instructions == "We act for the café's buyer."
    assert loaded.columns == [Column(question="A?", label="Cap", type="amount")]


@pytest.mark.parametrize("encode", SAVED_AS.values(), ids=SAVED_AS)
def test_questions_in_any_encoding(tmp_path, encode):
    (tmp_path / "q.txt").write_bytes(encode("\n".join(QUESTIONS)))
    assert [each.question for each in load_questions(tmp_path / "q.txt").columns] == QUESTIONS


@pytest.mark.parametrize(
    "layout",
    [
        "\n\n  {}  \n\n{}\t\n\u00a0\n{}\n\n",
        "1. {}\n2. {}\n3) {}",
        "- {}\n•\t{}\n* {}",
        '"{}",,\n"What does ""Fee"" mean?",,\n,,\n{2},,\n'.replace("{}", "{0}"),
        "\ufeff{}\n\ufeff{}\n{}",
    ],
)
def test_questions_as_people_lay_them_out(tmp_path, layout):
    (tmp_path / "q.txt").write_text(layout.format(*QUESTIONS))
    assert [each.question for each in load_questions(tmp_path / "q.txt").columns] == QUESTIONS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.txt", " \n", "holds no question"),
        ("q.txt", "A?\nB?\nA?", "Question 3 of .* is the same as question 1"),
        ("q.txt", "".join(f"Q{n}?\n" for n in range(51)), "51 questions, and the limit is 50"),
        ("q.txt", "a," * 100_000 + "a", "more than 2,000 characters"),
        ("q.txt", "{\\rtf1 Who?}", r"not plain text \(RTF\). Save it as .txt"),
        ("q.csv", '"Who, if any?",Remarks', "has several columns"),
        ("q.toml", "[[column]]\nquestion = “Who?”", "not valid TOML.*line 2.*straight quotes"),
        ("q.toml", 'instructions = "x"', "holds no question"),
        ("q.txt", '[[columns]]\nquestion = "A?"', "columns: Extra inputs"),
        ("q.toml", '[[column]]\nlabel = "A"', r"column\[0\].question: Field required"),
        ("q.toml", COLUMN + 'type = "money"', "type: Input should be 'text', 'amount'"),
        ("q.toml", COLUMN + 'type = "choice"\nchoices = ["a", "A"]', "two or more different"),
        ("q.toml", COLUMN + 'choices = ["a", "b"]', 'Add type = "choice"'),
        ("q.toml", COLUMN + '[[column]]\nquestion = "B?"\nlabel = "A?"', "same label"),
        ("q.docx", "PK", r"not plain text \(Word\)"),
    ],
    ids=lambda value: value[:20],
)
def test_unusable_questions(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load_questions(write_files(tmp_path, {name: content}) / name)


@pytest.fixture
def deals(tmp_path):
    names = ["deals/a/lease.pdf", "deals/a/x/note.txt", "deals/b/lease.pdf", "deals/c.txt"]
    clutter = [".DS_Store", "deals/.git/HEAD", "deals/~$c.docx", "deals/Thumbs.db"]
    return write_files(tmp_path / "case", {n: n for n in [*names, *clutter, "10.txt", "9.txt"]})


def rows_of(folder, each=None, questions_file=None):
    with open_case(folder, SandboxSettings()) as case:
        return {part.path: part for part in rows.find_rows(case, each, questions_file)}


@pytest.mark.parametrize(
    ("each", "expected"),
    [
        (None, "9.txt 10.txt deals/a/lease.pdf deals/a/x/note.txt deals/b/lease.pdf deals/c.txt"),
        ("*", "9.txt 10.txt deals"),
        ("*/", "deals"),
        ("deals/*", "deals/a deals/b deals/c.txt"),
        ("./deals/*/", "deals/a deals/b"),
        ("*.pdf", "deals/a/lease.pdf deals/b/lease.pdf"),
        ("**/*.pdf", "deals/a/lease.pdf deals/b/lease.pdf"),
    ],
)
def test_rows(deals, each, expected):
    assert list(rows_of(deals, each)) == expected.split()


def test_the_questions_file_is_no_row(deals):
    assert "9.txt" not in rows_of(deals, questions_file=deals / "9.txt")


@pytest.mark.parametrize("each", ["case/deals/*", "../*", "/etc/*", "", "!x"])
def test_a_pattern_that_matches_nothing(deals, each):
    with pytest.raises(InputError, match=r"matches nothing\. Paths start inside the case"):
        rows_of(deals, each)


def test_too_many_rows(deals, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="more than 5 rows"):
        rows_of(deals)


def test_a_link_shows_no_other_rows_file(deals):
    (deals / "deals/a/other.pdf").symlink_to("../b/lease.pdf")
    with open_case(deals, SandboxSettings()) as case:
        part = rows.find_rows(case, "deals/*", None)[0]
        with open_part(case, part) as row:
            shown = [name for _, _, names in os.walk(row.root) for name in names]
    assert sorted(shown) == ["lease.pdf", "note.txt"]
    assert list(part.left_out) == ["deals/a/other.pdf"]


@pytest.mark.parametrize("each", ["deals/*", "deals/*/"])
def test_a_folder_that_cannot_be_listed_keeps_its_row(deals, each):
    with open_case(deals, SandboxSettings()) as case:
        case.left_out[UNREADABLE] = ["deals/d/"]
        parts = {part.path: part for part in rows.find_rows(case, each, None)}
    assert parts["deals/d"].left_out == {"deals/d/": UNREADABLE}


def test_a_file_that_changes_after_planning_is_refused(deals):
    with open_case(deals, SandboxSettings()) as case:
        part = rows.find_rows(case, None, None)[0]
        (case.root / part.path).write_text("changed")
        with pytest.raises(InputError, match="was changed meanwhile"):
            open_part(case, part)
