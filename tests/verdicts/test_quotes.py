import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockedroom.verdicts import quotes
from lockedroom.verdicts.quotes import find_quote, is_trivial


def line_of(quote, text):
    found = find_quote(quote, io.StringIO(text))
    return found and found.line


@pytest.mark.parametrize(
    ("quote", "written"),
    [
        ("she left the room", "she  left\n   the\troom"),
        ("she left the room", "> she left\n> the room"),
        ('"I wasn\'t there" - she said', "“I wasn’t there” — she said"),
        ("Time of death: 9:15 pm", "- **Time of death:** 9:15\u00a0pm"),
        ("a **torn** navy `cardigan`", "a _torn_ navy cardigan"),
        ("Renée's office...", "Rene\u0301e’s o\ufb03ce…"),
        ("凶手是张三在图书馆里", "他说凶手是**张三**在图书馆里面"),
        ("price * quantity", "price *\n    quantity"),
        ("paid $15 for it", "He paid $15 for it."),
        ("Ada,Lovelace,36", "Ada,Lovelace,36,12"),
        ("Carol Thompson,4471", "7,Carol Thompson,4471,100,paid"),
        ("she left the room", "then—she left the room—he says"),
        ("she left the room", ">> she left\n>> the room"),
        ("the glass was Carol", "the glass was Carol’s"),
        ("15 million to Bob", "He left $15 million to Bob"),
        ("WHERE total > 1000", "WHERE total\n  > 1000"),
        ("it was about 20 minutes", "> it was about\n> 20 minutes"),
        ("a well-known actor", "a well-\nknown actor"),
        ("犯人は図書館にいた", "犯人は図書\n館にいた"),
        ("ERROR connection refused", "\x1b[1;31mERROR\x1b[0m connection refused"),
        ("Tenant may terminate", r'{"text": "Terms\nTenant may terminate"}'),
        ("opened on 2024-03-02", "opened on 2024-03-02T09:00:00Z"),
        ("Carol Thompson,2024-03-01", "Carol Thompson,2024-03-01,22:15"),
        ("22:15,Carol entered", "2024-03-01,22:15,Carol entered"),
        ("555-0198,555-0104", "21:07,555-0198,555-0104,49"),
        ("22:30 in the library", "Seen from 21:00-22:30 in the library"),
        ("Carol Thompson", "Carol Thompson- she had the key"),
        ("blood type AB-", "blood type AB-\nCarol was there"),
        ("the house- and never", "He left the house— and never came back"),
        ("a well- known actor", "a well-\nknown actor"),
    ],
)
def test_differences_of_copying_are_allowed(quote, written):
    assert line_of(quote, f"first\n\n{written}\nlast\n") == 3


@pytest.mark.parametrize(
    ("quote", "written"),
    [
        ("she left the room", "she never left the room"),
        ("she left ... room", "she left the room"),
        ("he was paid $15", "he was paid $150"),
        ("he was paid $15", "he was paid $15,000"),
        ("5 million dollars", "15 million dollars"),
        ("the total is 23", "the total is 2*3"),
        ("select userid", "select user_id"),
        ("500 dollars to Bob", "Paid 1,500 dollars to Bob"),
        ("500 dollars today", "down -500 dollars today"),
        ("legal under the act", "illegal under the act"),
        ("the dose is 106 units", "the dose is 10⁶ units"),
        ("the therapist", "the the rapist"),
        ("The tenant can", "The tenant can’t terminate"),
        ("refundable after signing", "non-refundable after signing"),
        ("the drink is sugar", "the drink is sugar-free"),
        ("$4,000 for the year", "a result of -$4,000 for the year"),
        ("4,000 for the year", "a result of –$4,000 for the year"),
        ("4000,refund issued", "x,-4000,refund issued"),
        ("5 mg per day", "take .5 mg per day"),
        ("5 Prozent jährlich", "2,5 Prozent jährlich"),
        ("The prize was $15", "The prize was $15M"),
        ("MAX_UPLOAD = 10", "MAX_UPLOAD = 10_000_000"),
        ("AUTH_CHECK = True", "DISABLE_AUTH_CHECK = True"),
        ("she arrived at 9", "she arrived at 9:55"),
        ("WHERE total 1000", "WHERE total\n> 1000"),
        ("the fine is $1", '"the fine is $1,500," he said'),
        ("500-page report", "a 1,500-page report"),
        ("the rent is 1", "the rent is 1,200-1,500 a month"),
        ("refundable after signing", "non-\nrefundable after signing"),
    ],
)
def test_differences_of_meaning_are_not(quote, written):
    assert line_of(quote, written) is None


@pytest.mark.parametrize("quote", ["", "   ", "the", "Carol", "**__** --- ...", "a b c d e"])
def test_trivial(quote):
    assert is_trivial(quote)


def test_a_few_chinese_characters_are_enough():
    assert not is_trivial("她在图书馆")


@given(
    st.lists(st.sampled_from(["é ", "“a” ", "\n", "**b** ", "\n> ", "  "]), max_size=200),
    st.integers(1, 99),
)
def test_line_and_passage_are_right_wherever_blocks_end(filler, block):
    before = "".join(filler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quotes, "BLOCK", block)
        patch.setattr(quotes, "MIN_OVERLAP", 5)
        found = find_quote(
            "the torn cardigan", io.StringIO(f"{before}the *torn*\ncardigan lay there")
        )
    assert (found.line, found.passage[1]) == (before.count("\n") + 1, "the *torn*\ncardigan")


def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    (tmp_path / "big").write_text("filler words " * 5_000_000 + "the torn cardigan")
    tracemalloc.start()
    with (tmp_path / "big").open() as text:
        assert find_quote("the torn cardigan", text).line == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 << 20
