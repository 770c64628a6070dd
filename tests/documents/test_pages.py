"""Drawing pages, in real sandboxes."""

import base64
import zipfile

import pytest

from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.catalog import Item
from lockedroom.documents.pages import NotDrawn, PageDrawer, draw_page
from tests.support.documents import pdf, zipped
from tests.support.helpers import ROOT

pytestmark = pytest.mark.slow
SAMPLES = ROOT / "tests/documents/samples"
OFFICE = "http://schemas.openxmlformats.org"


@pytest.fixture
def drawer(runtime):
    with PageDrawer(SandboxSettings(runtime=runtime)) as drawer:
        yield drawer


@pytest.fixture
def item(tmp_path):
    def item(name, content):
        (tmp_path / name).write_bytes(content)
        return Item(name, name, tmp_path / name, name)

    return item


def marked(drawn):
    return " ".join(word.text for word in drawn.marked)


def word_file(*pages):
    on_new_page = "<w:p><w:pPr><w:pageBreakBefore/></w:pPr><w:r><w:t>{}</w:t></w:r></w:p>"
    body = "".join(map(on_new_page.format, pages))
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{OFFICE}/package/2006/content-types">'
            '<Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/word/document.xml" ContentType="{kind}"/></Types>',
            "_rels/.rels": f'<Relationships xmlns="{OFFICE}/package/2006/relationships">'
            f'<Relationship Id="r" Type="{OFFICE}/officeDocument/2006/relationships/officeDocument"'
            ' Target="word/document.xml"/></Relationships>',
            "word/document.xml": f'<w:document xmlns:w="{OFFICE}/wordprocessingml/2006/main">'
            f"<w:body>{body}</w:body></w:document>",
        }
    )


def test_a_quote_is_marked_on_its_page(item, runtime):
    typed = item("a.pdf", pdf(["Nothing here."], ["The fee is due.", "Then the fee is paid."]))
    passage = ("Then ", "the fee", " is paid.")
    drawn = draw_page(typed, None, SandboxSettings(runtime=runtime), passage)
    assert (drawn.number, drawn.pages, marked(drawn)) == (2, 2, "the fee")
    assert (drawn.picture.width, drawn.picture.height) == (1005, 1300)
    assert base64.b64decode(drawn.picture.base64).startswith(b"\xff\xd8")
    # The second line's baseline is 86 points from the top.
    assert all(word.y < 86 * 1300 / 792 < word.y + word.height for word in drawn.marked)


def test_a_scanned_quote_is_marked(drawer, item):
    png = (SAMPLES / "scan.png").read_bytes()
    in_pdf = item("scan.pdf", pdf(b"612 0 0 792 0 0 cm /P Do", png=png))
    for scan in (item("scan.png", png), in_pdf):
        assert (
            marked(drawer.draw(scan, 1, ("", "The deposit is raised", "")))
            == "The deposit is raised"
        )


@pytest.mark.parametrize(
    ("name", "content", "page", "reason"),
    [
        ("a.pdf", pdf(["One."]), 2, "no page 2. Its pages are 1 to 1"),
        ("a.pdf", pdf(["One."]), 0, "no page 0"),
        ("a.pdf", b"%PDF-1.4 and no more", 1, "damaged"),
        ("a.png", b"\x89PNG\r\n\x1a\nand no more", 1, "damaged"),
        ("a.txt", b"Plain text.", 1, "only PDFs, images and office documents"),
    ],
    ids=["past the end", "zero", "damaged PDF", "damaged image", "text"],
)
def test_what_cannot_be_drawn_says_why(drawer, item, name, content, page, reason):
    with pytest.raises(NotDrawn, match=reason):
        drawer.draw(item(name, content), page)


def test_a_quote_from_word_is_found_on_its_page(drawer, item):
    terms = item("terms.docx", word_file("The term is one year.", "Notice takes ninety days."))
    drawn = drawer.draw(terms, None, ("Notice ", "takes ninety days", "."))
    assert (drawn.number, drawn.pages, marked(drawn)) == (2, 2, "takes ninety days.")
    with pytest.raises(NotDrawn, match="none of its pages shows the quote"):
        drawer.draw(terms, None, ("", "Only a comment says this", ""))


def test_a_hidden_slide_keeps_its_number(drawer, item):
    with zipfile.ZipFile(SAMPLES / "plan.pptx") as deck:
        members = {name: deck.read(name) for name in deck.namelist()}
    first = "ppt/slides/slide1.xml"
    members[first] = members[first].replace(b"<p:sld ", b'<p:sld show="0" ')
    slides = [name for name in members if name.startswith("ppt/slides/slide")]
    drawn = drawer.draw(item("plan.pptx", zipped(members)), 1)
    assert drawn.pages == len(slides) and drawn.picture.width > drawn.picture.height
