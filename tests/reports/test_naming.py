import pytest

from lockedroom.reports.html.naming import named_in

PATHS = ["a.md", "s/b.md", "s/c.md", "s/d e.md"]


@pytest.mark.parametrize(
    ("commands", "named"),
    [
        ("cat *", ["a.md"]),
        ("cd s\ncat *", PATHS[1:]),
        ("cd s; cd ..; cat ./*.md", ["a.md"]),
        ("cd /tmp; cat /case-files/s/[bc].md", PATHS[1:3]),
        ("cat s/{b,c}.md", PATHS[1:3]),
        ("cat 's/d e.md'", PATHS[3:]),
        ("grep -r x .", []),
    ],
)
def test_named(commands, named):
    assert [path for path, is_named in named_in(commands, PATHS).items() if is_named] == named
