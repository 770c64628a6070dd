import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lockedroom.documents import text_files
from lockedroom.documents.document import Document, Part
from lockedroom.documents.document_views import views_of_document
from lockedroom.documents.views import Source
from lockedroom.verdicts import windows
from lockedroom.verdicts.quotes import Match, Miss, QuoteFinder, SearchTimedOut, is_short


def find(quote, text, name="a.txt"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(text)
        return QuoteFinder().find(quote, Source(name, name, text_files.views_of_text(path, name)))


def find_in_parts(quote, *parts):
    views = views_of_document(Document(parts=list(parts)), is_mail=False)
    return QuoteFinder().find(quote, Source("d", "d", views))


def page(number, text, reading_order=None, **fields):
    return Part(
        location=f"page {number}", page=number, text=text, reading_order=reading_order, **fields
    )


@pytest.mark.parametrize(
    ("quote", "written"),
    [
        ("she left the room", "she  left\n   the\troom"),
        ('"I wasn\'t there" - she said', "“I wasn’t there” — she said"),
        ("Renée's office...", "Rene\u0301e’s o\ufb03ce…"),
        ("price * quantity", "price *\n    quantity"),
        ("paid $15 for it", "He paid $15 for it."),
        ("she left the room", "then—she left the room—he says"),
        ("15 million to Bob", "He left $15 million to Bob"),
        ("WHERE total > 1000", "WHERE total\n  > 1000"),
        ("a well-known actor", "a well-\nknown actor"),
        ("犯人は図書館にいた", "犯人は図書\n館にいた"),
        ("ERROR connection refused", "\x1b[1;31mERROR\x1b[0m connection refused"),
        ("opened on 2024-03-02", "opened on 2024-03-02T09:00:00Z"),
        ("22:30 in the library", "Seen from 21:00-22:30 in the library"),
        ("Carol Thompson", "Carol Thompson- she had the key"),
        ("blood type AB-", "blood type AB-\nCarol was there"),
        ("the house- and never", "He left the house— and never came back"),
        ("a well- known actor", "a well-\nknown actor"),
        ("no lasting damage", "no last-\n  ing damage"),
        ("no lasting damage", "no last\u00ad\ning dam\u200bage"),
        ("he ran -- and fell", "he ran — and fell"),
        ("The rent is due", "and the rent is due"),
        ("“the rent is due.”", "and the rent is due today"),
        ("... the rent is due…", "and the rent is due today"),
        ("3:the rent is due", "the rent is due"),
        ("/case-files/a.txt:3:the rent\n/case-files/a.txt-4-is due", "the rent\nis due"),
        ("Total $1,577 $2,004", "Total    $ 1,577    $ 2,004"),
        ("甲方应当，按时付款", "甲方应当，\n按时付款"),
        ("वह घर नहीं गया", "कल वह घर नहीं गया।"),
        ("login from 192.0.2.1", "login from 192.0.2.1:22"),
        ("id=7", "id=7"),
        ("Connection refused", "ERROR:root:Connection refused"),
        ('"GET /admin HTTP/1.1" 404', '"GET /admin HTTP/1.1" 404 512'),
        (". . . the rent is due . . .", "and the rent is due today"),
        ("『甲方应当按时付款』", "甲方应当按时付款"),
        ('"revenue_q1": 500, "net": -5', '{"revenue_q1":500,"net":-5}'),
        ("he ran - 5 miles", "he ran—5 miles"),
        ("a.txt:10:15 the rent is due", "10:15 the rent is due"),
        ("a.txt:3: the rent is due", "and the rent is due"),
        ("किराया नहीं दिया", "उसने किराया नहीं दिया था"),
        ("Paid", "| 7 | Paid | today |"),
    ],
)
def test_differences_of_copying_are_allowed(quote, written):
    assert find(quote, f"first\n\n{written}\nlast\n").place.line == 3


MARKUP = [
    ("a.md", "she left the room", "> she left\n> the room"),
    ("a.md", "it was about 20 minutes", "> it was about\n> 20 minutes"),
    ("a.md", "Time of death: 9:15 pm", "- **Time of death:** 9:15\u00a0pm"),
    ("a.md", "a **torn** navy `cardigan`", "a _torn_ navy cardigan"),
    ("a.md", "see the signed lease today", "see [the signed lease](l.pdf) today"),
    ("a.md", "凶手是张三在图书馆里", "他说凶手是**张三**在图书馆里面"),
    ("a.json", 'Zoë said "never" again', r'{"t": "Terms\nZo\u00eb said \"never\" again"}'),
    ("a.html", "Lee & Co must pay", "<p>Lee &amp; Co <i\nclass=x>must</i> pay</p>"),
    ("a.html", "Gold plan | 40", "<tr><td>Gold plan</td><td>40</td></tr>"),
    ("a.csv", '7,the "Rex" hotel', '7,"the ""Rex"" hotel",9'),
    ("a.csv", "Carol Thompson,4471", "7,Carol Thompson,4471,100,paid"),
    ("a.csv", "Carol Thompson, 4471, 100", "7,Carol Thompson,4471,100,paid"),
    ("a.csv", "45 Mill Road", "3,45 Mill Road"),
    ("a.csv", "555-0198,555-0104", "21:07,555-0198,555-0104,49"),
    ("a.csv", "200", "7,200,300"),
]


@pytest.mark.parametrize(("name", "quote", "written"), MARKUP)
def test_markup_may_be_left_out_in_its_own_format_alone(name, quote, written):
    assert find(quote, f"x\n\n{written}\n", name).place.line == 3
    assert isinstance(find(written, written, name), Match)
    assert isinstance(find(quote, written), Miss)


@pytest.mark.parametrize(
    ("name", "quote", "written"),
    [
        ("a.md", "lawful in this state", "**un**lawful in this state"),
        ("a.md", "the total is 234", "the total is 2*3*4"),
        ("a.md", '"Get": "", "Put": ""', '```\n"Get": "*", "Put": "*"\n```'),
        ("a.md", "Applies to: 18 years", "Applies to:\n> 18 years"),
        ("a.md", "the fee is 500 a month", "the fee is ~~500~~ a month"),
        ("a.html", "lawful in this state", "<b>un</b>lawful in this state"),
        ("a.html", "the dose is 106", "the dose is 10<sup>6</sup>"),
        ("a.html", "the fee is 500 a month", "the fee is <del>500</del> a month"),
        ("a.html", "Gold plan 1240", "<td>Gold plan</td><td>12</td><td>40</td>"),
        ("a.html", "the dose is 10", "the dose is 10<sup>6</sup>"),
        ("a.html", "lawful in this state", f'un<i style="{"a:b;" * 80}">lawful in this state</i>'),
        ("a.md", "refundable deposit", "> non-\n> refundable deposit"),
        ("a.json", "signed by Jos", r'"signed by Jos\u00e9"'),
        ("a.csv", "500 a month", '7,"1,500 a month"'),
        ("a.csv", "50;paid in full", "a;b\n12,50;paid in full"),
        ("a.csv", "Carol Thompson,9", "Carol Thompson,,,9"),
        ("a.eml", "the price is USD 15", "the price is USD 15=\n0,000"),
        ("a.log", "legal access", "\x1b[1mil\x1b[0mlegal access"),
        *(
            (f"a.{suffix}", "the room is access", "the room is access\x1b[0mible")
            for suffix in ("txt", "log", "md", "csv", "json", "html")
        ),
    ],
)
def test_leaving_markup_out_changes_no_meaning(name, quote, written):
    assert isinstance(find(quote, written, name), Miss)


def test_colour_codes_in_markdown_are_ignored():
    written = "\x1b[32mAll tests\x1b[0m **passed** today"
    assert not isinstance(find("All tests passed today", written, "a.md"), Miss)


@pytest.mark.parametrize(
    ("quote", "written"),
    [
        ("she left the room", "she never left the room"),
        ("she ... left the room", "she never left the room"),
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
        ("she left the Room", "she left the room"),
        ("the resume was sent", "the résumé was sent"),
        ("we met at the cafe", "we met at the café"),
        ("the loss is -500", "the loss is - 500"),
        ("the years 19901995", "the years 1990-\n1995"),
        ("the rate is 1.5", "the rate is 1. 5"),
        ("the total is 12500", "the total is 12 500"),
        ("la somme de 7", "la somme de 7\u202f250 euros"),
        ("the share is 1", "the share is 1/2"),
        ("the share is 2", "the share is 2¼"),
        ("run with -force", "run with --force"),
        ("5-year term applies", "a one year term applies"),
        ("9: the rent is due", "Clause 4: the rent is due"),
        ("1: the rent is due", "Clause 4: the rent is due"),
        ("b.txt:the rent is due", "the rent is due"),
        ("가능한 계약 조건", "불가능한 계약 조건"),
        ("Carol", "Carol left"),
        ("500 dollars today", "down -US$ 500 dollars today"),
        ("the rate is 10", "the rate is 10⁻⁶"),
        ("the rate is 10", "the rate is 10^6"),
        ("the rate is 1e", "the rate is 1e+5"),
        ("the rate is 10", "the rate is 10\u201320"),
        ("金额合计为人民币500", "金额合计为人民币500万元"),
        ("五百万元整人民币", "三千五百万元整人民币"),
        ("= 5 and running", "x != 5 and running"),
        ("refundable deposit", "non-\n" + " " * 70 + "refundable deposit"),
        ("the total is -500", "the total is \u2013 500"),
        ("the total is -500", "the total is—500"),
        ("the total is -500", "the total is-\n500"),
        ("the total is -$500", "the total is - $500"),
        ("the pages 10 -20", "the pages 10-20"),
        ("the values 1,500", "the values 1 ,500"),
        ("the values 1.500", "the values 1 .500"),
        ("0-day exploit found", "a 30 day exploit found"),
        ("0:apples were sold", "apples were sold"),
        ("1-year term applies", "year term applies"),
        ("1:30 pm at the hotel", "from 30 pm at the hotel"),
        ("1\tapples were sold", "9 apples were sold"),
    ],
)
def test_differences_of_meaning_are_not(quote, written):
    assert isinstance(find(quote, written), Miss)


def test_a_few_chinese_characters_are_enough():
    assert not is_short("她在图书馆") and is_short("a b c d e")


@pytest.mark.parametrize(
    ("text", "excerpt"),
    [
        (
            "Rain fell. Bo never left the room, said Dr. Ng. It hurt.",
            "Bo never «left the room», said Dr. Ng.",
        ),
        (
            "# Notes\nAda said that Bo never\nleft the room.\n\nNext.",
            "Ada said that Bo never\n«left the room».",
        ),
        ("- Ada stayed\n- Bo never left the room\n- Cy", "- Bo never «left the room»"),
        ("| Ada | no |\n| Bo left the room. Maybe | no |\n", "| Bo «left the room». Maybe | no |"),
        ("It is false that:\n- Bo left the room\n", "It is false that:\n- Bo «left the room»"),
    ],
)
def test_excerpt_is_the_whole_sentence_or_row(text, excerpt):
    assert "{}«{}»{}".format(*find("Left the room", text).excerpt) == excerpt


COLUMNS = page(
    1,
    "The buyer pays a non-        The seller may not\n"
    "returnable fee of 10-        end this agreement\n"
    "20 units.                    before June.\n",
    "The buyer pays a non-\nreturnable fee of 10-\n20 units.\n\n"
    "The seller may not\nend this agreement\nbefore June.\n",
)


def test_two_columns_are_read_in_order_and_a_splice_shows():
    excerpt = find_in_parts("end this agreement", COLUMNS).excerpt
    assert "".join(excerpt) == "The seller may not\nend this agreement\nbefore June."
    assert isinstance(find_in_parts("a non-returnable fee of 10-20 units", COLUMNS), Match)
    assert find_in_parts("fee of 1020 units", COLUMNS) is Miss.ABSENT
    assert find_in_parts("returnable fee", COLUMNS) is Miss.CUTS_A_WORD
    assert "units.      " in find_in_parts("20 units. before June", COLUMNS).excerpt[1]


def test_a_choice_cannot_be_cut_from_the_empty_box_after_it():
    form = page(1, "Ever bankrupt?   Yes  ☐   No  ☒\nEver sued?   ☒ Yes   ☐ No")
    assert find_in_parts("Ever bankrupt? Yes", form) is Miss.CUTS_A_WORD
    assert isinstance(find_in_parts("Ever sued? ☒ Yes", form), Match)


def test_table_row_verifies_and_a_label_with_another_rows_figure_does_not():
    table = page(
        4, "Sales      900    800\nProfit      70     60\n", "Sales\nProfit\n\n900\n70\n\n800\n60\n"
    )
    found = find_in_parts("Profit 70", table)
    assert ("".join(found.excerpt), found.place.page) == ("Profit      70     60", 4)
    assert find_in_parts("Profit 900", table) is Miss.ABSENT


def test_sentence_crosses_a_page_but_not_into_a_comment():
    pages = [
        page(1, "Lease of 2031\n\nThe tenant agrees that at no time will it ever\n\n  Acme, 1\n"),
        page(2, "Lease of 2031\n\nsublet the flat.\n\n  Acme, 2\n", ocr=True),
    ]
    found = find_in_parts("will it ever sublet the flat", *pages)
    assert (found.place.page, found.place.ocr) == (1, True)
    assert "at no time" in find_in_parts("sublet the flat", *pages).excerpt[0]
    assert find_in_parts("Lease of 2031", *pages).place.location == "page 1"
    parts = Part(text="The fee is"), Part(location="comment 1", text="far too high")
    assert find_in_parts("The fee is far too high", *parts) is Miss.ABSENT
    assert find_in_parts("comment 1", *parts) is Miss.ABSENT


@pytest.mark.parametrize("quote", ["1200", "[C2] 1200 | [D2] due", "1200 due", "1200 | due"])
def test_cell_is_located(quote):
    rows = [(1, [("A", "Name")]), (2, [("A", "Acme"), ("C", "1200"), ("D", "due")])]
    found = find_in_parts(quote, Part(location="Fees", kind="sheet", rows=rows))
    assert (found.place.location, "".join(found.excerpt)) == ("Fees!C2", "Acme | 1200 | due")


WORDS = [
    *("tenant", "Renée’s", "non-refundable", "can't", "£1,250.50", "-40", "12.5%", "(7)", "x=y+2"),
    *(
        "2031-03-14",
        "“quoted”",
        "end.",
        "Договор",
        "किराया",
        "계약은",
        "החוזה",
        "ﬁnal",
        "a@b.org",
        "≥3",
    ),
]
words = st.lists(st.sampled_from(WORDS), min_size=4, max_size=30)
spaces = st.sampled_from([" ", "\n", "  ", "\u00a0", "\n   "])


@st.composite
def text_and_span(draw):
    chosen = draw(words)
    start = draw(st.integers(0, len(chosen) - 4))
    span = " ".join(chosen[start : draw(st.integers(start + 4, len(chosen)))])
    assume(not is_short(span))
    return "".join(word + draw(spaces) for word in chosen), span


@given(text_and_span(), st.sampled_from(["a.txt", "a.md", "a.log", "a.json"]))
def test_any_span_of_whole_words_verifies(pair, name):
    text, span = pair
    assert " ".join(find(span, text, name).excerpt[1].split()) == span


@given(text_and_span(), st.data())
def test_any_change_of_a_letter_digit_or_sign_does_not(pair, data):
    text, span = pair
    index = data.draw(st.sampled_from([n for n, char in enumerate(span) if char != " "]))
    # None of these is anywhere in the text, so the changed quote cannot be true by chance.
    changed = span[:index] + data.draw(st.sampled_from("z9$<ж#")) + span[index + 1 :]
    assert isinstance(find(changed, text), Miss)


@given(
    st.lists(st.sampled_from(["é ", "“a” ", "\n", "untorn ", "  "]), max_size=400),
    st.integers(1, 99),
)
def test_line_and_boundaries_are_right_wherever_windows_end(filler, block):
    before = "".join(filler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "BLOCK", block)
        for name, size in {"SIZE": 100, "OVERLAP": 60, "MARGIN": 10}.items():
            patch.setattr(windows, name, size)
        found = find("torn cardigan", f"{before}untorn cardigan, torn\ncardigan lay{before}")
    assert (found.place.line, found.excerpt[1]) == (before.count("\n") + 1, "torn\ncardigan")


def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    (tmp_path / "big").write_text("filler words " * 5_000_000 + "the torn cardigan")
    source = Source("big", "big", text_files.views_of_text(tmp_path / "big", "big"))
    tracemalloc.start()
    assert QuoteFinder().find("the torn cardigan", source).place.line == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 << 20
    with pytest.raises(SearchTimedOut):
        QuoteFinder(deadline=0).find("the torn cardigan", source)


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        ("a.py", "# Bo never\n# left the room.", "never"),
        ("a.c", "/*\n * Bo never\n * left the room.\n */", "never"),
        ("a.txt", "1.\tBo has never\nleft the room.", "never"),
        ("a.txt", "Nobody from Acme Bros. Holdings left the room.", "Nobody"),
        ("a.txt", "I never... Left the room.", "never"),
        ("a.txt", "Bo never \x1e left the room.", "never"),
        ("a.csv", 'a,b\nBo,"never\nleft the room"\n', 'Bo,"never'),
        ("a.md", "~~Rain fell. Bo left the room. It hurt.~~", "~~"),
        ("a.html", "<del><p>Bo left the room.</p></del>", "<del>"),
        ("a.html", "<!--\nBo left the room\n-->", "<!--"),
        ("a.html", "<p title='Bo never\nleft the room'>", "never"),
    ],
)
def test_excerpt_shows_what_denies_the_quote(name, text, shown):
    assert shown in find("left the room", text, name).excerpt[0]


def test_excerpt_keeps_the_rows_of_a_web_page_apart():
    rows = "<tr><td>Gold plan</td></tr><tr><td>12</td></tr>"
    assert "\n" in find("Gold plan 12", rows, "a.html").excerpt[1]


@pytest.mark.parametrize(
    ("name", "unit", "count"),
    [
        ("a.md", "[", 10**6),
        ("a.md", "*a ", 10**6),
        ("a.html", "<!--", 10**5),
        ("a.html", "9", 5000),
    ],
)
def test_a_long_run_of_unclosed_markup(name, unit, count):
    assert find("the torn cardigan", "&#" + unit * count, name) is Miss.ABSENT


def test_half_an_emoji_in_json_leaves_an_excerpt_that_can_be_saved():
    assert find("the torn cardigan", r'"the torn cardigan \ud83d"', "a.json").excerpt[2].encode()


@pytest.mark.parametrize(
    ("kind", "true", "false"),
    [
        ("sheet", "[Fees!A2] 1200", "[Fees!A3] 1200"),
        ("sheet", "[A2] 1200 | [B2] due", "[A2] 1200 | [C2] due"),
        ("sheet", "[Fees!A3] 900", "[Costs!A3] 900"),
        ("table", "[Fees row 2] A: 1200", "[Fees row 3] A: 1200"),
    ],
)
def test_cells_address_in_a_quote_must_be_true(kind, true, false):
    rows = [(2, [("A", "1200"), ("B", "due")]), (3, [("A", "900")])]
    part = Part(location="Fees", kind=kind, rows=rows)
    assert isinstance(find_in_parts(true, part), Match)
    assert isinstance(find_in_parts(false, part), Miss)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "Run `make\nall` first,\nas Ada **kept** the key."),
        ("a.csv", 'a,"two\nlines"\nb,Ada kept the key\n'),
        ("a.html", "<p\nclass=a>&#10;</p>\n<p>Ada <b>kept</b> the key</p>"),
        ("a.txt", "a\fb\u2028c\r\n\r\nAda kept the key"),
    ],
)
def test_line_is_the_files_own(name, text):
    assert find("Ada kept the key", text, name).place.location == "line 3"
