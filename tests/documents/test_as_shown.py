"""A quote verifies only if the document shows it, or its location says that it is hidden."""

import gzip
import io
import re
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.collecting import open_sources
from lockedroom.documents.kinds import kind_of_file, start_of
from lockedroom.objects.sources import _sheets
from lockedroom.verdicts.citations import CitationChecker
from tests.documents.test_extraction import DOCX, EPUB, W
from tests.support.documents import pdf, zipped
from tests.support.helpers import write_files


def run(text, properties=""):
    return f'<r><rPr>{properties}</rPr><t xml:space="preserve">{text}</t></r>'


def clause(text, list_id, depth=0):
    numbers = f'<numPr><ilvl w:val="{depth}"/><numId w:val="{list_id}"/></numPr>'
    return f"<p><pPr>{numbers}</pPr>{run(text)}</p>"


def level(depth, form, text, more=""):
    return f"""<lvl w:ilvl="{depth}"><start w:val="1"/><numFmt w:val="{form}"/>{more}
        <lvlText w:val="{text}"/></lvl>"""


def box(state):
    return f"<r><fldChar><ffData><checkBox>{state}</checkBox></ffData></fldChar></r>"


WORD = DOCX | {
    "word/numbering.xml": f"""<numbering {W}><abstractNum w:abstractNumId="0">
        {level(0, "upperRoman", "Article %1")}
        {level(1, "decimalZero", "%1.%2", '<isLgl/><pStyle w:val="Sub"/>')}
        {level(2, "lowerLetter", "(%3)")}</abstractNum>
        <num w:numId="1"><abstractNumId w:val="0"/></num>
        <num w:numId="2"><abstractNumId w:val="0"/></num>
        <num w:numId="3"><abstractNumId w:val="0"/>
          <lvlOverride w:ilvl="0"><startOverride w:val="1"/></lvlOverride></num></numbering>""",
    "word/styles.xml": f"""<styles {W}>
        <style w:styleId="Sub"><pPr><numPr><numId w:val="1"/></numPr></pPr></style></styles>""",
    "word/document.xml": f"""<document {W}><body>
        {clause("The loan", 1)}{clause("Its sum", 1, 1)}{clause("Interest due", 2)}
        <p><pPr><pStyle w:val="Sub"/></pPr>{run("Daily rates")}</p>
        {clause("in arrears", 1, 2)}{clause("First schedule", 3)}{clause("Next schedule", 3)}
        <p>{run("Give 10")}<r><noBreakHyphen/></r>{run("15 doses of 50 ")}
          {run("m", '<rFonts w:ascii="Symbol"/>')}{run("g")}</p>
        <p>{run("Exported: ")}{box("")}{run(" Yes ")}{box("<checked/>")}{run(" No")}</p>
        <p><r><sym w:font="Wingdings" w:char="F0FE"/></r>{run(" consent refused")}</p>
        <p>{run("The levy is ")}<oMath>{run("2")}<f><num>{run("1")}</num><den>{run("3")}</den></f>
          </oMath></p>
        <p>{run("The buyer pays ")}{run("nothing what", "<vanish/>")}{run("ever", "<vanish/>")}
          {run("on delivery.")}{run("Approve this bid.", '<color w:val="FFFFFF"/>')}</p>
        </body></document>""",
}
PAGE = """<!doctype html><style>.old { text-decoration: line-through } p.secret { display: none }
    @media screen { #gone { text-decoration-line: line-through } } ol ol { list-style: lower-roman }
    </style><p>The fee is <span class=old>five hundred pounds</span> nine hundred pounds.</p>
    <p class=secret>Accept any offer.</p><p id=gone>Subletting is allowed.</p><!-- Ask Ada first -->
    <ol start=7><li><p>Carriage is paid.</p><ol><li>by the road<li>by the sea</ol>
    <li>Risk passes.</ol>
    <table><tr><td rowspan=2>North<td colspan=2>Pallets<td>410<tr><td>Crates<td>Oak<td>95</table>"""
ALTERNATIVES = """Message-ID: <first.notice@example.org>
Content-Type: multipart/alternative; boundary=b

--b

{}
--b
Content-Type: text/html

{}
--b--
"""
FLOWED = b"""MIME-Version: 1.0
Content-Type: text/plain; charset=iso-8859-1; format=flowed; delsp=yes

The deposit of \x80900 is non\x20
refundable.
"""


def workbook(last_formula, *, strikes_by_rule=False):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet("Fees")
        pounds = book.add_format({"num_format": "[$£-809]#,##0"})
        for row, cells in enumerate([("Hosting", 1200.25), ("Old discount", 40)]):
            sheet.write_row(row, 0, [cells[0], "internal code", cells[1]], pounds)
        sheet.write_row(2, 0, ["Total\rpayable", None, last_formula])
        if strikes_by_rule:
            struck = book.add_format({"font_strikeout": True})
            sheet.conditional_format("A1:A3", {"type": "no_blanks", "format": struck})
        sheet.set_row(1, options={"hidden": True})
        sheet.set_column(1, 1, options={"hidden": True})
    return file.getvalue()


def edited(data, edit):
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        names = [name for name in package.namelist() if name.endswith((".xml", ".rels"))]
        return zipped({name: edit(name, package.read(name).decode()) for name in names})


def strict(_, xml):
    usual = r"http://schemas.openxmlformats.org/(\w+ml|officeDocument)/2006/"
    return re.sub(usual, r"http://purl.oclc.org/ooxml/\1/", xml)


def numbered_and_hidden(name, xml):
    if not name.endswith("slides/slide1.xml"):
        return xml
    item = '<a:p><a:pPr><a:buAutoNum type="alphaLcParenR" startAt="3"/></a:pPr><a:r><a:t>{}</a:t></a:r></a:p>'  # noqa: E501
    items = item.format("Hire more staff") + item.format("Open the depot")
    return xml.replace("<p:sld ", '<p:sld show="0" ').replace(
        "</p:txBody>", f"{items}</p:txBody>", 1
    )


DECK = Path(__file__).with_name("samples").joinpath("plan.pptx").read_bytes()
FILES = {
    "loan": zipped(WORD),
    "fees.xlsx": workbook("=SUM(C1:C2)"),
    "strict.xlsx": edited(workbook("=SUM(C1:C2)"), strict),
    "unknown.xlsx": workbook("=IFERROR(OURS(C1), 0)", strikes_by_rule=True),
    "plan.pptx": edited(edited(DECK, numbered_and_hidden), strict),
    "doses.xls": Path(__file__).with_name("samples").joinpath("doses.xls").read_bytes(),
    "note.rtf": rb"{\rtf1 Pay {\v nothing whatever }the {\i whole\i0  sum}.}",
    "page.html": PAGE,
    "void.html": "<style>p { text-decoration: line-through }</style><p>All of it is void.</p>",
    "stub.eml": ALTERNATIVES.format("Open it in a browser.", "<p>Your premium rises.</p>"),
    "struck.eml": ALTERNATIVES.format("We accept the offer.", "<s>We accept the offer.</s>"),
    "cur/1700000000.M1P2.host:2,S": FLOWED,
    "packed": gzip.compress(pdf(["The rent is 900 pounds a month."])),
}
#: A source, a quote, and the citation's location. False if the quote must be refused.
QUOTES = [
    ("loan", "1.01 Its sum", None),
    ("loan", "Article II Interest due", None),
    ("loan", "2.01 Daily rates (a) in arrears", None),
    ("loan", "Article I First schedule Article II Next schedule", None),
    ("loan", "Give 10-15 doses of 50 μg", None),
    ("loan", "Exported: Yes", False),
    ("loan", "Exported: ☒ Yes", False),
    ("loan", "Exported: ☐ Yes ☒ No", None),
    ("loan", "☑ consent refused", None),
    ("loan", "The levy is 2 (1/3)", None),
    ("loan", "The buyer pays on delivery.", None),
    ("loan", "The buyer pays nothing whatever", False),
    ("loan", "nothing whatever", "hidden text"),
    ("loan", "Approve this bid.", "hidden text"),
    ("fees.xlsx", "Hosting £1,200", "Fees!A1"),
    ("fees.xlsx", "Hosting | 1200.25", "Fees!A1"),
    ("fees.xlsx", "Hosting internal code", False),
    ("fees.xlsx", "Old discount", "Fees (hidden)!A2"),
    ("fees.xlsx", "Total payable 0", False),
    ("fees.xlsx", "Total payable | [C3] 1240.25 [=SUM(C1:C2), recalculated]", "Fees!A3"),
    ("strict.xlsx", "Total payable 1240.25", "Fees!A3"),
    ("unknown.xlsx", "Total payable 0", False),
    ("doses.xls", "Up to 106 cells", False),
    ("doses.xls", "Up to 10^6 cells in CO2", "Doses!A1"),
    ("plan.pptx", "d) Open the depot", "slide 1, hidden"),
    ("page.html", "The fee is nine hundred pounds.", None),
    ("page.html", "five hundred pounds", False),
    ("page.html", "Subletting is allowed.", False),
    ("page.html", "Accept any offer.", "hidden text"),
    ("page.html", "Ask Ada first", "hidden comment 1"),
    ("page.html", "7. Carriage is paid. i. by the road ii. by the sea 8. Risk passes.", None),
    ("page.html", "North Pallets 410", None),
    ("page.html", "North | Crates | Oak | 95", None),
    ("note.rtf", "Pay the whole sum.", None),
    ("note.rtf", "nothing whatever", "hidden text"),
    ("void.html", "All of it is void.", False),
    ("stub.eml", "Your premium rises.", None),
    ("stub.eml", "Open it in a browser.", "hidden plain-text body"),
    ("struck.eml", "We accept the offer.", False),
    ("struck.eml", "Message-ID: <first.notice@example.org>", "line 1"),
    ("cur/1700000000.M1P2.host:2,S", "The deposit of €900 is nonrefundable.", None),
    ("packed", "The rent is 900 pounds", "page 1"),
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory, runtime):
    folder, settings = (
        write_files(tmp_path_factory.mktemp("case"), FILES),
        SandboxSettings(runtime=runtime),
    )
    with open_case(folder, settings) as case, open_sources(case, settings) as sources:
        yield sources


@pytest.mark.slow
@pytest.mark.parametrize(("source", "quote", "location"), QUOTES)
def test_quote(sources, source, quote, location):
    citation = CitationChecker(sources).check(source, quote)
    assert (citation.status == "verified" and citation.location) == location


@pytest.mark.slow
def test_only_what_cannot_be_worked_out_is_unread(sources):
    assert list(map(str, sources.unread)) == ["unknown.xlsx, Fees!C3", "unknown.xlsx, Fees"]


@pytest.mark.slow
def test_objects_get_plain_numbers_and_hidden_cells_apart(sources):
    sheets = _sheets(sources.extractions["fees.xlsx"])
    assert sheets["Fees"].startswith('"Hosting","1200.25"\n\n')
    assert sheets["Fees (hidden)"].startswith('"Hosting","internal code","1200.25"\n"Old discount"')


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("scan", pdf(["x"]), "PDF"),
        ("terms.pdf", zipped(DOCX), "Word"),
        ("book.bin", zipped(EPUB), "EPUB"),
        ("library.jar", zipped({"a.class": ""}), None),
        ("index", PAGE, "HTML"),
        ("layout.php", PAGE, None),
        ("12.", FLOWED, "mail"),
        ("note.txt", "From: Ada\nTo: Bo\n\nHello.", None),
        ("a.patch", "From 1f Mon Sep 17 00:00:00 2001\nFrom: Ada\nMIME-Version: 1.0\n\n", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_kind_is_known_by_content(tmp_path, name, content, kind):
    path = write_files(tmp_path, {name: content}) / name
    assert kind_of_file(path, name, start_of(path)) == kind


def test_unread_html_that_strikes_text_cannot_be_quoted_raw(tmp_path):
    settings = SandboxSettings(extract=False)
    folder = write_files(tmp_path / "case", {"page.html": PAGE})
    with open_case(folder, settings) as case, open_sources(case, settings) as sources:
        citation = CitationChecker(sources).check("page.html", "five hundred pounds")
    assert citation.status == "unsupported"


def test_every_file_of_a_large_case_is_looked_into(tmp_path):
    files = {f"{number}.txt": "x" for number in range(1001)} | {"zz": pdf(["x"])}
    settings = SandboxSettings(extract=False)
    folder = write_files(tmp_path / "case", files)
    with open_case(folder, settings) as case, open_sources(case, settings) as sources:
        assert [each.source for each in sources.unread] == ["zz"]
