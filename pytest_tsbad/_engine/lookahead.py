"""Finding out by experiment whether a row's score depends on later rows.

The rows from a cut onwards are replaced, and the scores before the cut are compared. The series
keeps its length, so a detector's batches, and the rounding that goes with them, stay the same.
"""

from __future__ import annotations

import math
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

MIN_TEST_SCORES = 8
CLEARLY = 30  # a score that moves by this many tolerances would move in a similar detector too


@dataclass(frozen=True)
class LookAhead:
    """How far a detector reads ahead. Baselines store it, so it holds none of the data's values."""

    kind: Literal["none", "rows", "whole", "unknown"]
    rows: int = 0  # the furthest before a cut that a score moved
    sure_rows: int = 0  # the same, counting only large moves
    explanation: str = ""

    @property
    def found(self) -> bool:
        return self.kind in ("rows", "whole")

    def further_than(self, before: LookAhead) -> bool:
        """Whether the detector has started to look ahead, or looks further. False if unknown."""
        if not self.found or before.kind in ("whole", "unknown"):
            return False
        # Where a reach fades out, or passes through a median, its measure shifts with the scores.
        # So the low estimate of today has to pass the high estimate of before, with a margin.
        return before.kind == "none" or self.sure_rows > 1.1 * before.rows + 2

    def __str__(self) -> str:
        return {
            "none": "does not look ahead",
            "rows": f"looks ahead by {_count(self.rows)}",
            "whole": "looks ahead at the whole series",
            "unknown": "look-ahead unknown",
        }[self.kind]


class _Reach(NamedTuple):
    """How far before one cut the scores moved, in rows."""

    rows: int
    cut: int
    sure_rows: int


def find_look_ahead(
    score: Callable[[Floats], Floats], values: Floats, rows: range, scores: Floats, train_end: int
) -> LookAhead:
    """Call `score` three more times on changed values, and once on the same if any score moved.

    `score(values)` runs the seeded detector on a whole series, and gave `scores` for `rows`.
    Rows before `train_end` are never changed.
    """
    test_rows = rows[bisect_left(rows, train_end) :]
    if len(test_rows) < MIN_TEST_SCORES:
        return _unknown(f"{len(test_rows)} scored test rows are too few for the experiment")

    trials: dict[int, Floats] = {}
    errors = []
    cuts = _cuts(test_rows, scores[-len(test_rows) :])
    for cut, changed in _changed_series(values, cuts, train_end):
        try:
            trials[cut] = _quietly(score, changed)
        except Exception as error:  # its message may quote the data, so only its type is kept
            errors.append(type(error).__name__)

    reaches = _reaches(rows, scores, trials, noise=0)
    if reaches:
        try:
            again = _quietly(score, values)
        except Exception as error:
            return _unknown(f"the detector raised {type(error).__name__} when it was run again")
        if not repeats(scores, again):
            return _unknown(
                "the detector does not repeat: the same rows and seed gave other scores. Seed "
                "every random generator that it uses, and keep nothing between calls"
            )
        reaches = _reaches(rows, scores, trials, _noise(scores, again))
    if reaches:
        return _describe(reaches, test_rows.start, cuts[-1])
    # One failure is let pass, since a detector may well refuse values below those it has seen.
    if len(errors) > 1:
        return _unknown(f"the detector raised {errors[-1]} when later rows were changed")
    if all(np.array_equal(trial, scores) for trial in trials.values()):
        return _unknown(
            "no score moved, not even those of the changed rows. The detector may not use the rows "
            "that it is given"
        )
    return LookAhead("none", explanation="changing later rows moved no earlier score")


def repeats(scores: Floats, again: Floats) -> bool:
    """Whether two runs differ by no more than rounding, such as that of threaded sums."""
    return bool(_noise(scores, again) <= max(1e-3 * _spread(scores), 1e-12 * np.abs(scores).max()))


def _noise(scores: Floats, again: Floats) -> float:
    return max(0.0, float((np.abs(again - scores) - 1e-6 * np.abs(scores)).max()))


def _cuts(test_rows: range, test_scores: Floats) -> list[int]:
    """Three rows, ascending, each straight after a scored one."""
    count = len(test_rows)
    middle, last = count // 2, count * 3 // 4
    # The first is early, to take away the highest score, which others may be scaled by. But it
    # spares a warm-up in which rows share the score of the first full window.
    warm_up = int((test_scores != test_scores[0]).argmax())
    first = min(max(count // 10, warm_up + 1), count // 3)
    while math.gcd(middle - first, last - middle) > 1:  # or blocks could end at every cut
        first += 1
    return [test_rows[index - 1] + 1 for index in (first, middle, last)]


def _changed_series(
    values: Floats, cuts: list[int], train_end: int
) -> Iterator[tuple[int, Floats]]:
    """Each cut, with a copy of the series whose rows from there on are replaced.

    Far rows cannot raise a score that is already at its limit, as a forest's may be, and calm
    rows cannot lower one that is at its floor. So there are both.
    """
    random = np.random.default_rng(0)
    median = np.median(values[:train_end], axis=0)
    low, high = values.min(axis=0), values.max(axis=0)
    span = np.where(high > low, high - low, np.maximum(np.abs(high), 1))

    def calm(count: int) -> Floats:
        rows: Floats = median + 0.1 * (values[random.integers(train_end, size=count)] - median)
        return rows

    def far(count: int) -> Floats:
        distances: Floats = span * random.uniform(1, 4, (count, len(span)))
        return distances

    def below_or_calm(count: int) -> Floats:
        return np.where(np.arange(count)[:, None] % 8 >= 3, low - far(count), calm(count))

    def above(count: int) -> Floats:
        rows: Floats = high + far(count)
        return rows

    for cut, fill in zip(cuts, (calm, below_or_calm, above), strict=True):
        changed = np.array(values, dtype=np.float64)
        changed[cut:] = fill(len(values) - cut)
        changed.flags.writeable = False
        yield cut, changed


def _quietly(score: Callable[[Floats], Floats], values: Floats) -> Floats:
    """Warnings about rows that we made up are of no use to the user."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return score(values)


def _spread(scores: Floats) -> float:
    low, high = np.quantile(scores, [0.25, 0.75])
    return float(high - low)


def _reaches(rows: range, scores: Floats, trials: dict[int, Floats], noise: float) -> list[_Reach]:
    """One for each trial in which a score before the cut moved by more than rounding."""
    spread, reaches = _spread(scores), []
    for cut, trial in trials.items():
        # Rounding grows with a score's own size and, in an FFT, with the largest score of all.
        # That share is capped, or one giant score would hide what happens to all the others.
        largest = max(np.abs(scores).max(), np.abs(trial).max())
        shared = max(np.clip(1e-6 * largest, 1e-4 * spread, 1e-2 * spread), 1e-13 * largest)
        tolerance = 1e-5 * np.abs(scores) + shared + 10 * noise
        before = slice(bisect_left(rows, cut))
        moves = np.abs(trial - scores)[before]
        moved, clearly = moves > tolerance[before], moves > CLEARLY * tolerance[before]
        if moved.any():
            sure_rows = cut - rows[int(clearly.argmax())] if clearly.any() else 0
            reaches.append(_Reach(cut - rows[int(moved.argmax())], cut, sure_rows))
    return reaches


def _describe(reaches: list[_Reach], first_test_row: int, last_cut: int) -> LookAhead:
    rows, cut, _ = max(reaches)
    sure = sorted(reach.sure_rows for reach in reaches)
    seen = (
        f"changing the rows from {cut} on moved the score of row {cut - rows}, "
        f"{_count(rows)} earlier"
    )
    from_start = [one.cut for one in reaches if one.rows > 0.75 * (one.cut - first_test_row)]
    # A fixed reach can span all the rows before an early cut, but then two cuts agree on it.
    fixed = sum(one.rows > 0.75 * rows for one in reaches) > 1
    if last_cut in from_start or (from_start and not fixed):
        cause = (
            "The likely cause is a figure taken from all the test rows, as when values or scores "
            "are scaled by their mean, maximum or rank, or a model that is fitted on them"
        )
        return LookAhead("whole", rows, sure[-1], f"{seen}. {cause}")
    cause = (
        f"The likely cause is a centred window of about {2 * rows + 1} rows, scores that are moved "
        "to earlier rows, or rows that are scaled in batches"
    )
    # The second furthest, since one cut alone may be lucky.
    return LookAhead("rows", rows, sure[-2:][0], f"{seen}. {cause}")


def _unknown(cause: str) -> LookAhead:
    return LookAhead("unknown", explanation=cause)


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows} rows"
