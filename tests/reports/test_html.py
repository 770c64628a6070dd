"""The pages, in real Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from lockedroom import Conversation, investigate
from lockedroom.common import bundled
from lockedroom.common.logs import NOTES
from lockedroom.documents import pages
from lockedroom.records.trace import read_trace
from lockedroom.reports.html.trace import trace_page
from tests.support.helpers import cli, events, write_files, write_zip
from tests.support.scripted import answer, bash, call, reply, tool_call

pytestmark = pytest.mark.slow

THORNWOOD = bundled.RECORDINGS / "thornwood.jsonl"
HOSTILE = "</pre></script><script>alert(1)</script><img src=x onerror=alert(2)>\"'{{7*7}}"
PHONE = {"viewport": {"width": 360, "height": 700}}


def test_citation_shows_without_a_click_and_leads_to_its_step(open_report):
    page = open_report(THORNWOOD)
    assert page.locator("h1").inner_text().startswith("Carol Thompson")
    assert page.locator("progress").count() == 4
    first = events(THORNWOOD)[-1]["citations"][0]
    assert page.locator("mark:visible").first.inner_text() == first["passage"][1]
    assert page.get_by_text(f"{first['source']}, line {first['line']}").first.is_visible()
    page.get_by_role("link", name="found in step").first.press("Enter")
    page.wait_for_selector("details[open] mark:has(:target)")
    assert page.locator("mark:has(:target)").inner_text() == first["passage"][1]


def test_link_shows_the_quote_in_the_cited_file_and_not_in_its_draft(open_report, folder, model):
    text = "".join(f"Clause {n} is spare.\n" for n in range(300)) + "The cap is\n£9,000 a year.\n"
    write_files(folder, {"draft.txt": f"Draft\n{text}", "signed.txt": f"Signed\n{text}"})
    both = [tool_call("bash", {"command": f"cat {n}.txt"}, n) for n in ("draft", "signed")]
    model.will(bash("cat draft.txt"), reply(*both), answer("A", "signed.txt", "cap is £9,000"))
    page = open_report(investigate(folder, question="Cap?", **model.options).trace, **PHONE)
    for _ in range(2):
        page.get_by_role("link", name="found in step 2").click()
        mark = page.locator("#step-2 mark")
        expect(mark).to_be_in_viewport(ratio=1)
        assert mark.text_content() == "cap is\n£9,000"
        assert (
            page.locator("pre", has=page.locator(":target")).text_content()
            == f"Signed\n{text[:-1]}"
        )
        page.locator("#step-2 details[open] summary").click()


def test_of_two_files_in_one_output_the_cited_one_is_marked(open_report, folder, model):
    write_files(folder, {"drafts/note.txt": "Ada kept the key."})
    model.will(bash("tail -n9 drafts/note.txt note.txt sub/*"), answer())
    page = open_report(investigate(folder, question="Who?", **model.options).trace)
    before = page.locator("#step-1 mark").evaluate("mark => mark.previousSibling.data")
    assert before.strip().endswith("==> note.txt <==\nOn Monday")
    assert page.locator("#files summary").last.inner_text() == "Never opened: 0"


def test_never_opened_has_the_files_in_archives(open_report, folder, model):
    write_zip(folder / "box.zip", {"read.txt": "Read.", "unread.txt": "Unread."})
    write_zip(folder / "raw.zip", {"copied.txt": "Copied."})
    model.will(bash("cat note.txt /case-text/box.zip/read.txt.txt; unzip -p raw.zip"), answer())
    page = open_report(investigate(folder, question="Who?", **model.options).trace)
    assert [each.locator("li").all_text_contents() for each in page.locator("#files ul").all()] == [
        ["box.zip", "box.zip/read.txt", "note.txt", "raw.zip"],
        ["box.zip/unread.txt", "sub/other.txt"],
        ["raw.zip/copied.txt"],
    ]


def test_a_line_is_given_only_if_it_is_the_files_own(open_report):
    page = open_report(THORNWOOD.with_name("dataroom.jsonl"), "--no-pictures")
    assert page.locator(".citation > p > code").all_inner_texts()[-2:] == [
        "drafts/amendment-2.docx",
        "correspondence/2024-09-03-second-amendment.eml",
    ]
    assert page.locator("img").count() == 0


def test_a_page_of_word_is_pictured_with_its_passage_marked(open_report):
    page = open_report(THORNWOOD.with_name("dataroom.jsonl"))
    in_word = page.locator(".page", has=page.get_by_alt_text("Page 1 of drafts/amendment-2.docx"))
    assert in_word.locator("rect").count() == 10


def test_libreoffice_is_announced_and_the_report_outlives_its_failure(monkeypatch, caplog):
    monkeypatch.setattr(pages, "OFFICE_PACKAGES", ("apt:lockedroom-no-such-package",))
    monkeypatch.setattr(NOTES, "propagate", True)
    html = trace_page(read_trace(THORNWOOD.with_name("dataroom.jsonl")))
    assert caplog.text.index("need LibreOffice") < caplog.text.index("with apt:lockedroom")
    assert "amendment-2.docx cannot be drawn" in caplog.text
    assert "Page 1 of scans/scan_0047.pdf" in html and "Page 1 of drafts/" not in html


def test_fits_a_phone_and_follows_the_colour_scheme(open_report):
    grounds = set()
    for scheme in ("light", "dark"):
        page = open_report(THORNWOOD, color_scheme=scheme, **PHONE)
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_hostile_text_stays_text_and_limits_are_marked(open_report, folder, model):
    write_files(folder, {"evil.txt": HOSTILE, "<img src=x>.txt": ""})
    model.will(
        bash(f"cat evil.txt # {HOSTILE}"),
        bash("seq 99999; sleep 9"),
        answer(HOSTILE, "evil.txt", HOSTILE),
    )
    page = open_report(investigate(folder, question=HOSTILE, timeout=1, **model.options).trace)
    assert page.locator("h1").inner_text().startswith(HOSTILE)
    assert page.locator("img").count() == 0 and page.locator("script").count() == 1
    assert page.locator("#step-2 .tag").all_inner_texts()[:2] == ["timed out", "truncated"]
    assert page.locator("#files summary").all_inner_texts() == [
        "Opened: 1",
        "Never opened: 3",
    ]
    assert "default-src 'none'" in page.locator("meta[http-equiv]").get_attribute("content")


def test_a_thousand_steps_of_a_killed_run_can_be_searched(open_report, tmp_path):
    start, _, _, _, turn, result = map(json.loads, THORNWOOD.read_text().splitlines()[:6])
    lines = [start]
    for step in range(1, 1001):
        lines += [
            turn | {"step": step},
            result | {"step": step, "arguments": {"command": f"echo <{step}>"}},
        ]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    page = open_report("t.jsonl")
    page.get_by_role("searchbox").fill("ECHO <777>")
    assert page.locator(".step:visible").get_attribute("id") == "step-777"
    assert page.locator("output").inner_text() == "1 of 1000"


def test_comparison_is_filtered_by_kind(open_report, folder, tmp_path):
    commands = ["cat note.txt", "ls -l note.txt", f"uname -r # {HOSTILE}"]
    (tmp_path / "c.txt").write_text("\n".join(commands))
    cli("compare", folder, "--commands", "c.txt", "-o", "c.json")
    page = open_report("c.json", **PHONE)
    assert page.locator("details:visible .tag").all_inner_texts() == ["silent", "cosmetic"]
    assert page.locator(".diff:visible td").count() == 2
    page.get_by_label("silent").uncheck()
    page.get_by_label("same").check()
    assert page.locator("details:visible .tag").all_inner_texts() == ["cosmetic", "same"]
    page.get_by_label("Search the commands").fill("uname")
    assert page.locator("details:visible .tag").all_inner_texts() == ["silent"]
    page.get_by_label("Search the commands").fill("")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("details[data-item=same]")
    assert page.locator("details:visible .tag").all_inner_texts() == ["cosmetic", "same"]
    assert "nothing warns the model" in page.inner_text("header")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    ("source", "out"), [("absent", "p.html"), ("case/note.txt", "p.html"), ("t", "t")]
)
def test_bad_input_loses_nothing(folder, tmp_path, source, out):
    (tmp_path / "t").write_bytes(THORNWOOD.read_bytes())
    assert cli("report", source, "-o", out).returncode == 2
    assert (tmp_path / "t").read_bytes() == THORNWOOD.read_bytes()


def test_evaluation_has_plots_and_links_to_its_runs(open_report, tmp_path, model):
    for files in (17, 40):
        cli("generate", f"c{files}", "--files", files)
    model.always = answer()
    flags = ["--model", HOSTILE, "--base-url", model.url, "--tools", "none", "--max-steps", 1]
    cli("eval", "c17", "c40", "--out", "out", *flags)
    page = open_report("out", **PHONE)
    assert (
        page.locator("svg circle").count() == 4 and HOSTILE in page.locator("h2").first.inner_text()
    )
    links = [link.get_attribute("href") for link in page.locator("#runs a").all()]
    assert len(links) == 2 and all((tmp_path / link).is_file() for link in links)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_answers_are_shown_in_order_each_with_its_own_status(open_report, model):
    shutil.copy(THORNWOOD, "t.jsonl")
    model.will(*[answer("Nobody", "timeline.md", "Nobody at all was there")] * 4)
    investigate(resume="t.jsonl", question=HOSTILE, model="scripted", base_url=model.url)
    page = open_report("t.jsonl", **PHONE)
    is_judged = read_trace(THORNWOOD).end.judged
    label, tone = ("accepted", "good") if is_judged else ("not judged", "warn")
    assert page.locator("nav .tag").all_inner_texts() == [label, "ungrounded"]
    first, second = page.locator(".answer").all()
    assert first.locator("h1").inner_text().startswith("Carol Thompson")
    assert "matches the answer key" in first.locator(f".banner.{tone}").inner_text()
    assert second.locator(".question").inner_text() == HOSTILE
    assert second.locator(".banner.bad").inner_text().startswith("Ungrounded")
    assert second.locator(".verified").count() == 0 and "answer key" not in second.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_each_answer_has_the_picture_of_its_own_page(open_report, model):
    recording = THORNWOOD.with_name("dataroom.jsonl")
    scan = events(recording)[-1]["citations"][0]
    words = " ".join(scan["quote"].split()[:5])
    model.will(
        call("abstain", reason="No."),
        *[answer("A", scan["source"], q) for q in (scan["quote"], words)],
    )
    with Conversation("dataroom", tools="none", **model.options) as chat:
        outcomes = [chat.ask(question) for question in ("One?", "Two?", "Three?")]
    page = open_report(outcomes[-1].trace)
    marks = [each.locator("rect").count() for each in page.locator(".answer").all()]
    assert marks == [0, len(scan["quote"].split()), 5]
    assert page.locator(".page img").first.evaluate("image => image.naturalWidth") > 500
