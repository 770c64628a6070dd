import base64
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from pathlib import Path

import pytest

from lockedroom.common.settings import SandboxSettings
from lockedroom.documents import cache as caching
from lockedroom.documents import reader as reading
from lockedroom.documents import workers
from lockedroom.documents.document import lines_of
from lockedroom.documents.extraction import extract
from lockedroom.documents.kinds import kind_by_content, kind_by_name
from lockedroom.runtime.base import IsolationBroken
from tests.support.documents import pdf, zipped
from tests.support.helpers import cli, write_files

SAMPLES = {path.name: path.read_bytes() for path in Path(__file__).with_name("samples").iterdir()}
STAMPED_SCAN = b"q 612 0 0 792 0 0 cm /P Do Q BT /F 9 Tf 72 760 Td (Envelope 4471, page 2 of 4)' ET"
LEASE = pdf(
    ["The rent is 900."], STAMPED_SCAN, b"100 100 200 200 re f", [], png=SAMPLES["scan.png"]
)

W = 'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
W += " " + W.replace("xmlns", "xmlns:w")
DOCX = {
    "_rels/.rels": """
        <Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
        <Relationship Id="1" Target="word/document.xml" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>
        </Relationships>""",
    "word/document.xml": f"""<document {W}><body>
        <p><r><t xml:space="preserve">Pay in </t></r><del><r><delText>30</delText></r></del>
          <moveFrom><r><t>45</t></r></moveFrom><r><rPr><rStyle w:val="Cut"/></rPr><t>50</t></r>
          <ins><r><t>60</t></r></ins><r><footnoteReference w:id="7"/></r><r><t>days.</t></r></p>
        <p><r><t>10</t></r><r><rPr><vertAlign w:val="superscript"/></rPr><t>6</t></r>
          <r><pict><txbxContent><p><r><t>Boxed.</t></r></p></txbxContent></pict></r></p>
        <tbl><tr><tc><p><r><t>1</t></r></p></tc><tc><p><r><t>2</t></r></p></tc></tr>
          <tr><trPr><del/></trPr><tc><p><r><t>Gone</t></r></p></tc></tr></tbl>
        </body></document>""",
    "word/styles.xml": f'<styles {W}><style w:styleId="Cut"><rPr><strike/></rPr></style></styles>',
    "word/header1.xml": f"<hdr {W}><p><r><t>Draft</t></r></p></hdr>",
    "word/comments.xml": f"""<comments {W}>
        <comment w:author="Ada"><p><r><t>Too long.</t></r></p></comment></comments>""",
    "word/footnotes.xml": f"""<footnotes {W}>
        <footnote w:id="6"><p><r><t>Unused.</t></r></p></footnote>
        <footnote w:id="7"><p><r><t>Working days.</t></r></p></footnote></footnotes>""",
}
ODT = """<document-content xmlns="urn:odf"><body><text>
    <tracked-changes><changed-region id="a"><deletion><p>30</p></deletion></changed-region>
      <changed-region id="b"><deletion/></changed-region></tracked-changes>
    <p>Pay in <change change-id="a"/><change-start change-id="b"/>45<change-end change-id="b"
      />60 days.<annotation><creator>Ada</creator><p>Too long.</p></annotation></p>
    </text></body></document-content>"""
EPUB = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container><rootfile full-path="a/index.opf"/></container>',
    "a/index.opf": '<package><item id="1" href="one.html"/><itemref idref="1"/></package>',
    "a/one.html": "<html><head><title/></head><body><p>It rained.</p></body></html>",
}
HTML = """<meta charset="windows-1251"><script>x()</script><p>Цена <b>10</b><sup>6</sup>
    <del>руб</del> &amp; more</p><table><tr><td>1</td><td><p>2</p></td></tr></table>"""
MBOX = f"""From a@example.org Mon Jan  1 00:00:00 2024
Subject: =?utf-8?q?Zo=C3=AB?=
Content-Transfer-Encoding: base64

{base64.b64encode(b"We agree.").decode()}

From b@example.org Mon Jan  1 00:00:00 2024
Subject: Again
Content-Type: text/html

<p>We <i>do</i> not.</p>
"""
#: Each file's content, and the location and text of each of its parts.
TEXTS = {
    "terms.docx": (
        zipped(DOCX),
        [
            ("", "Pay in 60 days.\n\n10^6\n\n1\t2"),
            ("text box 1", "Boxed."),
            ("comment 1, by Ada", "Too long."),
            ("footnote 1", "Working days."),
            ("header", "Draft"),
        ],
    ),
    "terms.odt": (
        zipped({"content.xml": ODT}),
        [("", "Pay in 60 days."), ("comment 1, by Ada", "Too long.")],
    ),
    "plan.pptx": (
        SAMPLES["plan.pptx"],
        [
            ("slide 1", "Plan"),
            ("slide 2", "Risks"),
            ("slide 2, speaker notes", "Mention the flood."),
        ],
    ),
    "rtf.doc": (rb"{\rtf1 One.\par 10{\super\fs20 6}}", [("", "One.\n\n10^6")]),
    "book.epub": (zipped(EPUB), [("section 1", "It rained.")]),
    "page.html": (HTML.encode("cp1251"), [("", "Цена 10^6 & more\n\n1\t2")]),
    "all.mbox": (
        MBOX,
        [("message 1", "Subject: Zoë\n\nWe agree."), ("message 2", "Subject: Again\n\nWe do not.")],
    ),
}
UNREADABLE = {
    "cut.pdf": (LEASE[:60], "damaged"),
    "cut.docx": (zipped(DOCX)[:200], "damaged"),
    "empty.xlsx": (b"", "empty"),
    "locked.odt": (zipped({"encrypted-package": ""}), "encrypted"),
    "tracked.rtf": (rb"{\rtf1 Pay in {\deleted 30}60 days.}", "tracked deletions"),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory, runtime):
    def read(files, progress=lambda done, total: None):
        folder = tmp_path_factory.mktemp("run")
        source = write_files(Path(tempfile.mkdtemp(dir=folder)), files)
        named = [(source / name, name) for name in files]
        results = extract(named, folder, SandboxSettings(runtime=runtime), progress)
        return dict(zip(files, results, strict=True))

    return read


@pytest.fixture(scope="module")
def results(read):
    files = {name: content for name, (content, _) in (UNREADABLE | TEXTS).items()}
    return read(files | SAMPLES | {"lease.pdf": LEASE})


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


def test_kinds():
    names = ("a.b/C.PDF", "x.xlsx", "pdf", "x.db")
    assert list(map(kind_by_name, names)) == ["PDF", "Excel", None, None]
    assert [kind_by_content(start) for start in (LEASE, zipped(EPUB), b"")] == ["PDF", None, None]


@pytest.mark.slow
@pytest.mark.parametrize("name", TEXTS)
def test_parts_hold_the_current_words_and_no_others(results, name):
    document = results[name].load()
    assert [(part.location, part.text) for part in document.parts] == TEXTS[name][1]
    assert results[name].text.read_text() == "".join(line.shown for line in lines_of(document))
    assert results[name].text.stat().st_mode & 0o777 == 0o444
    assert any("tracked" in note for note in document.notes) == name.startswith("terms")


@pytest.mark.slow
@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_has_a_reason(results, name):
    (gap,) = results[name].gaps
    assert UNREADABLE[name][1] in gap.reason and results[name].text is None


@pytest.mark.slow
def test_scans_are_read_and_ink_with_no_text_is_named(results):
    first, stamp, scan = results["lease.pdf"].load().parts
    assert (first.page, first.ocr, first.reading_order) == (1, False, "The rent is 900.")
    assert (stamp.page, stamp.ocr, scan.page, scan.ocr) == (2, False, 2, True)
    assert scan.reading_order.startswith("The deposit is raised to 7,400 pounds.")
    assert [gap.location for gap in results["lease.pdf"].gaps] == ["page 3"]
    assert "7,400" in results["scan.png"].text.read_text()


@pytest.mark.slow
def test_sheets(results):
    document = results["fees.xlsx"].load()
    fees, comment, old = document.parts
    values = ["2025-03-31", "0.3", "12.5%", "3", "10^6"]
    assert fees.rows == [(2, list(zip("BCDEF", values, strict=True)))]
    assert (comment.location, comment.text) == ("comment on Fees!C2", "Check this.")
    assert old.location == "Old (hidden)"


@pytest.mark.slow
def test_mail_needs_no_libraries(read, monkeypatch):
    monkeypatch.setattr(workers, "PACKAGES", ["not a package"])
    mail, inner = EmailMessage(), EmailMessage()
    mail["Subject"] = inner["Subject"] = "Rent"
    mail.set_content("See these.")
    for content in (b"\0one", b"\0two"):
        mail.add_attachment(content, "application", "pdf", filename="../a.pdf")
    mail.add_attachment(inner)
    attachments = read({"a.eml": mail.as_bytes()})["a.eml"].attachments
    assert [(name, path.read_bytes()) for name, path in attachments] == [
        ("../a.pdf", b"\0one"),
        ("../a.pdf", b"\0two"),
        ("Rent.eml", b"Subject: Rent\n\n"),
    ]


@pytest.mark.slow
def test_pages_that_were_not_reached_are_named_and_not_cached(read, cache, monkeypatch):
    monkeypatch.setattr(reading, "OCR_TIMEOUT", -1)
    result = read({"lease.pdf": LEASE})["lease.pdf"]
    assert [gap.location for gap in result.gaps] == ["pages 2-3"]
    assert "The rent is 900." in result.text.read_text()
    assert caching.DocumentCache().usage() == (0, 0)


@pytest.mark.slow
@pytest.mark.slow
def test_a_reader_that_fails_spoils_no_other_file(read, cache, monkeypatch):
    """The stand-in for the PDF reader runs each file's last line."""
    faulty = b"""def read(path, result):
        import os, time
        exec(path.read_text().splitlines()[-1])
        result.add("", repr(os.listdir("/tmp")))"""
    sources = workers.extractor_sources() | {"extractors/pdf.py": faulty}
    monkeypatch.setattr(workers, "extractor_sources", lambda: sources)
    monkeypatch.setattr(workers, "_program", workers._program.__wrapped__)
    monkeypatch.setattr(workers, "core_count", lambda: 1)
    monkeypatch.setattr(workers, "JOB_TIMEOUT", 5)
    faults = [
        "os.abort()",
        "time.sleep(600)",
        "os.system('sleep 600 &')",
        "result.parts.append(7)",
        "os.kill(os.getppid(), 9)",
    ]
    harmless = [
        "open('/tmp/a', 'w').close(); os.mkdir('/tmp/b'); os.listdir = lambda _: []",
        "1",
        "2",
    ]
    results = read({f"{n}.pdf": f"%PDF-1.4\n{code}" for n, code in enumerate(faults + harmless)})
    texts = [result.text and result.text.read_text() for result in results.values()]
    assert texts == [None] * len(faults) + ["[]\n"] * len(harmless)
    assert caching.DocumentCache().usage()[0] == len(harmless)


@pytest.mark.slow
def test_each_document_is_read_once_and_then_needs_no_engine(read, cache, monkeypatch, no_engine):
    jobs, run = [], workers.Workers.run
    monkeypatch.setattr(workers.Workers, "run", lambda *a, **k: jobs.append(a) or run(*a, **k))
    files = {
        "a.pdf": pdf(["The first of two leases."]),
        "b.pdf": pdf(["The second of two leases."]),
    }
    with ThreadPoolExecutor(32) as threads:
        assert all(each["b.pdf"].text for each in threads.map(read, [files] * 32))
    assert len(jobs) == 2
    no_engine()
    cached = read(files, progress=pytest.fail)
    assert (cache / "documents").stat().st_mode & 0o777 == 0o700
    assert cli("cache").stdout.startswith("2 documents")
    assert cli("cache", "--clear").stdout.startswith("0 documents")
    assert "second" in cached["b.pdf"].text.read_text()


@pytest.mark.slow
def test_the_least_recently_used_entry_goes_first_and_a_broken_one_is_dropped(
    read, cache, monkeypatch, no_engine
):
    files = {f"{name}.eml": f"Subject: {name}\n\nHello." for name in "abc"}
    read(files)
    for entry in (cache / "documents" / "entries").iterdir():
        os.utime(entry, (0, 0))
    kept = read({name: files[name] for name in ("a.eml", "c.eml")})
    documents = caching.DocumentCache()
    monkeypatch.setattr(caching, "MAX_SIZE", documents.usage()[1] - 1)
    documents.trim()
    kept["c.eml"].text.chmod(0o644)
    kept["c.eml"].text.write_text("")
    no_engine()
    assert [bool(result.text) for result in read(files).values()] == [True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["text", "document", "summary"])
def test_a_damaged_entry_is_read_again(read, cache, name):
    files = {"a.eml": "Subject: Rent\n\nIt is 900."}
    read(files)
    (path,) = (cache / "documents" / "entries").glob(f"*/{name}")
    path.chmod(0o644)
    path.write_bytes(path.read_bytes().replace(b"900", b"100").replace(b'"text"', b'"test"'))
    result = read(files)["a.eml"]
    assert "900" in result.text.read_text() and "900" in result.load().parts[0].text


def test_a_remembered_digest_follows_an_edit(cache, monkeypatch):
    monkeypatch.setattr(caching, "SETTLED_AFTER", -1)
    path, documents = Path("large"), caching.DocumentCache()
    path.write_bytes(bytes(caching.LARGE_FILE))
    before, status = documents.digest(path), path.stat()
    assert documents.digest(path) == before
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(b"x" * caching.LARGE_FILE)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert documents.digest(path) != before


def test_with_no_engine_there_is_one_warning(read, cache, no_engine, caplog):
    no_engine()
    results = read({"a.pdf": LEASE, "b.docx": zipped(DOCX), "c.mbox": MBOX})
    assert all(result.gaps and result.text is None for result in results.values())
    (warning,) = caplog.messages
    assert warning.startswith("Documents cannot be read")
    assert caching.DocumentCache().usage() == (0, 0)


def test_broken_isolation_raises(read, cache, monkeypatch):
    def refuse(*_):
        raise IsolationBroken("The network is reachable.", [])

    monkeypatch.setattr(workers, "SandboxSession", refuse)
    with pytest.raises(IsolationBroken):
        read({"a.pdf": LEASE})
