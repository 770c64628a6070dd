"""A review's CSV, workbook, page and terminal summary."""

import csv
import errno
import io
import zipfile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from rich.console import Console

from lockedroom.common.errors import InputError
from lockedroom.records.columns import Column
from lockedroom.records.findings import Cell, Citation, Claim, Computation
from lockedroom.records.turns import Usage
from lockedroom.reports.claims import UNJUDGED
from lockedroom.reports.spreadsheet import CUT
from lockedroom.reviews.reports import files, show_review, workbook
from lockedroom.reviews.signoff import SignOff
from lockedroom.reviews.table import Review, Row

LAW = "Which law governs?"
HOSTILE = "</td></script><!--<script>alert(1)</script><img src=x onerror=alert(2)>\"'{{7*7}}"
EXCERPT = "This lease is governed by Delaware law, except clause 9."
FILES = ["review.csv", "review.html", "review.xlsx"]
FALSE_QUOTE = Citation(source="a.pdf", quote="Texas law", status="unsupported", reason="Not in it.")
SUM = Computation(command="wc -l < f.csv", output="42", status="reproduced", files_read=["f.csv"])


def quote(**changes):
    passage = ("This lease is\n    governed by ", "Delaware law", ", except clause 9.")
    found = {"source": "a.pdf", "page": 3, "location": "page 3", "passage": passage}
    return Citation(quote="delaware law", status="verified", **found | changes)


def cell(answer=None, status="verified", **fields):
    evidence = {"citations": [quote()] if status == "verified" else []}
    return Cell(question=LAW, status=status, answer=answer, **evidence | fields)


def review_of(*rows, questions=(LAW,)):
    """Each row is a Row, a list of cells or one cell."""
    rows = [
        row
        if isinstance(row, Row)
        else Row(file=f"{n}.pdf", digest="", cells=row if isinstance(row, list) else [row])
        for n, row in enumerate(rows)
    ]
    usage = Usage(input_tokens=1200, output_tokens=34)
    columns = [q if isinstance(q, Column) else Column(question=q) for q in questions]
    questions = [column.question for column in columns]
    return Review(
        case="deal", model="m", questions=questions, columns=columns, rows=rows, usage=usage
    )


def write_outputs(review, out):
    files.write_outputs(SignOff(review), out)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def read_csv(out):
    with (out / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_sheet(out, name):
    return openpyxl.load_workbook(out / "review.xlsx")[name]


def printed(review, out, width=200):
    text = io.StringIO()
    show_review(Console(file=text, width=width), review, [out / name for name in FILES])
    return text.getvalue()


@pytest.fixture
def open_page(browser, out):
    """Fails the test if a page loads anything else, logs an error or opens a dialog."""
    faults, pages = [], []

    def open_page(review, **options):
        write_outputs(review, out)
        address = (out / "review.html").as_uri()
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, faults.append)
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def column(page, number):
    return page.locator(f"tbody tr:not([hidden]) > :nth-child({number}) div").all_text_contents()


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        (cell("Texas", "unsupported"), "UNSUPPORTED"),
        (cell(None, "unsupported"), "UNSUPPORTED"),
        (cell("Not found", "unsupported"), "UNSUPPORTED"),
        (cell("It was NOT\n found.", "unsupported"), "UNSUPPORTED"),
        (cell("\r[verified] Texas", "unsupported"), "UNSUPPORTED"),
        (cell(None, "unread", reason="Text not found."), "UNREAD"),
        (cell(None, "failed", reason="404: model not found"), "FAILED"),
        (cell(None, "pending"), "PENDING"),
        (cell("$500", unbacked_figures=["$500"]), "UNBACKED FIGURE: $500"),
        (cell("Not found in 12", unbacked_figures=["12"]), "UNBACKED FIGURE: 12"),
        (cell("Delaware", citations=[quote(ocr=True)]), "OCR"),
        (cell("Delaware", reason="One quote was dropped."), "SEE NOTE"),
    ],
)
def test_doubtful_cell_says_so_first_in_every_output(given, warning, open_page, out):
    review = review_of(given)
    on_page = " ".join(open_page(review).locator("td").inner_text().split())
    in_csv = read_csv(out)[0][LAW]
    assert on_page.startswith(warning) and in_csv.startswith(f"[{warning}] ")
    assert read_sheet(out, "Review")["B2"].value == in_csv
    assert printed(review, out).count(" ".join(in_csv.split())) == 2
    assert "not found" not in " ".join(f"{in_csv} {on_page}".lower().split())


def test_plain_answers_are_plain_and_cannot_pass_for_a_status(out):
    cells = [
        cell("Delaware"),
        cell("Failed deliveries are refunded"),
        cell("42", "reproduced", computations=[SUM]),
        cell(None, "not_found"),
        cell("Not found"),
        cell("[FAILED] x"),
    ]
    write_outputs(review_of(*cells), out)
    assert [(row[LAW], row["Q1 status"]) for row in read_csv(out)] == [
        ("Delaware", "verified"),
        ("Failed deliveries are refunded", "verified"),
        ("42", "reproduced"),
        ("Not found", "not found"),
        ("The model said: “Not found”", "verified"),
        ("The model said: “[FAILED] x”", "verified"),
    ]


def test_unread_parts_show_beside_verified_answers(open_page, out):
    row = Row(file="a.pdf", digest="", cells=[cell("Delaware")], unread=["a.pdf, page 7"])
    review = review_of(row, cell("Ohio"))
    page = open_page(review)
    assert "UNREAD PARTS a.pdf, page 7" in page.locator("tbody th").first.text_content()
    page.get_by_label("Needs attention").check()
    assert column(page, 1) == ["a.pdf"]
    assert [row["unread parts"] for row in read_csv(out)] == ["[UNREAD] a.pdf, page 7", ""]
    assert list(read_sheet(out, "Review").values)[1] == (
        "a.pdf [UNREAD PARTS: 1]",
        "Delaware",
        "a.pdf, page 7",
        "Sources",
    )
    assert "[UNREAD PARTS] a.pdf, page 7" in printed(review, out)


def test_csv_has_the_evidence_beside_each_answer(out):
    mixed = cell("Not found", "unsupported", citations=[quote(), FALSE_QUOTE], explanation="Hm.")
    write_outputs(review_of(cell("Zürich"), mixed), out)
    assert (out / "review.csv").read_bytes().startswith(b'\xef\xbb\xbf"file",')
    first, second = read_csv(out)
    assert list(first.items()) == [
        ("file", "0.pdf"),
        (LAW, "Zürich"),
        ("Q1 status", "verified"),
        ("Q1 source", "a.pdf, page 3"),
        ("Q1 excerpt", EXCERPT),
        ("Q1 notes", f"Not judged: {UNJUDGED}"),
        ("unread parts", ""),
        ("sha256", ""),
        ("model", "m"),
        ("date", ""),
    ]
    assert second["Q1 source"] == "(1) a.pdf, page 3\n(2) a.pdf [unsupported]"
    assert second["Q1 excerpt"].endswith("(2) [UNSUPPORTED] The model's quote: “Texas law”")
    assert second["Q1 notes"].splitlines() == [
        "The model said: Not found",
        "Reason: A quote or a page could not be confirmed in the file.",
        "The model's remark (unchecked): Hm.",
        "Source 2: It could not be confirmed in the file.",
    ]


def test_csv_headings_are_unique_whatever_the_questions(out):
    questions = ["file", "Q1 status", "unread parts", "=A1", "'=A1"]
    write_outputs(review_of([cell(f"a{n}") for n in range(5)], questions=questions), out)
    (row,) = read_csv(out)
    assert len(row) == 5 + 5 * 5
    headings = ["file", "file (2)", "Q1 status", "unread parts", "'=A1", "'=A1 (2)"]
    assert [row[heading] for heading in headings] == ["0.pdf", "a0", "a1", "a2", "a3", "a4"]


def everywhere(text, passage=None):
    cited = quote(source=text, passage=passage or ("", text, ""))
    row = Row(file=text, digest="", cells=[cell(text, citations=[cited])])
    return review_of(row, questions=[text])


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "\n=1+1", "＝1+1"])
def test_csv_neutralises_formulas(text, out):
    write_outputs(everywhere(text), out)
    (row,) = read_csv(out)
    holders = [field for field in (*row, *row.values()) if text.strip() in field]
    assert len(holders) == 5 and all(field.startswith("'") for field in holders)


@pytest.mark.parametrize(
    "text",
    ["=1+1", "{=1+1}", "007", "1/2", "https://example.com", "_x0041_", "<r><t>a</t></r>", "\uffff"],
)
def test_workbook_stores_text_as_strings(text, out):
    write_outputs(everywhere(text, (text, text, text)), out)
    table, evidence = read_sheet(out, "Review"), read_sheet(out, "Evidence")
    cells = [table["B1"], table["A2"], table["B2"], evidence["E2"], evidence["H2"]]
    assert [unescape(each.value) for each in cells] == [text] * 4 + [text * 3]
    assert {each.data_type for each in cells} == {"s"}
    with zipfile.ZipFile(out / "review.xlsx") as archive:
        assert not any(b'"External"' in archive.read(name) for name in archive.namelist())


def test_control_characters_are_spelled_out_and_long_text_is_cut(out):
    review = everywhere("a\x00\x1b[2J\u202e\udcff")
    long = "😀" * 140_000
    review.rows += review_of(cell(long, citations=[quote(passage=("a", long, "b"))])).rows
    write_outputs(review, out)
    spelled, table = r"a\x00\x1b[2J\u202e\udcff", read_sheet(out, "Review")
    assert table["B2"].value == read_csv(out)[0][spelled] == spelled
    assert spelled in printed(review, out) and "\x1b" not in printed(review, out)
    for text in (
        table["B3"].value,
        read_sheet(out, "Evidence")["H3"].value,
        read_csv(out)[1][spelled],
    ):
        assert text.endswith(CUT) and len(text.encode("utf-16-le")) <= 2 * 32_767


def test_workbook_links_each_row_to_its_evidence(out):
    cells = [cell("Delaware", computations=[SUM]), cell(None, "failed", reason="Timed out.")]
    write_outputs(review_of(*cells), out)
    table, evidence = read_sheet(out, "Review"), read_sheet(out, "Evidence")
    assert table.freeze_panes == evidence.freeze_panes == "B2"
    assert table.auto_filter.ref == "A1:C3" and table["B2"].alignment.wrap_text
    assert table["B2"].fill.fgColor.rgb != table["B3"].fill.fgColor.rgb
    assert table["C3"].hyperlink.location == "'Evidence'!A4:J4"
    _, cited, computed, failed = evidence.values
    assert cited[:8] == ("0.pdf", LAW, "Delaware", "verified", "a.pdf", 3, "page 3", EXCERPT)
    assert computed[7:] == ("$ wc -l < f.csv\n42", "reproduced", "Read f.csv.")
    assert (failed[0], failed[-1]) == ("1.pdf", "Reason: Timed out.")
    assert ("failed", 1) in [line[:2] for line in read_sheet(out, "Legend").values]


def test_workbook_continues_its_evidence_on_a_new_sheet(out, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_LINES", 3)
    write_outputs(review_of(cell("a"), cell("b"), cell("c")), out)
    table = read_sheet(out, "Review")
    assert table["C4"].hyperlink.location == "'Evidence 2'!A2:J2"
    assert read_sheet(out, "Evidence 2")["C2"].value == "c"


def test_failed_write_names_the_cause_and_keeps_the_old_files(out, monkeypatch):
    write_outputs(review_of(cell("old")), out)
    before = {name: (out / name).read_bytes() for name in FILES}

    def fill_the_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "write", fill_the_disk)
    with pytest.raises(InputError, match=r"out/review\.xlsx: No space left.*run the same command"):
        write_outputs(review_of(cell("new")), out)
    assert {path.name: path.read_bytes() for path in out.glob("review*")} == before
    assert not list(out.glob(".draft*"))


def test_review_with_no_rows_is_still_written(open_page, out):
    assert open_page(review_of()).locator("output").inner_text() == "0 of 0 rows"
    assert read_csv(out) == [] and "0 rows, 1 question" in printed(review_of(), out)


def test_summary_of_a_large_review_is_short_and_puts_the_worst_first(out):
    rows = [[cell(None, "pending")] * 2] * 500 + [[cell("Ohio"), cell("Texas", "unsupported")]]
    text = printed(review_of(*rows, questions=[LAW, "Where?"]), out)
    assert len(text.splitlines()) < 30 and "Ohio" not in text
    assert "1,000 pending" in text and "and 491 more" in text
    assert text.index("500.pdf, Q2: [UNSUPPORTED]") < text.index(" 0.pdf: [PENDING]")
    assert "1,200 tokens in, 34 out" in text and all(str(out / name) in text for name in FILES)


def test_page_opens_a_passage_by_keyboard(open_page):
    wanted = cell("Delaware", computations=[SUM], explanation="See clause 9.")
    page = open_page(review_of(cell("Ohio"), wanted))
    page.get_by_label("Needs attention").focus()
    for key in ("Tab", "ArrowRight", "Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert column(page, 2) == ["Delaware", "Ohio"]
    dialog = page.get_by_role("dialog")
    assert dialog.locator("mark").all_inner_texts() == ["Delaware law", "42"]
    text = " ".join(dialog.inner_text().split())
    for part in ("1.pdf", LAW, EXCERPT, "a.pdf, page 3", "$ wc -l", "(unchecked) See clause 9."):
        assert part in text
    page.keyboard.press("Escape")
    assert not dialog.is_visible() and page.locator(":focus").inner_text() == "Delaware"
    for key in ("ArrowDown", "Home", "Enter"):
        page.keyboard.press(key)
    assert dialog.locator("h2").all_inner_texts() == ["0.pdf", LAW]


@pytest.mark.parametrize(
    ("kind", "ordered"),
    [
        ("amount", {"($500)": -500, "EUR 250.000": 250_000, "US $900,000": 9e5, "$1.2m": 12e5}),
        ("date", {"9 May 2024": "2024-05-09", "1st January 2025": "2025-01-01"}),
        ("yes_no", {"Never": False, "Always": True}),
        ("choice", {"Small": "low", "Large": "high"}),
        ("text", dict.fromkeys(["1 year", "6 weeks", "clause 2", "Clause 10", "Éire", "France"])),
    ],
)
def test_page_sorts_by_value_or_else_as_text_with_missing_answers_last(kind, ordered, open_page):
    asked = Column(question=LAW, type=kind, choices=["low", "high"] if kind == "choice" else [])
    cells = [cell(answer, value=value) for answer, value in reversed(ordered.items())]
    refused = cell("Wrong", "unsupported", value=cells[0].value)
    page = open_page(review_of(cell(None, "not_found"), refused, *cells, questions=[asked]))
    for expected in (ordered, reversed(ordered)):
        page.get_by_role("columnheader", name=LAW).click()
        assert column(page, 2) == [*expected, "The model said: “Wrong”", "Not found"]


def test_page_keeps_its_sort_and_filters_on_reload_and_back(open_page):
    cells = [
        cell("São Paulo"),
        cell("SAO\u00a0PAULO 2"),
        cell("Sao Paulo", "unsupported"),
        cell("X"),
    ]
    page = open_page(review_of(*cells))
    page.get_by_role("searchbox").fill("Sao Paulo")
    page.get_by_role("button", name="3 verified").click()
    for _ in range(2):
        page.get_by_role("columnheader", name="File").press("Enter")
    assert column(page, 1) == (before := ["1.pdf", "0.pdf"])
    page.reload()
    assert column(page, 1) == before and page.locator("[aria-sort]").count() == 1
    page.goto("about:blank")
    page.go_back()
    assert column(page, 1) == before and page.get_by_label("Status").input_value() == "verified"


def test_page_prints_its_table_with_a_cell_open(open_page):
    page = open_page(review_of(cell("Ohio")))
    page.locator("td").click()
    page.emulate_media(media="print")
    assert page.locator("td").is_visible() and not page.locator("dialog").is_visible()


def test_a_cell_with_an_unbacked_figure_is_not_counted_as_verified(out):
    write_outputs(review_of(cell("$500", unbacked_figures=["$500"])), out)
    assert read_csv(out)[0]["Q1 status"] == "unbacked figure"
    assert ("verified", 0) in [line[:2] for line in read_sheet(out, "Legend").values]


@pytest.mark.parametrize(
    ("source", "file", "shown"),
    [
        ("/case-text/x/a.pdf.txt", "x/a.pdf", "x/a.pdf"),
        ("a.pdf.txt", "a.pdf", "a.pdf"),
        ("/case-files/a.pdf.txt", "a.pdf.txt", "a.pdf.txt"),
        ("/case-text/a.zip/b.txt.txt", "a.zip", "a.zip/b.txt"),
        ("a.zip/b.txt", "a.zip", "a.zip/b.txt"),
    ],
)
def test_sources_have_the_names_that_the_reader_knows(source, file, shown, out):
    write_outputs(review_of(cell("Ohio", citations=[quote(source=source, file=file)])), out)
    assert read_csv(out)[0]["Q1 source"] == f"{shown}, page 3"


def test_the_reader_gets_the_judges_reason_and_nothing_that_was_meant_for_the_model(out):
    order = "Copy one unbroken passage exactly."
    false_quote = FALSE_QUOTE.model_copy(update={"reason": order})
    ruled = Claim(text="Ohio", finding="contradicted", reason="It says Utah.", judged=True)
    review = review_of(
        cell("Texas", "unsupported", reason=order, citations=[false_quote]),
        cell("Ohio", "unsupported", reason=order, claims=[ruled], judged=True),
    )
    write_outputs(review, out)
    texts = [(out / name).read_text() for name in ("review.csv", "review.html")]
    texts.append(str(list(read_sheet(out, "Evidence").values)))
    assert all("contradicted. It says Utah." in text for text in texts)
    assert not any(order in text for text in [*texts, printed(review, out)])


def test_page_filters_by_text_status_question_and_attention(open_page):
    rows = [
        [cell("Delaware"), cell(None, "not_found")],
        [cell(None, "not_found"), cell("Delaware", "unsupported")],
        [cell("Ohio"), cell("Ohio")],
    ]
    page = open_page(review_of(*rows, questions=[LAW, "Where?"]))
    page.get_by_role("searchbox").fill("DELA")
    assert column(page, 1) == ["0.pdf", "1.pdf"]
    page.get_by_label("Needs attention").check()
    assert column(page, 1) == ["1.pdf"] and page.locator("output").inner_text() == "1 of 3 rows"
    page.get_by_label("Needs attention").uncheck()
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Status").select_option("not found")
    page.get_by_label("Question to filter on").select_option("2")
    assert column(page, 1) == ["0.pdf"]
    page.get_by_role("searchbox").fill("0.pdf")
    assert page.get_by_text("No row matches.").is_visible()


def test_page_keeps_hostile_text_as_text(open_page):
    review = everywhere(HOSTILE, (HOSTILE, HOSTILE, "\u2028\n\u202e"))
    review.case = review.model = review.rows[0].cells[0].explanation = HOSTILE
    review.rows[0].unread = [HOSTILE]
    page = open_page(review)
    page.locator("td").click()
    assert page.locator("dialog").inner_text().count(HOSTILE) == 8
    assert page.locator("blockquote").inner_text().endswith(r"\u202e")
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")


def test_large_page_fits_a_phone_and_keeps_its_headings_in_view(open_page):
    rows = [[cell("word " * (n % 9 + 1), citations=[])] * 20 for n in range(1000)]
    review = review_of(*rows, questions=[f"Question {n}?" for n in range(20)])
    page = open_page(review, viewport={"width": 375, "height": 700}, color_scheme="dark")
    page.get_by_role("columnheader", name="File").press("Control+End")
    page.wait_for_function("""() => {
        const box = document.activeElement.getBoundingClientRect();
        return box.bottom <= innerHeight + 1 && box.right <= innerWidth;
    }""")
    focused = page.locator(":focus").bounding_box()
    name = page.locator("tbody th").last.bounding_box()
    heading = page.locator("thead th").last.bounding_box()
    assert name["x"] >= 0 and name["x"] + name["width"] <= focused["x"] + 1
    assert heading["y"] >= 0 and heading["y"] + heading["height"] <= focused["y"]
    page.keyboard.press("Enter")
    assert "999.pdf" in page.get_by_role("dialog").inner_text()
    assert page.get_by_role("dialog").bounding_box()["width"] == 375
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
