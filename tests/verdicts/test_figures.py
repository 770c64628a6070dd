import pytest

from lockedroom import Citation, Computation
from lockedroom.verdicts.figures import answer_texts, unbacked_figures


def unbacked(answer, excerpt, *computations, heading="", source="a.txt", question=None):
    citation = Citation(
        source=source, quote="", status="verified", excerpt=excerpt, context=heading
    )
    return unbacked_figures([answer], [citation], computations, question)


@pytest.mark.parametrize(
    ("answer", "excerpt"),
    [
        ("USD 150000", "The fee is USD 150,000."),
        ("1234.56 euros", "Es kostet 1.234,56 Euro"),
        ("12,500", "12 500 euros"),
        ("₹150,000", "Rs 1,50,000"),
        ("£385k", "£385,000"),
        ("$1.6 billion", "Revenue    1,577    1,204"),
        ("$1.58bn", "revenue of $1,577 million"),
        ("about 1,600", "1,577 people"),
        ("12.5%", "a share of 0.125"),
        ("5%", "rose 5.1 percent"),
        ("a loss of 500", "Result   (500)"),
        ("90 days", "on ninety days' notice"),
        ("2023-11-01", "on 1 November 2023"),
        ("at 21:13 on 14 March", "2031-03-14 21:13"),
        ("See clause 8.2 on page 37, for Q4 and FY22", "no figures"),
        ("commit 3f9a1bc", "3f9a1bc77d Fix it"),
        ("version 3.2.1", "psycopg==3.2.1"),
        ("on 15.03.2024", "15 March 2024"),
        ("June 30", "as of 2023-06-30"),
        ("June 30, 2022", "Year ended June 30,\n 2023  2022"),
        ("2019-03-01", "this 1st day of March, 2019"),
        ("3 March 2024", "am 3. März 2024"),
        ("up 296, or 5.1%, and 11,900 in all", "6,098   5,802"),
        ("Sections 8.2, 8.3 and 9.1(a) of the 10-K", "no figures"),
        ("540,000 a year", "$45,000 per month"),
        ("296 / 5,802 x 100, and a mean of 5,950", "6,098   5,802"),
        ("in FY2022", "no figures"),
        ("1. Ada\n2. Bo", "Ada and Bo"),
    ],
)
def test_backed(answer, excerpt):
    assert unbacked(answer, excerpt) == []


@pytest.mark.parametrize(
    ("answer", "excerpt", "figures"),
    [
        ("USD 510,000", "The fee is USD 150,000.", ["510,000"]),
        ("USD150,001", "The fee is USD 150,000.", ["150,001"]),
        ("USD 150 million", "The fee is USD 150,000.", ["150 million"]),
        ("USD 15,000", "The fee is USD 150,000.", ["15,000"]),
        ("1,600", "1,577 people", ["1,600"]),
        ("577", "1,577 people", ["577"]),
        ("2", "1,577 people", ["2"]),
        ("1.7 billion", "Revenue 1,577", ["1.7 billion"]),
        ("on 3 May 2024", "3 April 2024 to 9 May 2025", ["3 May 2024"]),
        ("2024-03-04", "3 April 2024", ["2024-03-04"]),
        ("section 8.2, 45 days", "30 days", ["45"]),
        ("up 5.3%, to 6,098", "6,098 5,802", ["5.3%"]),
        ("commit 3f9a2bc", "3f9a1bc77d Fix it", ["3f9a2bc"]),
        ("at 10.0.0.1", "from 10.0.0.12", ["10.0.0.1"]),
        ("version 1.2.3", "psycopg==3.2.1", ["1.2.3"]),
        ("Rs500", "Rs 900", ["500"]),
        ("42. That is the total.", "41", ["42"]),
        ("12 or 3", "Decision by Marketing", ["12", "3"]),
        ("about 1,000", "600 people", ["1,000"]),
        ("1" * 31 + "2", "1" * 32, ["1" * 31 + "2"]),
        ("version 3.2.4", "psycopg==3.2.1", ["3.2.4"]),
    ],
)
def test_unbacked(answer, excerpt, figures):
    assert unbacked(answer, excerpt) == figures


def test_scale_that_the_table_declares_is_the_only_one():
    row, heading = "Revenue $ 1,577", "(in millions)"
    assert unbacked("$1.6 billion", row, heading=heading) == []
    assert unbacked("$1.6 million", row, heading=heading) == ["1.6 million"]


def test_periods_in_a_tables_header_are_backed():
    header = "52 Weeks Ended\nDecember 2, 2022   December 3, 2021\nCash 77 88\n"
    answer = "52 weeks to 2021-12-03, not 2021-12-02, and 77"
    assert unbacked(answer, "Assets 500", heading=header) == ["2021-12-02", "77"]


def test_cells_of_a_csv_row_are_numbers_by_themselves():
    assert unbacked("200", "7,200,300", source="a.csv") == []


def test_figures_are_taken_from_the_question():
    assert unbacked("In 2022, 9, not 510", "x", question="Was it 510 in 2022?") == ["9"]


def test_arithmetic_backs_a_figure_only_if_its_inputs_are_backed():
    def calculated(command, output):
        return Computation(command=command, output=output, status="calculated")

    growth = calculated("echo 'scale=4; (6098-5802)*100/5802' | bc", "5.1016")
    assert unbacked("5.1%", "6,098 5,802", growth) == []
    assert unbacked("510", "6,098 5,802", calculated("echo $((255*2))", "510")) == ["510"]
    assert unbacked("510", "6,098 5,802", calculated("echo $((5*100+10))", "510")) == ["510"]


def test_number_that_a_command_spells_out_backs_nothing():
    found = Computation(command="", output="1234 9000", status="reproduced", spelled_out=["9000"])
    assert unbacked("1,234 or 9,000", "", found) == ["9,000"]


def test_scores_and_reasoning_are_not_the_answer():
    verdict = {
        "total": 7.5,
        "confidence": 90,
        "riskScore": 3,
        "explanation": "4",
        "rows": [{"n": "x"}],
    }
    assert list(answer_texts(verdict, with_reasoning=False)) == ["7.5", "x"]


def test_field_that_only_contains_the_letters_of_a_rating_is_checked():
    assert list(answer_texts({"operating_income": 7, "Frank": 5, "RISK_RATING": 1})) == ["7", "5"]


@pytest.mark.parametrize(
    ("output", "figures"), [("Ada,100,200", []), ("2024,200", []), ("1,200", ["200"])]
)
def test_cells_of_an_output_row_are_numbers_by_themselves(output, figures):
    found = Computation(command="", output=output, status="reproduced")
    assert unbacked("200", "", found) == figures


@pytest.mark.slow
def test_long_answers():
    many, huge = " ".join(map(str, range(10_000, 15_000))), "9" * 1_100_000
    answers = ("a-" * 20_000, "\n" * 50_000, huge, many)
    assert [unbacked(answer, many) for answer in answers] == [[], [], [huge], []]
