import pytest

from lockedroom.verdicts.charts import has_axis


@pytest.mark.parametrize(
    "text",
    ["60\n40\n20\n0\nQ1 Q2", "0% 50% 100%", "$1,000 $1,500 $2,000 $2,500", "0.5 0 \u22120.5"],
)
def test_an_axis(text):
    assert has_axis(text)


@pytest.mark.parametrize(
    "text",
    ["2021 2022 2023 2024", "1. Term 2. Fees 3. Notice 4. Law", "30, 60 or 90 days", "0 0 0"],
)
def test_no_axis(text):
    assert not has_axis(text)
