"""Figures that one step of arithmetic makes from quoted ones."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from lockedroom.verdicts.numbers import Number, half_of_last_place

MAX_OPERANDS = 40
# With many operands, a short figure is bound to be near some result, which then shows nothing.
MAX_CHANCE = Decimal("0.2")


@dataclass(frozen=True)
class Backing:
    """A value in the evidence."""

    value: Decimal
    #: Scales that its table may be in.
    scales: tuple[int, ...] = ()
    is_percent: bool = False


class Derived:
    """The sums, means, differences, ratios, shares and growth rates of some figures."""

    def __init__(self, operands: Sequence[Backing]) -> None:
        operands = [each for each in dict.fromkeys(operands) if each.value][:MAX_OPERANDS]
        amounts: set[Decimal] = set()
        percents: set[Decimal] = set()
        for a, b in itertools.permutations(operands, 2):
            total, difference = a.value + b.value, abs(a.value - b.value)
            if a.is_percent and b.is_percent:
                percents |= {total, difference}
                # As percentage points.
                amounts.add(difference)
            elif a.is_percent:
                amounts |= {a.value * b.value * scale / 100 for scale in (1, *b.scales)}
            elif not b.is_percent:
                for scale in (1, *a.scales):
                    x, y = a.value * scale, b.value * (scale if scale in b.scales else 1)
                    amounts |= {x + y, abs(x - y)}
                amounts.add(a.value / b.value)
                percents |= {100 * a.value / b.value, 100 * difference / b.value}
        for start, first in enumerate(operands):
            sums = list(itertools.accumulate(each.value for each in operands[start : start + 6]))
            means = [total / count for count, total in enumerate(sums, 1)]
            # A month's amount for a year.
            totals = [*sums[2:], *means[1:], first.value * 12]
            results = percents if first.is_percent else amounts
            results |= {total * scale for total in totals for scale in (1, *first.scales)}
        self._results = {False: sorted(amounts), True: sorted(percents)}

    def backs(self, number: Number) -> bool:
        """Whether a result rounds to this number, and few others of its size would be as lucky."""
        results = self._results[number.is_percent]

        def count(low: Decimal, high: Decimal) -> int:
            return bisect_right(results, high) - bisect_left(results, low)

        for reading in filter(None, number.readings):
            value, margin = reading * number.scale, half_of_last_place(reading) * number.scale
            low, high = value / 2, value * 2
            chance = count(low, high) * 2 * margin / (high - low)
            if chance <= MAX_CHANCE and count(value - margin, value + margin):
                return True
        return False
