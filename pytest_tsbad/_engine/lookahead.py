"""Finding out by experiment whether a row's score depends on later rows.

The rows from a cut onwards are replaced, and the scores before the cut are compared. The series
keeps its length, so a detector's batches, and the rounding that goes with them, stay the same.
"""

from __future__ import annotations

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from pytest_tsbad._engine.cuts import Fill, Fills, alarm_cuts, fixed_cuts, level_start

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


class _Run(NamedTuple):
    values: Floats
    scores: Floats


class _Trial(NamedTuple):
    """A series' scores, and a run on a copy that is the same before the cut."""

    cut: int
    scores: Floats
    changed: _Run


class _Reach(NamedTuple):
    """How far before one cut the scores moved, in rows."""

    rows: int
    cut: int
    sure_rows: int


def find_look_ahead(
    score: Callable[[Floats], Floats], values: Floats, rows: range, scores: Floats, train_end: int
) -> LookAhead:
    """Call `score` up to eight times on changed values, and once on the same if any score moved.

    `score(values)` runs the seeded detector on a whole series, and gave `scores` for `rows`.
    Rows before `train_end` are never changed.
    """
    test_rows = rows[bisect_left(rows, train_end) :]
    if len(test_rows) < MIN_TEST_SCORES:
        return _unknown(f"{len(test_rows)} scored test rows are too few for the experiment")

    experiment = _Experiment(score, values, rows, scores, train_end)
    try:
        # The fixed cuts alone measure a reach. Cuts that follow the scores would make it wander.
        if reaches := experiment.reaches(experiment.at_fixed_cuts()):
            return _describe(reaches, test_rows.start, test_rows[experiment.fixed[-1] - 1] + 1)
        if reaches := experiment.reaches(experiment.at_alarms()):
            return _describe_at_alarms(max(reaches))
    except _CannotTell as cause:
        return _unknown(str(cause))
    # One kind of rows may fail, since a detector may well refuse values below those it has seen.
    if len(experiment.errors) > 1:
        *_, error = experiment.errors.values()
        return _unknown(f"the detector raised {error} when later rows were changed")
    if not experiment.responded:
        return _unknown(
            "no score moved, not even those of the changed rows. The detector may not use the rows "
            "that it is given"
        )
    return LookAhead("none", explanation="changing later rows moved no earlier score")


class _CannotTell(Exception):
    """Its message is the cause."""


class _Experiment:
    """Calls the detector on changed copies of one series."""

    def __init__(
        self,
        score: Callable[[Floats], Floats],
        values: Floats,
        rows: range,
        scores: Floats,
        train_end: int,
    ) -> None:
        self.score, self.rows, self.original = score, rows, _Run(values, scores)
        self.test_rows = rows[bisect_left(rows, train_end) :]
        self.test_scores = scores[-len(self.test_rows) :]
        self.fixed = fixed_cuts(self.test_scores)
        self.fills = Fills(values, train_end)
        self.errors: dict[Fill, str] = {}
        self.responded = False
        self.far: _Run | None = None  # that of the last fixed cut

    def at_fixed_cuts(self) -> Iterator[_Trial]:
        first, middle, last = self.fixed
        yield from self._try(self.original, first, self.fills.calm)
        yield from self._try(self.original, middle, self.fills.below_or_calm)
        for trial in self._try(self.original, last, self.fills.above):
            self.far = trial.changed
            yield trial

    def at_alarms(self) -> Iterator[_Trial]:
        """Logic that joins, drops or moves alarms acts only on the rows next to one."""
        calm, above = self.fills.calm, self.fills.above
        inside, peak, after = alarm_cuts(self.test_scores)
        for index, fill in ((inside, calm), (peak, above), (after, above)):
            yield from self._try(self.original, index, fill)
        # The scores may have no run, as when a spike is interpolated over. But the far rows of the
        # last fixed cut make one. It is ended after a row, and then followed by another.
        start = self.fixed[-1]
        if self.far:
            for spike in self._try(self.far, start + 1, calm):
                yield spike
                yield from self._try(spike.changed, start + 2, above)

    def reaches(self, trials: Iterable[_Trial]) -> list[_Reach]:
        """Of the trials in which an earlier score moved by more than the detector's own noise."""
        moved = [trial for trial in trials if _reach(self.rows, trial, noise=0)]
        return [reach for trial in moved if (reach := _reach(self.rows, trial, self._noise))]

    @cached_property
    def _noise(self) -> float:
        try:
            again = _quietly(self.score, self.original.values)
        except Exception as error:
            cause = f"the detector raised {type(error).__name__} when it was run again"
            raise _CannotTell(cause) from None
        if not repeats(self.original.scores, again):
            raise _CannotTell(
                "the detector does not repeat: the same rows and seed gave other scores. Seed "
                "every random generator that it uses, and keep nothing between calls"
            )
        return _noise(self.original.scores, again)

    def _try(self, original: _Run, index: int, fill: Fill) -> Iterator[_Trial]:
        """Replace all after the first `index` scored test rows. An error gives no trial."""
        cut = self.test_rows[index - 1] + 1
        values = np.array(original.values, dtype=np.float64)
        values[cut:] = fill(len(values) - cut)
        values.flags.writeable = False
        try:
            scores = _quietly(self.score, values)
        except Exception as error:  # its message may quote the data, so only its type is kept
            self.errors[fill] = type(error).__name__
        else:
            self.responded |= not np.array_equal(scores, self.original.scores)
            yield _Trial(cut, original.scores, _Run(values, scores))


def repeats(scores: Floats, again: Floats) -> bool:
    """Whether two runs differ by no more than rounding, such as that of threaded sums."""
    return bool(_noise(scores, again) <= max(1e-3 * _spread(scores), 1e-12 * np.abs(scores).max()))


def _noise(scores: Floats, again: Floats) -> float:
    return max(0.0, float((np.abs(again - scores) - 1e-6 * np.abs(scores)).max()))


def _quietly(score: Callable[[Floats], Floats], values: Floats) -> Floats:
    """Warnings about rows that we made up are of no use to the user."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return score(values)


def _spread(scores: Floats) -> float:
    low, high = np.quantile(scores, [0.25, 0.75])
    return float(high - low)


def _reach(rows: range, trial: _Trial, noise: float) -> _Reach | None:
    """None unless a score before the cut moved by more than rounding."""
    cut, scores, changed = trial.cut, trial.scores, trial.changed.scores
    before = bisect_left(rows, cut)
    # Padding repeats the first full window's score, so it follows a cut within that window.
    padding = level_start(scores)
    if before < padding and np.all(changed[:padding] == changed[0]):
        return None
    # Rounding grows with a score's own size and, in an FFT, with the largest score of all.
    # That share is capped, or one giant score would hide what happens to all the others.
    spread, largest = _spread(scores), max(np.abs(scores).max(), np.abs(changed).max())
    shared = max(np.clip(1e-6 * largest, 1e-4 * spread, 1e-2 * spread), 1e-13 * largest)
    tolerance = 1e-5 * np.abs(scores[:before]) + shared + 10 * noise
    moves = np.abs(changed - scores)[:before]
    moved, clearly = moves > tolerance, moves > CLEARLY * tolerance
    if not moved.any():
        return None
    sure_rows = cut - rows[int(clearly.argmax())] if clearly.any() else 0
    return _Reach(cut - rows[int(moved.argmax())], cut, sure_rows)


def _describe(reaches: list[_Reach], first_test_row: int, last_cut: int) -> LookAhead:
    rows, seen = max(reaches).rows, _seen(max(reaches))
    sure = sorted(reach.sure_rows for reach in reaches)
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


def _describe_at_alarms(reach: _Reach) -> LookAhead:
    cause = (
        "It shows only next to an alarm, and may reach further. The likely cause is a step that "
        "closes gaps between alarms, drops short ones, gives a run its maximum, picks peaks or "
        "interpolates over spikes"
    )
    # No reach is sure, since it depends on the alarm that the cut happened to meet.
    return LookAhead("rows", reach.rows, 0, f"{_seen(reach)}. {cause}")


def _seen(reach: _Reach) -> str:
    return (
        f"changing the rows from {reach.cut} on moved the score of row {reach.cut - reach.rows}, "
        f"{_count(reach.rows)} earlier"
    )


def _unknown(cause: str) -> LookAhead:
    return LookAhead("unknown", explanation=cause)


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows} rows"
