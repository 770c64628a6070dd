"""Viewing and citing pages. The sandboxes are real, and the agent and the judge are scripted."""

import json

import pytest

from lockedroom import investigate, review, verify
from lockedroom.agent.replay import replay
from lockedroom.models.base import MAX_PICTURES
from lockedroom.records.trace import read_trace
from lockedroom.reports.html.trace import trace_page
from lockedroom.verdicts.pictures import NEEDS_SIGHT, NO_TEXT
from tests.support.documents import pdf
from tests.support.helpers import ROOT, events, write_zip
from tests.support.scripted import (
    Raw,
    answer,
    call,
    in_form_of,
    judgement,
    put_to_judge,
    reply,
    supports_all,
    tool_call,
)

pytestmark = pytest.mark.slow
LABELS = b"".join(b"BT /F 11 Tf 72 %d Td (%d) Tj ET " % (400 + 3 * n, n) for n in (60, 40, 20, 0))
CHART = b"BT /F 11 Tf 72 620 Td (Returns by quarter) Tj ET " + LABELS + b"120 400 40 111 re f"
VIEW = call("viewPage", path="report.pdf", page=2)
PAGE = {"source": "report.pdf", "page": 2}
JPEG = "/9j/"
REFUSALS = {
    "OpenAI": (400, "Invalid content type. image_url is only supported by certain models."),
    "OpenRouter": (404, "No endpoints found that support image input"),
    "llama.cpp": (500, "image input is not supported - hint: you may need to provide the mmproj"),
    "no cause named": (400, "messages[4].content must be a string"),
}


def verdict(*evidence, text="37 returns"):
    return {"answer": text, "confidence": 90, "evidence": list(evidence)}


def submit(*evidence, **fields):
    return call("submit_verdict", **verdict(*evidence, **fields))


def count_pictures(request):
    return json.dumps(request).count(JPEG + "4AAQ")


@pytest.fixture
def case(folder):
    (folder / "report.pdf").write_bytes(pdf(["The year went well for us."], CHART))
    return folder


@pytest.fixture
def run(case, model, runtime):
    def run(*replies, **options):
        model.will(*replies)
        return investigate(case, question="How many?", runtime=runtime, **model.options | options)

    return run


@pytest.fixture
def blind_judge(model):
    refusal = Raw(400, {"error": {"message": "This model does not support image input"}})
    model.judge = lambda asked: refusal if count_pictures(model.judged[-1]) else supports_all(asked)


def test_a_case_with_no_pages_has_no_such_tool(folder, model, runtime):
    investigate(folder, question="Who?", runtime=runtime, **model.will(answer()).options)
    assert "viewPage" not in model.tools()


def test_a_page_is_viewed_cited_judged_and_stored_once(run, model, case):
    outcome = run(VIEW, VIEW, submit(PAGE))
    [cited] = outcome.citations
    assert (outcome.status, cited.status, cited.reason) == ("accepted", "pictured", NO_TEXT)
    assert model.results(1) == [{"source": "report.pdf", "page": 2, "pages": 2}]
    roles = [message["role"] for message in model.requests[1]["messages"]]
    assert roles[-3:] == ["tool", "assistant", "user"]
    [stored] = [event["picture"] for event in events(outcome.trace, "picture")]
    assert outcome.trace.read_text().count(stored["base64"]) == 1
    assert stored["base64"] in json.dumps(model.judged[0])
    assert put_to_judge(model.judged[0])["evidence"] == [
        {"id": "E1", "source": "report.pdf", "location": "page 2", "picture": 1}
    ]
    trace = read_trace(outcome.trace)
    assert replay(trace, {}).holds
    (case / "report.pdf").write_bytes(pdf(["The year went well for us."], LABELS))
    assert not replay(trace, {}).holds
    page = trace_page(trace)
    assert NO_TEXT in page and stored["base64"] in page.partition('id="steps"')[0]


@pytest.mark.parametrize("api", ["responses", "messages", "ollama"])
def test_each_api_is_sent_the_picture_in_its_own_form(run, model, api):
    replies = [in_form_of(f"/{api}", each) for each in (VIEW, submit(PAGE | {"quote": ""}))]
    outcome = run(*replies, api=api, tools="files")
    data = events(outcome.trace, "picture")[0]["picture"]["base64"]
    url, source = f"data:image/jpeg;base64,{data}", {"media_type": "image/jpeg", "data": data}
    form = {
        "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
        "messages": {"type": "image", "source": {"type": "base64", **source}},
        "ollama": {"images": [data]},
    }[api]
    assert outcome.status == "accepted"
    assert all(json.dumps(form)[1:] in json.dumps(r) for r in (model.requests[1], *model.judged))


@pytest.mark.parametrize("server", REFUSALS)
def test_a_model_that_takes_no_pictures_is_told_once(run, model, server):
    status, message = REFUSALS[server]
    outcome = run(VIEW, Raw(status, {"error": {"message": message}}), VIEW, answer())
    assert outcome.status == "accepted"
    assert list(map(count_pictures, model.requests)) == [0, 1, 0, 0]
    assert json.dumps(model.requests[-1]).count("takes no pictures") == 1


def test_old_pictures_leave_the_context_and_a_resumed_run_has_the_rest(run, model, case):
    (case / "long.pdf").write_bytes(pdf(*[[f"Page {n}."] for n in range(9)]))
    views = [tool_call("viewPage", {"path": "long.pdf", "page": n}, f"v{n}") for n in range(1, 10)]
    first = run(reply(*views[:-1]), reply(views[-1]), reply(content="Hm."), max_steps=3)
    assert list(map(count_pictures, model.requests[:3])) == [0, MAX_PICTURES, MAX_PICTURES // 2]
    model.will(answer())
    assert investigate(resume=first.trace, max_steps=9, **model.options).status == "accepted"
    assert count_pictures(model.requests[-1]) == MAX_PICTURES // 2


def test_only_the_cases_own_pages_can_be_viewed(run, model, case):
    write_zip(case / "box.zip", {"a/b.pdf": pdf(["Inside."])})
    paths = ["box.zip/a/b.pdf", "/case-text/report.pdf.txt", "/etc/passwd", "../x.pdf", "note.txt"]
    run(
        reply(*(tool_call("viewPage", {"path": p}, f"v{n}") for n, p in enumerate(paths))), answer()
    )
    assert ["error" in each for each in model.results()] == [False, False, True, True, True]


def test_a_page_is_unsupported_with_no_judge(case):
    outcome = verify(case, verdict(PAGE, text="Many"))
    assert outcome.status == "ungrounded"
    assert [(c.status, c.reason) for c in outcome.citations] == [("unsupported", NEEDS_SIGHT)]


def test_a_page_is_unsupported_with_a_judge_that_cannot_see(case, model, blind_judge):
    outcome = verify(case, verdict(PAGE), **model.options)
    assert outcome.status == "ungrounded" and not outcome.judged and len(model.judged) == 1
    assert [(c.status, c.reason) for c in outcome.citations] == [("unsupported", NEEDS_SIGHT)]


def test_the_judge_may_refuse_a_reading(case, model):
    model.judge = lambda _: judgement("contradicted")
    assert verify(case, verdict(PAGE), **model.options).status == "ungrounded"


@pytest.mark.parametrize(
    "cited", [PAGE | {"page": 3}, {"source": "note.txt", "page": 1}, {"source": "report.pdf"}]
)
def test_what_is_not_a_page_never_reaches_the_judge(case, model, cited):
    assert verify(case, verdict(cited), **model.options).status != "accepted"
    assert not model.judged


def test_a_quote_of_an_axis_comes_with_its_chart(case, model):
    verify(case, verdict(PAGE | {"quote": "Returns by quarter 60"}, text="60"), **model.options)
    verify(
        case,
        verdict({"source": "report.pdf", "quote": "year went well"}, text="Well"),
        **model.options,
    )
    assert list(map(count_pictures, model.judged)) == [1, 0]
    assert put_to_judge(model.judged[0])["evidence"][-1]["may_be_labels_of_a_chart"]


def test_a_quote_from_ocr_comes_with_its_picture_if_the_judge_can_see(case, model, blind_judge):
    (case / "scan.png").write_bytes((ROOT / "tests/documents/samples/scan.png").read_bytes())
    cited = {"source": "scan.png", "quote": "The deposit is raised"}
    assert verify(case, verdict(cited, text="Yes"), **model.options).status == "accepted"
    assert list(map(count_pictures, model.judged)) == [1, 0]
    assert "picture" not in put_to_judge(model.judged[1])["evidence"][-1]


def test_a_reviews_cell_says_that_no_text_backs_it(case, model):
    answers = [{"question": 1, "answer": "37", "evidence": [PAGE]}]
    model.will(call("submit_verdict", answers=answers))
    table = review(case, questions=["How many?"], each="*.pdf", out="out", **model.options)
    [cell] = table.rows[0].cells
    assert cell.is_accepted and "no text backs" in cell.reason
