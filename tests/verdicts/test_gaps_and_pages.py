import pytest

from lockedroom.documents.document import Document, Part
from lockedroom.documents.document_views import views_of_document
from lockedroom.documents.views import Source
from lockedroom.records.results import ToolResult
from lockedroom.reports.claims import remark_on
from lockedroom.verdicts.citations import CitationChecker
from lockedroom.verdicts.results_seen import ResultsSeen

PAGES = (
    "Summary of the year\nRevenue rose sharply.\n",
    "Other matters\n",
    "Results in Europe\nRevenue rose sharply.\n",
)


def check(quote, *pages, page=None, shown=""):
    parts = [Part(location=f"page {n}", page=n, text=text) for n, text in enumerate(pages, 1)]
    source = Source("d", "d", views_of_document(Document(parts=parts), is_mail=False))

    class Checker(CitationChecker):
        def _open_file(self, citation):
            return source

    seen = ResultsSeen()
    seen.add(1, "bash", {}, ToolResult(content=shown, data={"stdout": shown}))
    checker = Checker(None, seen)
    checker._hints_left = 0
    return checker.check("d", quote, page)


def test_page_is_checked():
    assert check("Revenue rose sharply", *PAGES, page=3).page == 3
    wrong = check("Revenue rose sharply", *PAGES, page=2)
    assert wrong.status == "unsupported"
    assert "on page 1, 3." in wrong.reason


def test_with_no_page_the_place_that_was_read_is_given():
    assert check("Revenue rose sharply", *PAGES).page == 1
    assert check("Revenue rose sharply", *PAGES, shown=PAGES[2]).page == 3


def test_gap_is_filled_from_the_source():
    cited = check("[t]he Tenant … may end it", "The Tenant, on notice, may end it.")
    assert cited.passage[1] == "The Tenant, on notice, may end it"
    assert cited.left_out == [", on notice,"]
    assert remark_on(cited) == "the quote leaves out “, on notice,”"


@pytest.mark.parametrize(
    "text",
    [
        "The Tenant pays.\n\nThe Landlord may end it.",
        f"The Tenant {'and so on ' * 50} may end it.",
        "The Tenant and nobody else, if not late, may end it.",
        "You may end it, says The Tenant.",
        "The Tenant, to our dismay end it.",
    ],
)
def test_gap_that_is_refused(text):
    assert check("The Tenant ... may end it", text).status == "unsupported"


@pytest.mark.parametrize(
    ("quote", "text", "status"),
    [
        ("pressure <= 5 bar", "pressure ≤ 5 bar", "verified"),
        ("pressure < 5 bar", "pressure ≤ 5 bar", "unsupported"),
        ("a 3 x 4 metre room", "a 3 \u00d7 4 metre room", "verified"),
        ("(c) 2024 Acme Ltd", "Notice: © 2024 Acme Ltd", "verified"),
        ("a rate of 1 1/2 percent", "a rate of 1½ percent", "verified"),
        ("a rate of 11/2 percent", "a rate of 1½ percent", "unsupported"),
        ("at a rate of 1", "at a rate of 1½ percent", "unsupported"),
    ],
)
def test_symbols(quote, text, status):
    assert check(quote, text).status == status
