import pytest

from lockedroom.records.findings import Citation, Claim
from lockedroom.verdicts.quotations import unbacked_quotations


@pytest.mark.parametrize(
    ("answer", "missing"),
    [
        ('It says "rent is waived".', ["rent is waived"]),
        ("It says 'rent isn't due'.", ["rent isn't due"]),
        ('It says "a month … rent".', ["a month … rent"]),
        ('It says "[r]ent is … a month," of "the lease".', []),
        ("The tenant's and the owners' 5\" and 6\" pipes", []),
    ],
)
def test_quotations(answer, missing):
    cited = Citation(source="a", quote="Rent is USD 4,000 a month", status="verified")
    claim = Claim(text=answer, question="What is in the lease?", citations=[cited])
    assert unbacked_quotations([answer], claim) == missing
