import pytest

from lockedroom import ModelError, investigate
from lockedroom.models.secrets import real_keys
from tests.support.helpers import cli, write_files
from tests.support.scripted import Raw, answer, bash


@pytest.mark.parametrize(
    "key", ["anything", "not-needed", "lm-studio", "12345678", "sk-no-key-required", "EMPTY"]
)
def test_placeholder_is_not_taken_for_a_key(monkeypatch, key):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", key)
    assert real_keys() == []


@pytest.mark.parametrize("key", ["sk-ant-madeup", "9f86d081884c", "AIzaMadeUpWithNoDigitsInIt"])
def test_real_key_is_known(monkeypatch, key):
    monkeypatch.setenv("GOOGLE_API_KEY", key)
    assert real_keys() == [key]


@pytest.mark.slow
def test_placeholder_stays_in_the_evidence_and_the_trace_replays(model, folder, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "anything")
    write_files(folder, {"note.txt": "Ada would open anything.\n"})
    model.will(bash("cat note.txt"), answer(quote="Ada would open anything"))
    outcome = investigate(folder, question="Who opens anything?", shell="bashkit", **model.options)
    assert outcome.status == "accepted" and "[redacted]" not in outcome.trace.read_text()
    assert cli("replay", outcome.trace, "--shell", "bashkit").returncode == 0


def test_key_made_of_words_is_kept_out_of_errors(model, folder, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "opensesame")
    model.will(Raw(401, {"error": {"message": "Bad key opensesame"}}))
    with pytest.raises(ModelError) as caught:
        investigate(folder, question="Who?", tools="none", **model.options)
    assert "opensesame" not in caught.value.trace.read_text() + str(caught.value)


def test_known_secrets_are_masked_for_the_model_and_the_judge(model, folder, monkeypatch):
    monkeypatch.setenv("LOCKEDROOM_API_KEY", "q7Zr0own4Key9x2")
    write_files(folder, {".env": "DB_PASSWORD=x9Fk2Lq8Zr4w\n"})
    model.will(answer())
    question = "Who has q7Zr0own4Key9x2 and x9Fk2Lq8Zr4w?"
    assert investigate(folder, question=question, tools="none", **model.options).judged
    sent = str(model.requests + model.judged)
    assert "Who has WITHHELD_SECRET and WITHHELD_SECRET?" in sent
    assert "q7Zr0own4Key9x2" not in sent and "x9Fk2Lq8Zr4w" not in sent
