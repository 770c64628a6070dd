"""Noticing a chart in a page's text, which holds the chart's labels and none of its values."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"(?<![\w.,])[-\u2212]?\d{1,15}(?:,\d{3})*(?:\.\d{1,6})?(?![\d,.]?\d)")


def has_axis(text: str) -> bool:
    """Whether evenly spaced numbers follow one another, as on an axis.

    Numbers that go up or down by one are taken for years or a list's, unless they reach zero.
    """
    numbers = [Decimal(n.replace(",", "").replace("\u2212", "-")) for n in _NUMBER.findall(text)]
    for start in range(len(numbers) - 2):
        first, second, third, *fourth = numbers[start : start + 4]
        step = second - first
        if not step or third - second != step:
            continue
        if 0 in (first, second, third) or (abs(step) != 1 and fourth == [third + step]):
            return True
    return False
