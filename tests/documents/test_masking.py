import pytest

from lockedroom.cases import open_case
from lockedroom.common.settings import SandboxSettings
from lockedroom.documents.collecting import open_sources
from tests.support.documents import pdf, zipped
from tests.support.helpers import write_files

pytestmark = pytest.mark.slow

# In each file the token is written in two parts, so that only its text shows it.
START, END = "ghp_u8Kq2LmZx7Vb4Nc9", "Rt1Yw6Hs3Jd5Fg0PaEiO"
PDF = pdf(f"BT /F 9 Tf 72 700 Td (The rent is 900. Use {START}) Tj ({END}) Tj ET".encode())
SCHEMAS = "http://schemas.openxmlformats.org"
WORD = {
    "_rels/.rels": f"""<Relationships xmlns="{SCHEMAS}/package/2006/relationships">
        <Relationship Id="1" Target="word/document.xml"
        Type="{SCHEMAS}/officeDocument/2006/relationships/officeDocument"/></Relationships>""",
    "word/document.xml": f"""<document xmlns="{SCHEMAS}/wordprocessingml/2006/main"><body><p>
        <r><t>The rent is 900. Use {START}</t></r><r><t>{END}</t></r></p></body></document>""",
}


def test_secret_in_a_documents_text_is_masked_and_its_file_withheld(tmp_path):
    files = {"a.pdf": PDF, "b.docx": zipped(WORD), "c.zip": zipped({"d.pdf": PDF})}
    folder = write_files(tmp_path / "c", files | {"clean.pdf": pdf(["Nothing here."])})
    settings = SandboxSettings()
    with open_case(folder, settings) as case, open_sources(case, settings) as sources:
        for name in ("a.pdf", "b.docx", "c.zip/d.pdf"):
            assert "900. Use WITHHELD_SECRET_1_" in sources.case.text_of(name).read_text()
            assert END not in sources.extractions[name].load().model_dump_json()
            assert sources.open(sources.find(name)).views
            # Pages are drawn from this path.
            assert "withholds" in sources.find(name).path.read_text()
        assert all("withholds" in (sources.case.root / name).read_text() for name in files)
        assert (sources.case.root / "clean.pdf").read_bytes().startswith(b"%PDF")
    settings = SandboxSettings(include_secrets=True)
    with open_case(folder, settings) as case, open_sources(case, settings) as sources:
        assert START + END in sources.case.text_of("a.pdf").read_text()
