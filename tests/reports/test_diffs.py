import pytest

from lockedroom.reports.diffs import CUT_SHORT, side_by_side


@pytest.mark.parametrize(
    ("left", "right", "shown"),
    [
        ("1 000", "1\u00a0000", ("1␣000", "1⟨U+00A0⟩000")),
        ("a\tb", "a  b", ("a⇥b", "a␣␣b")),
        ("end", "end ", ("end", "end␣")),
        ("ab", "a\u200bb", ("ab", "a⟨U+200B⟩b")),
        ("caf\u00e9", "cafe\u0301", ("caf⟨U+00E9⟩", "cafe⟨U+0301⟩")),
        ("é 1", "é 2", ("é 1", "é 2")),
    ],
)
def test_lines_that_only_look_the_same_are_spelled_out(left, right, shown):
    (row,) = side_by_side(left + "\n", right + "\n")
    assert row.shown() == shown


@pytest.mark.parametrize(
    ("left", "right", "is_cut"),
    [
        ("a\n" * 60, "b\n" * 60, False),
        ("a\n" * 61, "b\n" * 61, True),
        ("a\n" + "=\n" * 500 + "a\n", "b\n" + "=\n" * 500 + "b\n", True),
    ],
    ids=["whole", "many rows", "a late difference"],
)
def test_diff_says_when_it_is_cut_short(left, right, is_cut):
    assert (side_by_side(left, right)[-1].left == CUT_SHORT) == is_cut
