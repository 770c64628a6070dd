import pytest

from lockedroom import CommandResult
from lockedroom.compare.kinds import classify
from lockedroom.compare.syntax import stages
from lockedroom.reports.diffs import side_by_side

LISTED = "total 8\n-rw-r--r-- 1 root root 1724 Dec 25 03:36 a b.md\n"


def result(given):
    stdout, stderr, status = (given, "", 0) if isinstance(given, str) else given
    return CommandResult(stdout, stderr, status)


@pytest.mark.parametrize(
    ("command", "real", "emulated", "kind", "detail"),
    [
        ("cat x", ("", "cat: x: no\n", 1), ("", "other words\n", 1), "same", ""),
        ("find .", "a\nb\n", "b\na\n", "cosmetic", "order"),
        ("grep -rn x . | cut -c1", "a\nb\n", "b\na\n", "cosmetic", "order"),
        ("wc a", " 1  2 13 a\n", "      1       2      13 a\n", "cosmetic", "padding"),
        ("sort a | uniq -c", "      2 x\n", "   2 x\n", "cosmetic", "padding"),
        ("find . | xargs wc -l", "1 a\n2 b\n", "  2 b\n  1 a\n", "cosmetic", "padding, order"),
        (
            "ls -l",
            LISTED,
            "-rw-r--r--  1724 2026-01-01 00:00 a b.md\n",
            "cosmetic",
            "owners and times",
        ),
        ("ls -l", LISTED, LISTED.replace("1724", "1725"), "silent", "other output"),
        ("find . | sort", "a\nb\n", "b\na\n", "silent", "another order"),
        ("ls -t", "a\nb\n", "b\na\n", "silent", "another order"),
        ("cat find", "a\nb\n", "b\na\n", "silent", "another order"),
        ("cd x && ls || echo none", "a\nb\n", "b\na\n", "cosmetic", "order"),
        ("ls >/dev/null; jq keys a", "a\nb\n", "b\na\n", "silent", "another order"),
        ("find . -print -exec cat {} +", "a\nb\n", "b\na\n", "silent", "another order"),
        ("file * 2>&1", "a.log: text\n", "a.log: error text\n", "silent", "other output"),
        (
            "cat no; grep x a",
            ("x\n", "cat: no: No such file\n", 0),
            ("", "cat: no: not found\n", 1),
            "silent",
            "no output; status 1, not 0",
        ),
        (
            "ls no 2>&1",
            ("ls: 'no': gone\n", "", 2),
            ("ls: no: gone\n", "", 2),
            "loud",
            "other output",
        ),
        ("cat wc", "1  2\n", "1 2\n", "silent", "other output"),
        ("uniq -c", "  2 a  b\n", "  2 a b\n", "silent", "other output"),
        ("uniq -c", "  2   a\n", "  2 a\n", "silent", "other output"),
        ("grep -rl a .", "./a\n", "a\n", "silent", "paths differ in their leading ./"),
        (
            ">a; ls",
            ("a\n", "read-only\n", 0),
            ("", "EROFS\n", 1),
            "loud",
            "no output; status 1, not 0",
        ),
        (
            "stat -c %y a",
            "1970-01-01 09:00:00\n",
            "1970-01-01 00:00:00\n",
            "cosmetic",
            "owners and times",
        ),
        (
            "stat a; date",
            "1970-01-01 09:00:00\n",
            "1970-01-01 00:00:00\n",
            "silent",
            "other output",
        ),
        ("echo a", "a\n", "a", "silent", "other output"),
        ("grep x a", "x\n", ("", "", 1), "silent", "no output; status 1, not 0"),
        (
            "cat no; awk",
            ("x\n", "cat: no: absent\n", 0),
            ("", "cat: no: gone\n", 0),
            "silent",
            "no output",
        ),
        (
            "xxd a",
            "00\n",
            ("", "bash: xxd: command not found\n", 127),
            "loud",
            "no output; status 127, not 0",
        ),
        ("xxd a 2>&1 | cat", "00\n", "bash: xxd: command not found\n", "loud", "other output"),
    ],
)
def test_kind(command, real, emulated, kind, detail):
    assert classify(command, result(real), result(emulated)) == (kind, detail)


def test_stages_respect_quotes_and_what_comes_first():
    found = stages("cd a && grep 'x|y' $(ls | head) | wc -l >out")
    assert [stage.text for stage in found] == ["cd a", "grep 'x|y' $(ls | head)", "wc -l"]
    assert found[1].so_far == "cd a && grep 'x|y' $(ls | head)"
    assert stages("a || b") == stages("true && " * 1200 + "a | b") == []


def test_diff_starts_at_the_difference_however_far_in():
    lines = [f"{'x' * 900}{n}\n" for n in range(5000)]
    changed = [
        row
        for row in side_by_side("".join(lines), "".join(lines[:-1]) + "x" * 900 + "!\n")
        if row.differs
    ]
    assert [(row.left[-4:], row.right[-1]) for row in changed] == [("4999", "!")]
