"""Where the experiment on look-ahead cuts a series, and the rows that it puts after a cut.

A cut is given as the number of test scores before it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad.metrics._scored import runs

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

Fill = Callable[[int], "Floats"]  # gives so many rows


def level_start(scores: Floats) -> int:
    """How many scores come before the first change, as padding does. 0 if none changes."""
    return int((scores != scores[0]).argmax())


def fixed_cuts(scores: Floats) -> tuple[int, int, int]:
    """Early, in the middle and late. Stored reaches were measured at these, so they must stay."""
    count = len(scores)
    middle, last = count // 2, count * 3 // 4
    # The first is early, to take away the highest score, which others may be scaled by. But
    # within padding it would show nothing.
    first = min(max(count // 10, level_start(scores) + 1), count // 3)
    while math.gcd(middle - first, last - middle) > 1:  # or blocks could end at every cut
        first += 1
    return first, middle, last


def alarm_cuts(scores: Floats) -> tuple[int, int, int]:
    """One row into the highest run of scores, after its peak, and one row past its end."""
    high = (scores > np.median(scores)) | (scores == scores.max())
    spans = runs(high)
    # A run at an end of the series has no row before it, or no room for another after it.
    inner = spans[(spans[:, 0] > 0) & (spans[:, 1] < len(scores) - 1)]
    if len(inner):
        spans = inner
    start, stop = max(spans.tolist(), key=lambda span: scores[span[0] : span[1]].max())
    peak = start + int(scores[start:stop].argmax())
    last = len(scores) - 1
    return min(start + 1, last), min(peak + 1, last), min(stop + 1, last)


class Fills:
    """Made-up rows for one series.

    Far rows cannot raise a score that is already at its limit, as a forest's may be, and calm
    rows cannot lower one that is at its floor. So there are both.
    """

    def __init__(self, values: Floats, train_end: int) -> None:
        self._random = np.random.default_rng(0)
        self._train = values[:train_end]
        self._median = np.median(self._train, axis=0)
        self._low, self._high = low, high = values.min(axis=0), values.max(axis=0)
        self._span = np.where(high > low, high - low, np.maximum(np.abs(high), 1))

    def calm(self, count: int) -> Floats:
        drawn = self._train[self._random.integers(len(self._train), size=count)]
        rows: Floats = self._median + 0.1 * (drawn - self._median)
        return rows

    def below_or_calm(self, count: int) -> Floats:
        below = self._low - self._far(count)
        return np.where(np.arange(count)[:, None] % 8 >= 3, below, self.calm(count))

    def above(self, count: int) -> Floats:
        rows: Floats = self._high + self._far(count)
        return rows

    def _far(self, count: int) -> Floats:
        distances: Floats = self._span * self._random.uniform(1, 4, (count, len(self._span)))
        return distances
